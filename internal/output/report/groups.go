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
	// places are those of the results in their batch, starting with the result that breaks the most rules.
	places []int
}

// splitQuiet separates the results that have nothing to show. In a report with groups, every result shows its group.
func (r Report) splitQuiet(g group) (shown, quiet []int) {
	for _, place := range g.places {
		if r.groupedBy != "" || r.hasContent(place) {
			shown = append(shown, place)
		} else {
			quiet = append(quiet, place)
		}
	}
	return shown, quiet
}

const maxGroups = 12

// verdictCandidates gathers the vars that have short values, and so could divide the results into a few groups.
type verdictCandidates struct {
	results int
	// places maps a var's name, and then its value, to the places of the results that have that value.
	places   map[string]map[string][]int
	freeForm map[string]bool
}

func newVerdictCandidates() *verdictCandidates {
	return &verdictCandidates{places: map[string]map[string][]int{}, freeForm: map[string]bool{}}
}

func (l *verdictCandidates) add(place int, r result) {
	for _, d := range r.details {
		isLabel := !l.freeForm[d.name] && !d.isList && !d.isLead() && finding.IsLabel(d.Items[0])
		if isLabel {
			if l.places[d.name] == nil {
				l.places[d.name] = map[string][]int{}
			}
			value := ticket.Fold(d.Items[0])
			l.places[d.name][value] = append(l.places[d.name][value], place)
		}
		if !isLabel || len(l.places[d.name]) > maxGroups {
			l.freeForm[d.name] = true
			delete(l.places, d.name)
		}
	}
	l.results++
}

// verdict names the var that is most like a verdict. The name is empty if no var qualifies.
func (l *verdictCandidates) verdict() string {
	usual := finding.UsualNames()
	for _, name := range append(usual, slices.Sorted(maps.Keys(l.places))...) {
		having, distinct := 0, len(l.places[name])
		for _, places := range l.places[name] {
			having += len(places)
		}
		// A var without a usual name qualifies only if its values vary and some of them repeat.
		likely := slices.Contains(usual, name) || distinct > 1 && distinct < having
		if likely && having > 0 && 2*having >= l.results {
			return name
		}
	}
	return ""
}

// groupingVar names the var that a result would be grouped by if it were its batch's only one.
func groupingVar(r result) string {
	found := newVerdictCandidates()
	found.add(0, r)
	return found.verdict()
}

// groupResults takes the places of the results that have each value of a var. The other results make a group of their own.
func (s *survey) groupResults(by string, having map[string][]int) (groups []group) {
	grouped := make([]bool, len(s.rows))
	for value, places := range having {
		groups = append(groups, newGroup(by, value, places...))
		for _, place := range places {
			grouped[place] = true
		}
	}
	answered := s.placesWhere(func(t row) bool { return t.status.Answered() })
	if lacking := slices.DeleteFunc(answered, func(place int) bool { return grouped[place] }); len(lacking) > 0 {
		groups = append(groups, newGroup(by, "", lacking...))
	}
	sortGroups(groups)
	for _, g := range groups {
		slices.SortStableFunc(g.places, func(a, b int) int { return cmp.Compare(s.rows[b].brokenRules, s.rows[a].brokenRules) })
	}
	return groups
}

func sortGroups(groups []group) {
	// Among groups of equal urgency, "no" comes last, and so after "yes". The others are in the order of their first tickets.
	late := map[string]int{"no": 1}
	slices.SortFunc(groups, func(a, b group) int {
		return cmp.Or(cmp.Compare(a.urgency, b.urgency), late[a.value]-late[b.value], a.places[0]-b.places[0])
	})
}

func (r result) brokenRules() (count int) {
	for _, d := range r.details {
		count += len(d.problems)
	}
	return count
}

func newGroup(by, value string, places ...int) group {
	g := group{value: value, label: humanize.Label(value), urgency: finding.UrgencyOf(by, value), places: places}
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
func (keys ruleKeys) add(t result) {
	for _, d := range t.details {
		for _, problem := range d.problems {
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

// failureGroups gathers tickets by the kind of their error. Its zero value is empty.
type failureGroups struct {
	groups []failure
	// places has the place of each kind's group.
	places  map[string]int
	tickets int
}

func (f *failureGroups) add(t *protocol.TicketView, cause string) {
	kind := requestID.ReplaceAllString(cause, "")
	ownWords := []string{t.Run, t.Key}
	if strings.Contains(cause, " run settle ") {
		// The error holds a command for this run alone, so it must not be merged with another run's error.
		ownWords = nil
	}
	for _, own := range ownWords {
		// A key that is a bare number would also be found in status codes and amounts.
		if strings.Trim(own, "0123456789") != "" {
			kind = strings.ReplaceAll(kind, own, "")
		}
	}
	if f.places == nil {
		f.places = map[string]int{}
	}
	at, seen := f.places[kind]
	if !seen {
		at, f.groups = len(f.groups), append(f.groups, failure{Error: cause})
		f.places[kind] = at
	}
	f.groups[at].Keys, f.tickets = append(f.groups[at].Keys, t.Key), f.tickets+1
}

// sorted starts with the group that has the most tickets.
func (f *failureGroups) sorted() []failure {
	groups := append([]failure{}, f.groups...)
	slices.SortStableFunc(groups, func(a, b failure) int { return cmp.Compare(len(b.Keys), len(a.Keys)) })
	return groups
}
