package report

import (
	"iter"
	"slices"
	"strings"

	"agentfleet/internal/text/humanize"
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

// DigestOf sums up a batch as the reports do. It holds no ticket's output, and the digest keeps little more than each
// ticket's key, so that a server has the memory for a batch of any size. It suggests no commands, since a page has buttons.
func DigestOf(batch protocol.BatchView, tickets iter.Seq[protocol.TicketView]) (digest Digest) {
	var answered, withFailedCalls []string
	var failed []protocol.TicketView
	verdicts, rules, whole := newVerdictCandidates(), ruleKeys{}, newBriefer(batch)
	changes := []TicketGroup{{Label: "New", Tone: "bad"}, {Label: "Still open", Tone: "warn"}, {Label: "Fixed", Tone: "good"}}
	for t := range tickets {
		t = withoutPlaceholders(t, batch.DryRun)
		rules.add(t)
		whole.add(t)
		if t.Status.Answered() {
			answered = append(answered, t.Key)
			verdicts.add(newResult(&t))
			if t.ToolFailures.Failed > 0 {
				withFailedCalls = append(withFailedCalls, t.Key)
			}
		} else if t.Status == protocol.Failed {
			failed = append(failed, protocol.TicketView{Key: t.Key, Run: t.Run, Status: t.Status, Error: t.Error})
		}
		if t.Changes == nil {
			continue
		}
		for i, findings := range [][]protocol.Finding{t.Changes.New, t.Changes.Open, t.Changes.Fixed} {
			if len(findings) > 0 {
				changes[i].Keys = append(changes[i].Keys, t.Key)
			}
		}
	}
	digest.Briefing, digest.Verdicts = whole.briefing(""), verdicts.byVerdict(answered)
	digest.Changes = slices.DeleteFunc(changes, func(change TicketGroup) bool { return change.Keys == nil })
	for _, rule := range rules.counts() {
		digest.Rules = append(digest.Rules, TicketGroup{humanize.Label(rule.Rule), "warn", rule.Keys})
	}
	for _, f := range groupFailures(failed) {
		digest.Failures = append(digest.Failures, TicketGroup{f.Error, "bad", f.Keys})
	}
	if withFailedCalls != nil {
		digest.Failures = append(digest.Failures, TicketGroup{"Answered, although tool calls failed", "warn", withFailedCalls})
	}
	return digest
}

// byVerdict groups the results by their verdict, if there is a verdict var. The keys are those of the added results, in order.
func (l *verdictCandidates) byVerdict(keys []string) (verdicts []TicketGroup) {
	by := l.verdict()
	if by == "" {
		return nil
	}
	var groups []group
	having := map[string][]string{}
	for i, key := range keys {
		value := l.values[by][i]
		if having[value] == nil {
			groups = append(groups, newGroup(by, value))
		}
		having[value] = append(having[value], key)
	}
	sortGroups(groups)
	for _, g := range groups {
		verdicts = append(verdicts, TicketGroup{g.label, tone(g.urgency), having[g.value]})
	}
	return verdicts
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
		g := groupResults([]result{r}, by)[0]
		gist.Verdict, gist.Tone = g.label, tone(g.urgency)
	}
	return gist
}
