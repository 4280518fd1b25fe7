package web

import (
	"errors"
	"slices"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

// scanSize is how many items are read at a time in search of one batch's.
const scanSize = 200

type approvalsPage struct {
	// Batch is set if the page shows only one batch's items.
	Batch     *protocol.BatchView
	Questions []protocol.Approval
	Writes    []protocol.Write
	// Postable counts the writes that have a tracker to go to.
	Postable int
	Pager    pager
}

// approvals has no automatic refresh, so that no row moves just as the user clicks to approve it.
func (v *visit) approvals() error {
	var page approvalsPage
	if id := v.FormValue("batch"); id != "" {
		batch, err := v.site.Service.GetBatch(v.Context(), v.who, id)
		if err != nil {
			return err
		}
		page.Batch = &batch
	}
	questions, writes, err := v.waiting(page.Batch)
	if err != nil {
		return err
	}
	if len(questions)+len(writes) == 0 && v.page().Offset > 0 {
		// A later page empties as items are answered, while the first may still be full.
		return v.goTo(v.with("page", ""))
	}
	var ofWrites pager
	page.Questions, page.Pager = paged(v, questions)
	if page.Writes, ofWrites = paged(v, writes); len(writes) > len(questions) {
		page.Pager = ofWrites
	}
	page.Postable = len(slices.DeleteFunc(slices.Clone(page.Writes), func(w protocol.Write) bool { return w.Target == "" }))
	return v.render(frame{Template: "approvals", Title: "Approvals", Section: "approvals"}, page)
}

// waiting reads this page's questions and open writes: those of a batch, or all if batch is nil.
func (v *visit) waiting(batch *protocol.BatchView) (questions []protocol.Approval, writes []protocol.Write, err error) {
	ctx, fleet := v.Context(), v.site.Service
	if batch == nil {
		if questions, err = fleet.Approvals(ctx, v.who, v.page()); err == nil {
			writes, err = fleet.OpenWrites(ctx, v.who, v.page())
		}
		return questions, writes, err
	}
	questions, err = scan(v.page(), func(part protocol.Page) ([]protocol.Approval, bool, error) {
		all, err := fleet.Approvals(ctx, v.who, part)
		more := len(all) > 0
		return slices.DeleteFunc(all, func(q protocol.Approval) bool { return q.Background == nil || q.Background.Batch != batch.ID }), more, err
	})
	if err != nil {
		return nil, nil, err
	}
	writes, err = scan(v.page(), func(part protocol.Page) ([]protocol.Write, bool, error) {
		all, err := fleet.BatchWrites(ctx, v.who, batch.ID, part)
		return slices.DeleteFunc(all, func(w protocol.Write) bool { return !w.Status.Open() }), part.Offset+part.Limit < batch.Counts.Total, err
	})
	return questions, writes, err
}

// scan gives a page of the items that read picks from the parts of a longer list.
func scan[Item any](page protocol.Page, read func(part protocol.Page) (picked []Item, more bool, _ error)) ([]Item, error) {
	var found []Item
	for offset, toSkip := 0, page.Offset; len(found) < page.Limit; offset += scanSize {
		picked, more, err := read(protocol.Page{Offset: offset, Limit: scanSize})
		if err != nil {
			return nil, err
		}
		skipped := min(toSkip, len(picked))
		if found, toSkip = append(found, picked[skipped:]...), toSkip-skipped; !more {
			break
		}
	}
	return found[:min(page.Limit, len(found))], nil
}

// signer is the name on a decision. It is empty for a browser with a shared token, which names nobody.
func signer(by string) string {
	if by == service.ViaPages {
		return ""
	}
	return by
}

// answeredPart takes the place of a question's buttons.
type answeredPart struct {
	Run, Question string
	// Decision is nil if the run stopped asking before anyone answered.
	Decision *protocol.Decision
	// Back is the page that shows the question.
	Back string
}

func (v *visit) decide() error {
	asked := protocol.Decision{Approval: v.PostFormValue("approval"), Approved: v.PostFormValue("answer") == "approve", Reason: v.PostFormValue("reason")}
	if asked.Approval == "" {
		return v.conclude(failure(errors.New("the form names no approval")))
	}
	part := answeredPart{Run: v.PathValue("id"), Question: asked.Approval, Back: v.origin()}
	_, refused := v.site.Service.Decide(v.Context(), v.who, part.Run, asked)
	if refused != nil && !protocol.IsRefusal(refused, protocol.Conflict) {
		return v.conclude(failure(refused))
	}
	var err error
	if part.Decision, err = v.decisionOn(part.Run, part.Question); err != nil {
		return v.conclude(failure(err))
	}
	return v.concludeWith(decisionNotice(asked, part.Decision, refused == nil), "answered", part)
}

// decisionOn is nil if a run's question has no answer on record.
func (v *visit) decisionOn(run, question string) (*protocol.Decision, error) {
	transcripts, err := v.site.Service.Transcripts(v.Context(), v.who, run)
	for _, transcript := range transcripts {
		for _, entry := range transcript.Entries {
			if entry.Decision != nil && entry.Decision.Approval == question {
				return entry.Decision, nil
			}
		}
	}
	return nil, err
}

func decisionNotice(asked protocol.Decision, recorded *protocol.Decision, isNew bool) notice {
	switch {
	case recorded == nil:
		return calm("The run no longer waits for that answer, so nothing was done.")
	case isNew && recorded.Approved:
		return good("Approved.")
	case isNew:
		return good("Rejected.")
	}
	earlier := "rejected already"
	if recorded.Approved {
		earlier = "approved already"
	}
	if name := signer(recorded.By); name != "" {
		earlier += " by " + name
	}
	if recorded.Approved != asked.Approved {
		return notice{Tone: "warn", Text: "That was " + earlier + ", so your answer does not count."}
	}
	return calm("That was %s.", earlier)
}
