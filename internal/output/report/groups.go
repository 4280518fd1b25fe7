package report

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"agentfleet/internal/output/finding"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// group is the results that share a value of the grouping var.
type group struct {
	// value is empty for results that lack the var, and when there is no grouping var.
	value string
	label string
	// urgency decides what is read first, never what is left out of a file.
	urgency finding.Urgency
	results []result
}

func (g group) keys() []string {
	keys := make([]string, len(g.results))
	for i, r := range g.results {
		keys[i] = r.Key
	}
	return keys
}

const maxGroups = 12

// labels gathers the vars that could divide results into a few groups.
type labels struct {
	results int
	// values has each such var's value by the number of the result, from 0.
	values   map[string]map[int]string
	freeForm map[string]bool
}

func newLabels() *labels {
	return &labels{values: map[string]map[int]string{}, freeForm: map[string]bool{}}
}

func (l *labels) add(r result) {
	for _, d := range r.details {
		if l.freeForm[d.name] || d.isList || d.isLead() || !finding.IsLabel(d.items[0]) {
			l.freeForm[d.name] = true
			delete(l.values, d.name)
			continue
		}
		if l.values[d.name] == nil {
			l.values[d.name] = map[int]string{}
		}
		l.values[d.name][l.results] = ticket.Fold(d.items[0])
	}
	l.results++
}

// verdict picks the var that is most like one, or none.
func (l *labels) verdict() string {
	usual := finding.UsualNames()
	for _, name := range append(usual, slices.Sorted(maps.Keys(l.values))...) {
		having, distinct := len(l.values[name]), len(slices.Compact(slices.Sorted(maps.Values(l.values[name]))))
		// A var of any other name must repeat its values to qualify.
		likely := slices.Contains(usual, name) || distinct > 1 && distinct < having
		if likely && having > 0 && 2*having >= l.results && distinct <= maxGroups {
			return name
		}
	}
	return ""
}

func groupingVar(results ...result) string {
	found := newLabels()
	for _, r := range results {
		found.add(r)
	}
	return found.verdict()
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
	sortGroups(groups)
	return groups
}

func sortGroups(groups []group) {
	// Between two answers to a question of unknown bearing, yes comes first.
	late := map[string]int{"no": 1}
	slices.SortStableFunc(groups, func(a, b group) int { return cmp.Or(cmp.Compare(a.urgency, b.urgency), late[a.value]-late[b.value]) })
}

func (r result) brokenRules() (count int) {
	for _, d := range r.details {
		count += len(d.problems)
	}
	return count
}

func newGroup(by, value string) group {
	g := group{value: value, label: humanize.Label(value), urgency: finding.UrgencyOf(by, value)}
	switch value {
	case "":
		g.label = "No " + strings.ReplaceAll(by, "_", " ")
	case "yes", "no":
		g.label = humanize.Label(by) + ": " + value
	}
	return g
}

// ruleCount is the tickets that break one rule.
type ruleCount struct {
	Rule string   `json:"rule"`
	Keys []string `json:"keys"`
}

// ruleKeys has the keys of the tickets that break each rule.
type ruleKeys map[string][]string

// add takes failed and unfinished tickets too: their checks ran before the model was called.
func (keys ruleKeys) add(t protocol.TicketView) {
	for _, raw := range t.Vars {
		for _, problem := range brokenRules(raw) {
			if known := keys[problem.Rule]; len(known) == 0 || known[len(known)-1] != t.Key {
				keys[problem.Rule] = append(known, t.Key)
			}
		}
	}
}

// counts has the most broken rule first.
func (keys ruleKeys) counts() []ruleCount {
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
		ownWords := []string{t.Run, t.Key}
		if strings.Contains(t.Error, " run settle ") {
			// Each run needs its own command, so errors that give one are not shown as one.
			ownWords = nil
		}
		for _, own := range ownWords {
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
