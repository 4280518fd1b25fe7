package web

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strconv"
	"strings"

	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/source"
	"agentfleet/internal/ticket/submit"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

const (
	previewRows = 10
	facetValues = 200
)

type newBatchPage struct {
	Pipelines   []protocol.PipelineInfo
	Agents      []protocol.AgentInfo
	Chosen, Cap string
	// Once keeps a form that is sent twice from starting two batches.
	Once string
}

func (v *visit) newBatch() (err error) {
	page := newBatchPage{Chosen: cmp.Or(v.FormValue("pipeline"), "sprint-scan"), Cap: protocol.DefaultCap.Decimal(), Once: "page:" + rand.Text()}
	if page.Pipelines, err = v.site.Service.Pipelines(v.Context(), v.who); err != nil {
		return err
	}
	if page.Agents, err = v.site.Service.Agents(v.Context(), v.who); err != nil {
		return err
	}
	return v.render(frame{Template: "new-batch", Title: "New batch", Section: "batches"}, page)
}

// upload is the new-batch form. The browser sends the file again with each preview, so no dispatcher keeps it.
type upload struct {
	submit.Batch
	Name    string
	File    source.File
	Request protocol.BatchRequest
}

// readUpload returns the file even if the rest of the form is wrong.
func (v *visit) readUpload() (u upload, _ error) {
	content, header, err := v.FormFile("tickets")
	if err != nil {
		return u, protocol.Refuse(protocol.Invalid, "Choose a file of tickets first.")
	}
	defer content.Close()
	filter := selection.Filter{
		Projects: v.PostForm["project"], Statuses: v.PostForm["status"], Types: v.PostForm["type"], Sprints: v.PostForm["sprint"],
		Assignees: v.lines("assignee"), Labels: v.lines("label"), Keys: v.lines("key"), Skip: strings.TrimSpace(v.PostFormValue("skip")),
		IncludeRestricted: v.PostForm.Has("include_restricted"),
	}
	u.Request = protocol.BatchRequest{Changed: v.PostForm.Has("changed"), NoSkip: v.PostForm.Has("no_skip"), Submission: protocol.Submission{
		Model: strings.TrimSpace(v.PostFormValue("model")), DryRun: v.PostForm.Has("dry_run"), Comment: v.PostForm.Has("comment"),
		IncludeRestricted: filter.IncludeRestricted, Trigger: protocol.TriggerUI, IdempotencyKey: v.PostFormValue("once"),
	}}
	if agent, isAgent := strings.CutPrefix(v.PostFormValue("name"), "agent:"); isAgent {
		u.Request.Agent = agent
	} else {
		u.Request.Pipeline = v.PostFormValue("name")
	}
	var badLimit, badConcurrency, badCap error
	filter.Limit, badLimit = v.positive("limit")
	u.Request.Concurrency, badConcurrency = v.positive("concurrency")
	u.Request.MaxCost, badCap = v.maxCost()
	if filter.PipelineSkip, err = v.site.Service.PipelineSkip(v.Context(), v.who, u.Request); err != nil {
		return u, err
	}

	input := submit.Input{Location: header.Filename, Content: content, Options: source.Options{Map: v.lines("map")}, Filter: filter, Relate: true}
	if u.File, u.Batch, err = input.Read(v.Context()); err != nil {
		err = invalid(err)
	}
	if len(u.File.Tickets) == 0 {
		return upload{}, err
	}
	u.Name = header.Filename
	return u, cmp.Or(badLimit, badConcurrency, badCap, err)
}

// lines reads a field with a value on each line, since the names of sprints and people contain commas.
func (v *visit) lines(field string) (values []string) {
	for line := range strings.Lines(v.PostFormValue(field)) {
		if line = strings.TrimSpace(line); line != "" {
			values = append(values, line)
		}
	}
	return values
}

// positive reads a whole number above zero, and gives zero for an empty field.
func (v *visit) positive(field string) (int, error) {
	typed := strings.TrimSpace(v.PostFormValue(field))
	n, err := strconv.Atoi(typed)
	if typed != "" && (err != nil || n < 1) {
		return 0, protocol.Refuse(protocol.Invalid, "The %s must be a whole number from 1 up, not %.40q.", field, typed)
	}
	return n, nil
}

type previewPart struct {
	upload
	service.Preview
	Facets        []facet
	Problem       error
	Runs, Skipped int
	Cap           protocol.Money
	Sample        []protocol.BatchTicket
	More          int
}

// facet is the values that a field has in the file.
type facet struct {
	Field  string
	Values []choice
}

func (v *visit) previewBatch() error {
	var part previewPart
	if part.upload, part.Problem = v.readUpload(); part.Problem == nil {
		part.Preview, part.Problem = v.site.Service.PreviewBatch(v.Context(), v.who, part.Request, part.Tickets)
	}
	part.Facets, part.Cap = v.facets(part.File.Tickets), *cmp.Or(part.Request.MaxCost, new(protocol.DefaultCap))
	part.Tickets = part.Screened
	for _, chosen := range part.Tickets {
		if chosen.Skip {
			part.Skipped++
		}
	}
	part.Runs, part.Sample = len(part.Tickets)-part.Skipped, part.Tickets[:min(len(part.Tickets), previewRows)]
	part.More = len(part.Tickets) - len(part.Sample)
	return v.render(frame{Template: "preview", Title: "Preview", Section: "batches"}, part)
}

func (v *visit) facets(tickets []protocol.Ticket) (facets []facet) {
	all := make([]protocol.BatchTicket, len(tickets))
	for i, t := range tickets {
		all[i].Ticket = t
	}
	add := func(field string, counts []selection.Count) {
		f := facet{Field: field}
		for _, c := range counts[:min(len(counts), facetValues)] {
			if c.Value != "" {
				f.Values = append(f.Values, choice{Label: c.Value, Count: c.Tickets, Current: slices.Contains(v.PostForm[field], c.Value)})
			}
		}
		if f.Values != nil {
			facets = append(facets, f)
		}
	}
	counts := selection.CountByField(all)
	add("sprint", counts.Sprint)
	add("status", counts.Status)
	add("type", counts.Type)
	add("project", counts.Project)
	return facets
}

func (v *visit) startBatch() error {
	u, err := v.readUpload()
	if err != nil {
		return err
	}
	batch, err := v.site.Service.SubmitTickets(v.Context(), v.who, u.Request, u.Batch)
	if err != nil {
		return err
	}
	return v.goTo("/batches/" + batch.ID)
}
