package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

// postingTimeout ends a request before a proxy's usual timeout does. A write that is being sent by then is finished first.
const postingTimeout = 25 * time.Second

// writeOutcome is what became of one write of a form. A notice lists the outcomes in this order.
type writeOutcome int

const (
	writePosted writeOutcome = iota
	writeRejected
	writePostedBefore
	writeRejectedBefore
	writeSuperseded
	writeFailed
	writeUnconfirmed
	writeRefused
	writeLeft
	writeOutcomes
)

// outcomeWords has each outcome's sentence, which takes a number of writes, and its tone.
var outcomeWords = [writeOutcomes]struct{ sentence, tone string }{
	writePosted:         {"Posted %s.", "good"},
	writeRejected:       {"Rejected %s.", "good"},
	writePostedBefore:   {"%s had been posted already.", "info"},
	writeRejectedBefore: {"%s had been rejected already.", "info"},
	writeSuperseded:     {"Left out %s, since a later scan has a newer one.", "info"},
	writeFailed:         {"%s failed.", "bad"},
	writeUnconfirmed:    {"The tracker or forge has not confirmed %s.", "bad"},
	writeRefused:        {"Nothing was done with %s.", "bad"},
	writeLeft:           {"%s still to post.", "warn"},
}

// writesPart is the result of posting or rejecting the writes of a form.
type writesPart struct {
	// Writes are as they stand afterwards.
	Writes []protocol.Write
	// Back is the page that shows the writes.
	Back   string
	counts [writeOutcomes]int
	// causes has the first cause of each outcome. The writes' cards have the others.
	causes [writeOutcomes]string
}

func (p *writesPart) count(outcome writeOutcome, writes int, cause string) {
	p.counts[outcome] += writes
	p.causes[outcome] = cmp.Or(p.causes[outcome], cause)
}

// notice has the tone of the last outcome that it lists.
func (p *writesPart) notice() (n notice) {
	const causeLength = 120
	var sentences []string
	for outcome, words := range outcomeWords {
		if p.counts[outcome] == 0 {
			continue
		}
		sentence := fmt.Sprintf(words.sentence, humanize.Count(p.counts[outcome], "write"))
		if cause := p.causes[outcome]; cause != "" {
			if p.counts[outcome] > 1 && writeOutcome(outcome) != writeLeft {
				cause = "the first, " + cause
			}
			sentence = fmt.Sprintf("%s (%s).", strings.TrimSuffix(sentence, "."), sanitize.Line(cause, causeLength))
		}
		sentences, n.Tone = append(sentences, sentence), words.tone
	}
	if n.Text = strings.Join(sentences, " "); n.Text == "" {
		return calm("No write on this page is open.")
	}
	return n
}

// writeDecision reads RUN:DIGEST, which ties a decision to the text that the page showed.
func writeDecision(field string) (run string, _ protocol.WriteDecision) {
	run, digest, _ := strings.Cut(field, ":")
	return run, protocol.WriteDecision{Digest: digest}
}

// isAboutOneWrite reports whether an error leaves the other writes of a form worth trying.
func isAboutOneWrite(err error) bool {
	return protocol.IsRefusal(err, protocol.Conflict) || protocol.IsRefusal(err, protocol.NotFound) || protocol.IsRefusal(err, protocol.Invalid)
}

func isRejected(writes []protocol.Write, decision protocol.WriteDecision) bool {
	return slices.ContainsFunc(writes, func(w protocol.Write) bool { return w.Digest == decision.Digest && w.Status == protocol.WriteRejected })
}

// countRefusal reads the write again, since its state says best why a decision on it was refused.
func (v *visit) countRefusal(part *writesPart, run string, decision protocol.WriteDecision, refusal error) {
	now, _ := v.site.Service.RunWrites(v.Context(), v.who, run) // Without the write, the refusal's own words are shown.
	if part.Writes = append(part.Writes, now...); isRejected(now, decision) {
		part.count(writeRejectedBefore, 1, "")
	} else {
		part.count(writeRefused, 1, protocol.PageText(refusal))
	}
}

