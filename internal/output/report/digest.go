package report

import (
	"slices"
	"strings"

	"agentfleet/internal/output/spool"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// Digest sums up a batch: its briefing, and its tickets grouped by what they have in common.
type Digest struct {
	Briefing                           Briefing
	Verdicts, Changes, Rules, Failures []TicketGroup
}

// TicketGroup lists the tickets that have something in common, such as a verdict, a broken rule or an error.
type TicketGroup struct {
	Label string
	// Tone is bad, warn, good or plain.
	Tone string
	Keys []string
}

// DigestOf sums up a batch as the reports do. It suggests no commands, since a page has buttons.
func DigestOf(batch *spool.Batch) (Digest, error) {
	r := New(batch, "")
	digest := Digest{Briefing: r.briefing}
	for _, g := range r.groups {
		if slices.Sort(g.places); r.groupedBy != "" {
			digest.Verdicts = append(digest.Verdicts, TicketGroup{newGroup(r.groupedBy, g.value).label, tone(g.urgency), r.keysOf(g.places)})
		}
	}
	for _, list := range []changeList{r.changes.fresh, r.changes.open, r.changes.fixed} {
		change := TicketGroup{Label: list.label, Tone: list.Tone}
		for _, row := range list.Rows {
			change.Keys = append(change.Keys, r.rows[row.place].key)
		}
		if change.Keys != nil {
			digest.Changes = append(digest.Changes, change)
		}
	}
	for _, rule := range r.Rules {
		digest.Rules = append(digest.Rules, TicketGroup{humanize.Label(rule.Rule), "warn", rule.Keys})
	}
	for _, f := range r.Failures {
		digest.Failures = append(digest.Failures, TicketGroup{f.Error, "bad", f.Keys})
	}
	if r.withFailedCalls != nil {
		digest.Failures = append(digest.Failures, TicketGroup{"Answered, although tool calls failed", "warn", r.withFailedCalls})
	}
	return digest, batch.Err()
}

// Gist is one ticket's result, short enough for a row of a table.
type Gist struct{ Verdict, Tone, Lead string }

// GistOf gives a result's verdict and lead sentence, if it has them. A dry run's placeholders are left out.
func GistOf(t protocol.TicketView, dryRun bool) Gist {
	r := newResult(new(withoutPlaceholders(t, dryRun)))
	gist := Gist{Lead: r.Prose}
	if len(r.details) > 0 && (gist.Lead == "" || r.details[0].isLead()) {
		if gist.Lead = strings.Join(r.details[0].Items, "; "); r.details[0].problems != nil {
			gist.Lead = r.details[0].line()
		}
	}
	if by := groupingVar(r); by != "" {
		at := slices.IndexFunc(r.details, func(d detail) bool { return d.name == by })
		g := newGroup(by, ticket.Fold(r.details[at].Items[0]))
		gist.Verdict, gist.Tone = g.label, tone(g.urgency)
	}
	return gist
}
