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
	// urgency sets the order of the groups. A report file never leaves a group out because of its urgency.
	urgency finding.Urgency
	results []result
}

func keysOf(results []result) []string {
	keys := make([]string, len(results))
	for i, r := range results {
		keys[i] = r.Key
	}
	return keys
}

// splitQuiet separates the results that have nothing to show. In a report with groups, every result shows its group.
func (r Report) splitQuiet(g group) (shown, quiet []result) {
	for _, result := range g.results {
		if r.groupedBy != "" || result.hasContent() {
			shown = append(shown, result)
		} else {
			quiet = append(quiet, result)
		}
	}
	return shown, quiet
}

const maxGroups = 12

// verdictCandidates gathers the vars that have short values, and so could divide the results into a few groups.
type verdictCandidates struct {
	results int
	// values maps a var's name, and then a result's index, to the var's value in that result.
	values   map[string]map[int]string
	freeForm map[string]bool
}

func newVerdictCandidates() *verdictCandidates {
	return &verdictCandidates{values: map[string]map[int]string{}, freeForm: map[string]bool{}}
}

func (l *verdictCandidates) add(r result) {
	for _, d := range r.details {
		if l.freeForm[d.name] || d.isList || d.isLead() || !finding.IsLabel(d.Items[0]) {
			l.freeForm[d.name] = true
			delete(l.values, d.name)
			continue
		}
		if l.values[d.name] == nil {
			l.values[d.name] = map[int]string{}
		}
		l.values[d.name][l.results] = ticket.Fold(d.Items[0])
	}
	l.results++
}

// verdict names the var that is most like a verdict. The name is empty if no var qualifies.
func (l *verdictCandidates) verdict() string {
	usual := finding.UsualNames()
	for _, name := range append(usual, slices.Sorted(maps.Keys(l.values))...) {
		having, distinct := len(l.values[name]), len(slices.Compact(slices.Sorted(maps.Values(l.values[name]))))
		// A var without a usual name qualifies only if its values vary and some of them repeat.
		likely := slices.Contains(usual, name) || distinct > 1 && distinct < having
		if likely && having > 0 && 2*having >= l.results && distinct <= maxGroups {
			return name
		}
	}
	return ""
}

func groupingVar(results ...result) string {
	found := newVerdictCandidates()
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
			value = ticket.Fold(r.details[i].Items[0])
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
	// Among groups of equal urgency, "no" comes last, and so after "yes".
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

// add is called for failed and unfinished tickets too, because their rule checks ran before the model was called.
func (keys ruleKeys) add(t protocol.TicketView) {
	for _, raw := range finding.Upheld(t.Vars) {
		for _, problem := range brokenRules(raw) {
			if known := keys[problem.Rule]; len(known) == 0 || known[len(known)-1] != t.Key {
				keys[problem.Rule] = append(known, t.Key)
			}
		}
	}
}

// counts lists the rules, starting with the rule that the most tickets break.
func (keys ruleKeys) counts() []ruleCount {
	counts := []ruleCount{}
	for _, rule := range slices.Sorted(maps.Keys(keys)) {
		counts = append(counts, ruleCount{rule, keys[rule]})
	}
	slices.SortStableFunc(counts, func(a, b ruleCount) int { return cmp.Compare(len(b.Keys), len(a.Keys)) })
	return counts
}

// failure lists the tickets that failed in the same way. Error is the error of the first of them.
type failure struct {
	Error string   `json:"error"`
	Keys  []string `json:"keys"`
}

// requestID matches the ids by which providers make each error's text unique.
var requestID = regexp.MustCompile(`\breq_\w+|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b`)

func groupFailures(tickets []protocol.TicketView) []failure {
	failures, index := []failure{}, map[string]int{}
	for _, t := range tickets {
		if t.Status != protocol.Failed {
			continue
		}
		kind := requestID.ReplaceAllString(t.Error, "")
		ownWords := []string{t.Run, t.Key}
		if strings.Contains(t.Error, " run settle ") {
			// The error holds a command for this run alone, so it must not be merged with another run's error.
			ownWords = nil
		}
		for _, own := range ownWords {
			// A key that is a bare number would also be found in status codes and amounts.
			if strings.Trim(own, "0123456789") != "" {
				kind = strings.ReplaceAll(kind, own, "")
			}
		}
		at, seen := index[kind]
		if !seen {
			at, failures = len(failures), append(failures, failure{Error: t.Error})
			index[kind] = at
		}
		failures[at].Keys = append(failures[at].Keys, t.Key)
	}
	slices.SortStableFunc(failures, func(a, b failure) int { return cmp.Compare(len(b.Keys), len(a.Keys)) })
	return failures
}