func (v *visit) applyWrites() error {
	ctx, cancel := context.WithTimeout(v.Context(), postingTimeout)
	defer cancel()
	chosen, part := v.PostForm["write"], &writesPart{Back: v.origin()}
	for i, field := range chosen {
		run, decision := writeDecision(field)
		applied, err := v.applyPatiently(ctx, run, decision)
		left, obstacle := len(chosen)-i, ""
		switch {
		case isAboutOneWrite(err):
			v.countRefusal(part, run, decision, err)
		case err != nil && ctx.Err() != nil:
			obstacle = "the time for one request ran out; post again to go on"
		case err != nil:
			obstacle = protocol.PageText(err)
		case applied.WaitMS > 0:
			wait := max(time.Duration(applied.WaitMS)*time.Millisecond, time.Second).Round(time.Second)
			obstacle = fmt.Sprintf("wait %s for %s, then post again", wait, applied.Waiting)
		default:
			if part.countApplied(applied); applied.Halt {
				left, obstacle = left-1, "the tracker would refuse every write in the same way"
			}
		}
		if obstacle != "" {
			part.count(writeLeft, left, obstacle)
			break
		}
	}
	return v.concludeWith(part.notice(), "decided-writes", part)
}

func (p *writesPart) countApplied(applied protocol.Applied) {
	p.Writes = append(p.Writes, applied.Write)
	switch {
	case applied.Status == protocol.WritePosted && applied.Already:
		p.count(writePostedBefore, 1, "")
	case applied.Status == protocol.WritePosted:
		p.count(writePosted, 1, "")
	case applied.Status == protocol.WriteSuperseded:
		p.count(writeSuperseded, 1, "")
	case applied.Status == protocol.WriteFailed:
		p.count(writeFailed, 1, applied.Key+": "+applied.Detail)
	default:
		p.count(writeUnconfirmed, 1, applied.Key+": "+applied.Detail)
	}
}

// applyPatiently sits out the waits that end before the context's deadline. The reply has WaitMS set for a longer one.
func (v *visit) applyPatiently(ctx context.Context, run string, decision protocol.WriteDecision) (protocol.Applied, error) {
	deadline, _ := ctx.Deadline()
	for ctx.Err() == nil {
		applied, err := v.site.Service.ApplyWrite(ctx, v.who, run, decision)
		wait := time.Duration(applied.WaitMS) * time.Millisecond
		if err != nil || wait == 0 || wait > time.Until(deadline) {
			return applied, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return protocol.Applied{}, ctx.Err()
}

// rejectionPage asks a browser without the script whether it means to reject. The script asks before it sends the form.
type rejectionPage struct {
	Writes []string
	Back   string
}

func (v *visit) rejectWrites() error {
	chosen, part := v.PostForm["write"], &writesPart{Back: v.origin()}
	if !v.wantsFragment() && !v.PostForm.Has("confirmed") {
		return v.render(frame{Template: "confirm-rejection", Title: "Reject for good?", Section: "approvals"}, rejectionPage{chosen, part.Back})
	}
	for _, field := range chosen {
		run, decision := writeDecision(field)
		before, _ := v.site.Service.RunWrites(v.Context(), v.who, run) // Rejecting meets the same error.
		switch after, err := v.site.Service.RejectWrite(v.Context(), v.who, run, decision); {
		case err != nil:
			v.countRefusal(part, run, decision, err)
		case isRejected(before, decision):
			part.Writes = append(part.Writes, after)
			part.count(writeRejectedBefore, 1, "")
		default:
			part.Writes = append(part.Writes, after)
			part.count(writeRejected, 1, "")
		}
	}
	return v.concludeWith(part.notice(), "decided-writes", part)
}
