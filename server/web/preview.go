package web

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/source"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

const (
	previewRows = 10
	facetValues = 200
)

// offer is the batch that the new-batch form would start.
type offer struct {
	upload
	service.Preview
	Runs, Skipped int
	// Digest identifies the options, the tickets and which of them run. Start sends back that of the preview on screen.
	Digest string
}

// makeOffer returns the file even with an error.
func (v *visit) makeOffer() (o offer, err error) {
	if o.upload, err = v.readUpload(); err != nil {
		return o, err
	}
	if o.Preview, err = v.site.Service.PreviewBatch(v.Context(), v.who, o.Request, o.Tickets); err != nil {
		return o, err
	}
	hash := sha256.New()
	encoder := json.NewEncoder(hash)
	err = encoder.Encode(o.Request)
	for i, next := range o.Tickets {
		skipped := o.Screened[i].Skip
		if skipped {
			o.Skipped++
		}
		err = cmp.Or(err, encoder.Encode(next), encoder.Encode(skipped))
	}
	o.Runs, o.Digest = len(o.Tickets)-o.Skipped, fmt.Sprintf("%.16x", hash.Sum(nil))
	return o, err
}

type previewPart struct {
	offer
	Facets  []facet
	Problem error
	Cap     protocol.Money
	Sample  []protocol.BatchTicket
	More    int
	// Partial has the notices that the export lacks tickets, which stand above the offer.
	Partial, OtherNotices []string
}

func (v *visit) previewBatch() error {
	var part previewPart
	part.offer, part.Problem = v.makeOffer()
	part.Facets, part.Cap = v.facets(part.File.Tickets), *cmp.Or(part.Request.MaxCost, new(protocol.DefaultCap))
	part.Sample = part.Screened[:min(len(part.Screened), previewRows)]
	part.More = len(part.Screened) - len(part.Sample)
	part.Partial, part.OtherNotices = source.SplitPartial(part.Notices)
	return v.render(frame{Template: "preview", Title: "Preview", Section: "batches"}, part)
}

// facet is the commonest values that a field has in the file, and all that are ticked.
type facet struct {
	Field string
	Chips []chip
}

type chip struct {
	selection.Count
	// ID is the same for a value in every preview, so that redrawing never gives its checkbox to another value.
	ID     string
	Ticked bool
}

// ticked gives a facet's chosen values in an order that does not depend on how the facet was last drawn.
func (v *visit) ticked(field string) []string {
	return slices.Compact(slices.Sorted(slices.Values(v.PostForm[field])))
}

func (v *visit) facets(tickets []protocol.Ticket) []facet {
	all := make([]protocol.BatchTicket, len(tickets))
	for i, t := range tickets {
		all[i].Ticket = t
	}
	counts := selection.CountByField(all)
	return slices.DeleteFunc([]facet{
		v.facet("sprint", counts.Sprint), v.facet("status", counts.Status), v.facet("type", counts.Type), v.facet("project", counts.Project),
	}, func(f facet) bool { return f.Chips == nil })
}

// facet keeps every ticked value, even if the file lacks it or cannot be read, since losing one would widen the batch.
func (v *visit) facet(field string, counts []selection.Count) facet {
	f := facet{Field: field}
	add := func(count selection.Count, ticked bool) {
		id := fmt.Sprintf("%s-%.8x", field, sha256.Sum256([]byte(ticket.Fold(count.Value))))
		f.Chips = append(f.Chips, chip{Count: count, ID: id, Ticked: ticked})
	}
	unplaced := map[string]string{}
	for _, value := range v.ticked(field) {
		unplaced[ticket.Fold(value)] = value
	}
	for i, count := range counts {
		folded := ticket.Fold(count.Value)
		spelling, ticked := unplaced[folded]
		delete(unplaced, folded)
		if count.Value = cmp.Or(spelling, count.Value); count.Value != "" && (ticked || i < facetValues) {
			add(count, ticked)
		}
	}
	listed := f.Chips
	f.Chips = nil
	// The values that the file lacks come first, where a long list does not scroll them out of view.
	for _, value := range slices.Sorted(maps.Values(unplaced)) {
		add(selection.Count{Value: value}, true)
	}
	f.Chips = append(f.Chips, listed...)
	return f
}
