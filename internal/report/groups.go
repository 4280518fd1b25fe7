package report

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// group is the results that share a value of the grouping var.
type group struct {
	// value is empty for results that lack the var, and when there is no grouping var.
	value   string
	label   string
	urgency urgency
	results []result
}

func (g group) keys() []string {
	keys := make([]string, len(g.results))
	for i, r := range g.results {
		keys[i] = r.Key
	}
	return keys
}

// urgency orders groups. It decides what is read first, never what is left out of a file.
type urgency int

const (
	critical urgency = iota
	serious
	notable
	neutral
	calm
)

var urgencyWords = [...][]string{
	critical: {"blocked", "blocker", "critical", "urgent", "highest", "p0"},
	serious:  {"high", "major", "fail", "failed", "error", "reject", "rejected", "red", "not ready", "unsafe", "p1", "incident"},
	notable: {
		"needs work", "needs changes", "request changes", "changes requested", "needs info", "unclear", "at risk", "risky",
		"medium", "moderate", "warning", "warn", "amber", "yellow", "bug", "defect", "p2",
	},
	calm: {"ready", "ok", "pass", "passed", "approve", "approved", "clean", "clear", "good", "green", "low", "lowest", "minor", "none", "safe", "done", "valid"},
}

var (
	// groupingNames are tried first, in order. Any other var must repeat its values to qualify.
	groupingNames = []string{"verdict", "decision", "severity", "outcome", "risk", "kind", "category", "status", "priority", "type"}
	// enumLike allows up to three short words, and no bare number.
	enumLike = regexp.MustCompile(`^\pL[\pL\pN_/-]{0,29}(?: [\pL\pN_/-]{1,20}){0,2}$`)
	// wantedHigh matches the names of vars for which "low" is the bad news.
	wantedHigh = regexp.MustCompile(`confidence|quality|readiness|clarity|coverage`)
)

const maxGroups = 12

// groupingVar picks the var that is most like a verdict, or none.
func groupingVar(results []result) string {
	values, having := map[string]map[string]bool{}, map[string]int{}
	freeForm := map[string]bool{}
	for _, r := range results {
		for _, d := range r.details {
			if freeForm[d.name] = freeForm[d.name] || d.isList || d.isLead() || !enumLike.MatchString(d.items[0]); freeForm[d.name] {
				continue
			}
			if values[d.name] == nil {
				values[d.name] = map[string]bool{}
			}
			values[d.name][ticket.Fold(d.items[0])] = true
			having[d.name]++
		}
	}
	maps.DeleteFunc(values, func(name string, distinct map[string]bool) bool {
		return freeForm[name] || len(distinct) > maxGroups || 2*having[name] < len(results)
	})
	for _, name := range groupingNames {
		if values[name] != nil {
			return name
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if distinct := len(values[name]); distinct > 1 && distinct < having[name] {
			return name
		}
	}
	return ""
}

func groupResults(results []result, by string) []group {
	var groups []group
	for _, r := range results {
		value := ""
		if i := slices.IndexFunc(r.details, func(d detail) bool { return by != "" && d.name == by }); i >= 0 {
			value = ticket.Fold(r.details[i].items[0])
			r.details = slices.Delete(r.details, i, i+1)
		}
		at := slices.IndexFunc(groups, func(g group) bool { return g.value == value })
		if at < 0 {
			at, groups = len(groups), append(groups, newGroup(by, value))
		}
		groups[at].results = append(groups[at].results, r)
	}
	for _, g := range groups {
		slices.SortStableFunc(g.results, func(a, b result) int { return cmp.Compare(b.brokenRules(), a.brokenRules()) })
	}
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Compare(a.urgency, b.urgency) })
	return groups
}

func (r result) brokenRules() (count int) {
	for _, d := range r.details {
		count += len(d.problems)
	}
	return count
}

func newGroup(by, value string) group {
	g := group{value: value, label: humanise(value), urgency: urgencyOf(value)}
	switch {
	case value == "":
		g.label = "No " + strings.ReplaceAll(by, "_", " ")
	case value == "yes" || value == "no":
		// The answer means nothing without the question: "ready: no" is bad news, "blocked: no" is good.
		g.label = humanise(by) + ": " + value
		if asked := urgencyOf(strings.TrimPrefix(by, "is_")); (asked == calm) == (value == "no") {
			g.urgency = notable
		}
	case wantedHigh.MatchString(by):
		g.urgency = notable + urgency(slices.Index([]string{"medium", "high"}, value))
	}
	return g
}

func urgencyOf(value string) urgency {
	words := strings.NewReplacer("_", " ", "-", " ").Replace(value)
	for level, known := range urgencyWords {
		if slices.Contains(known, words) {
			return urgency(level)
		}
	}
	return neutral
}

// ruleCount is the tickets that break one rule.
type ruleCount struct {
	Rule string   `json:"rule"`
	Keys []string `json:"keys"`
}

// countRules takes in failed and unfinished tickets too: their checks ran before the model was called.
func countRules(tickets []protocol.TicketView) []ruleCount {
	keys := map[string][]string{}
	for _, t := range tickets {
		for _, raw := range t.Vars {
			for _, problem := range brokenRules(raw) {
				if known := keys[problem.Rule]; len(known) == 0 || known[len(known)-1] != t.Key {
					keys[problem.Rule] = append(known, t.Key)
				}
			}
		}
	}
	counts := []ruleCount{}
	for _, rule := range slices.Sorted(maps.Keys(keys)) {
		counts = append(counts, ruleCount{rule, keys[rule]})
	}
	slices.SortStableFunc(counts, func(a, b ruleCount) int { return cmp.Compare(len(b.Keys), len(a.Keys)) })
	return counts
}

// failure is the tickets that failed in the same way. Error is the first one's.
type failure struct {
	Error string   `json:"error"`
	Keys  []string `json:"keys"`
}

// requestID matches the ids by which providers make each error's text unique.
var requestID = regexp.MustCompile(`\breq_\w+|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`)

func groupFailures(tickets []protocol.TicketView) []failure {
	failures, places := []failure{}, map[string]int{}
	for _, t := range tickets {
		if t.Status != protocol.Failed {
			continue
		}
		kind := requestID.ReplaceAllString(t.Error, "")
		for _, own := range []string{t.Run, t.Key} {
			// A key that is a bare number would also be found in status codes and amounts.
			if strings.Trim(own, "0123456789") != "" {
				kind = strings.ReplaceAll(kind, own, "")
			}
		}
		at, seen := places[kind]
		if !seen {
			at, failures = len(failures), append(failures, failure{Error: t.Error})
			places[kind] = at
		}
		failures[at].Keys = append(failures[at].Keys, t.Key)
	}
	slices.SortStableFunc(failures, func(a, b failure) int { return cmp.Compare(len(b.Keys), len(a.Keys)) })
	return failures
}
