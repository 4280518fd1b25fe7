package report

import (
	"strings"

	"agentfleet/internal/phrase"
	"agentfleet/protocol"
)

// Digest is the head of a report: which tickets have what in common.
type Digest struct{ Verdicts, Changes, Rules, Failures []Tally }

// Tally is the tickets that share a verdict, a change, a broken rule or an error.
type Tally struct {
	Label string
	// Tone is bad, warn, good or plain.
	Tone string
	Keys []string
}

// DigestOf groups a batch's tickets as the reports do.
func DigestOf(batch protocol.BatchView) (digest Digest) {
	r := New(batch, Program)
	for _, g := range r.groups {
		if r.groupedBy != "" {
			digest.Verdicts = append(digest.Verdicts, Tally{g.label, tone(g.urgency), g.keys()})
		}
	}
	for _, rule := range r.rules {
		digest.Rules = append(digest.Rules, Tally{phrase.Label(rule.Rule), "warn", rule.Keys})
	}
	for _, f := range r.failures {
		digest.Failures = append(digest.Failures, Tally{f.Error, "bad", f.Keys})
	}
	changes := []Tally{{Label: "New", Tone: "bad"}, {Label: "Still open", Tone: "warn"}, {Label: "Fixed", Tone: "good"}}
	for _, t := range r.Tickets {
		if t.Changes == nil {
			continue
		}
		for i, findings := range [][]protocol.Finding{t.Changes.New, t.Changes.Open, t.Changes.Fixed} {
			if len(findings) > 0 {
				changes[i].Keys = append(changes[i].Keys, t.Key)
			}
		}
	}
	for _, change := range changes {
		if change.Keys != nil {
			digest.Changes = append(digest.Changes, change)
		}
	}
	return digest
}

// Gist is one ticket's result, short enough for a row of a table.
type Gist struct{ Verdict, Tone, Lead string }

// GistOf gives a result's verdict and its summing-up, if it has them. A dry run's placeholders are left out.
func GistOf(t protocol.TicketView, dryRun bool) Gist {
	r := newResult(withoutPlaceholders(t, dryRun))
	gist := Gist{Lead: r.prose}
	if len(r.details) > 0 && (gist.Lead == "" || r.details[0].isLead()) {
		gist.Lead = strings.Join(r.details[0].items, "; ")
	}
	if by := groupingVar([]result{r}); by != "" {
		g := groupResults([]result{r}, by)[0]
		gist.Verdict, gist.Tone = g.label, tone(g.urgency)
	}
	return gist
}
