package web

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

const (
	// postingTimeout ends a request before a proxy's usual timeout does.
	postingTimeout = 25 * time.Second
)

type approvalsPage struct {
	Questions []protocol.Approval
	Writes    []protocol.Write
	// Postable counts the writes that have a tracker to go to.
	Postable int
	Pager    pager
}

// approvals has no automatic refresh, so that no row moves just as the user clicks to approve it.
func (v *visit) approvals() error {
	questions, err := v.site.Service.Approvals(v.Context(), v.who, v.page())
	if err != nil {
		return err
	}
	writes, err := v.site.Service.OpenWrites(v.Context(), v.who, v.page())
	if err != nil {
		return err
	}
	var page approvalsPage
	var ofWrites pager
	page.Questions, page.Pager = paged(v, questions)
	if page.Writes, ofWrites = paged(v, writes); len(writes) > len(questions) {
		page.Pager = ofWrites
	}
	page.Postable = len(slices.DeleteFunc(slices.Clone(page.Writes), func(w protocol.Write) bool { return w.Target == "" }))
	return v.render(frame{Template: "approvals", Title: "Approvals", Section: "approvals"}, page)
}

func (v *visit) decide() error {
	decision := protocol.Decision{
		Approval: v.PostFormValue("approval"), Approved: v.PostFormValue("answer") == "approve", Reason: v.PostFormValue("reason"),
	}
	if decision.Approval == "" {
		return protocol.Refuse(protocol.Invalid, "The form names no approval.")
	}
	_, err := v.site.Service.Decide(v.Context(), v.who, v.PathValue("id"), decision)
	if decision.Approved {
		return v.conclude(err, "Approved.")
	}
	return v.conclude(err, "Rejected.")
}

// writeDecision reads RUN:DIGEST, which ties a decision to the text that the page showed.
func writeDecision(field string) (run string, _ protocol.WriteDecision) {
	run, digest, _ := strings.Cut(field, ":")
	return run, protocol.WriteDecision{Digest: digest}
}

func (v *visit) applyWrites() error {
	chosen, deadline := v.PostForm["write"], time.Now().Add(postingTimeout)
	for done, field := range chosen {
		if err := v.applyWrite(field, deadline); err != nil {
			return v.conclude(fmt.Errorf("%d of %s applied: %w", done, humanize.Count(len(chosen), "write"), err), "")
		}
	}
	return v.conclude(nil, "Applied "+humanize.Count(len(chosen), "write")+".")
}

func (v *visit) applyWrite(field string, deadline time.Time) error {
	run, decision := writeDecision(field)
	for waiting := "the tracker"; ; {
		if time.Now().After(deadline) {
			return fmt.Errorf("the rest waits for %s; post again to go on", waiting)
		}
		outcome, err := v.site.Service.ApplyWrite(v.Context(), v.who, run, decision)
		switch {
		case err != nil || !outcome.Status.Open():
			return err
		case outcome.WaitMS == 0:
			return fmt.Errorf("the write to %s is %s: %s", outcome.Key, outcome.Status, outcome.Detail)
		}
		wait := time.Duration(outcome.WaitMS) * time.Millisecond
		if waiting = outcome.Waiting; wait > time.Until(deadline) {
			deadline, wait = time.Time{}, 0
		}
		select {
		case <-v.Context().Done():
			return v.Context().Err()
		case <-time.After(wait):
		}
	}
}

func (v *visit) rejectWrites() (err error) {
	chosen := v.PostForm["write"]
	for i := 0; i < len(chosen) && err == nil; i++ {
		run, decision := writeDecision(chosen[i])
		_, err = v.site.Service.RejectWrite(v.Context(), v.who, run, decision)
	}
	return v.conclude(err, "Rejected "+humanize.Count(len(chosen), "write")+".")
}
