package report

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"agentfleet/internal/output/finding"
	"agentfleet/internal/output/report/meeting"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// result is the content of one answered ticket, arranged for reading.
type result struct {
	*protocol.TicketView
	// details holds the vars that are not empty, in reading order.
	details []detail
	// Prose is the output, unless that only repeats the vars.
	Prose string
	// Parallel is the output of the parallel agents. Reports show it last, because the main steps give the finding.
	Parallel string
}

// Lead gives the sentence that sums up the result, if the result has one.
func (r result) Lead() string {
	if len(r.details) > 0 && r.details[0].isLead() {
		return r.details[0].Items[0]
	}
	return ""
}

// AfterLead gives the details that are shown with a label.
func (r result) AfterLead() []detail {
	if r.Lead() != "" {
		return r.details[1:]
	}
	return r.details
}

const parallelLabel = "Parallel agents"

// detail is one var as text.
type detail struct {
	name   string
	Items  []string
	isList bool
	// problems is set if the var is a list of broken rules, as ticket.lint gives.
	problems []ticket.Problem
}

// isLead reports whether the detail is a lead sentence, which is shown without a label.
func (d detail) isLead() bool { return !d.isList && finding.IsLead(d.name) }

func (d detail) Label() string {
	switch {
	case d.problems != nil && d.name == "lint":
		return "Rule checks"
	case d.name == finding.GapCost:
		return "Gaps would cost"
	}
	return humanize.Label(d.name)
}

// rank puts the lead sentence first. The rule checks come last, because they also have a table of their own.
func (d detail) rank() int {
	switch {
	case d.isLead():
		return 0
	case !d.isList:
		return 1
	case d.problems != nil:
		return 4
	case strings.Contains(d.name, "question"):
		return 3
	}
	return 2
}

// newResult leaves out a gap that costs nothing, which is no news to a reader.
func newResult(t *protocol.TicketView) result {
	r := wholeResult(t)
	r.details = slices.DeleteFunc(r.details, func(d detail) bool { return d.name == finding.GapCost && d.Items[0] == "none" })
	return r
}

// amongTwins leaves out the duplicates that a judge of readiness names although they were never put to it. offered is
// nil for a batch that has no facts.
func (r result) amongTwins(offered func(key string) []string) result {
	at := slices.IndexFunc(r.details, func(d detail) bool { return d.name == finding.Duplicates })
	if at < 0 || offered == nil {
		return r
	}
	if judged := meeting.TicketOf(*r.TicketView, false); judged.Judged() {
		r.details[at].Items = nil
		for _, twin := range offered(r.Key) {
			if judged.Confirms(twin) {
				r.details[at].Items = append(r.details[at].Items, twin)
			}
		}
		r.details = slices.DeleteFunc(r.details, func(d detail) bool { return d.Items == nil })
	}
	return r
}

func wholeResult(t *protocol.TicketView) result {
	r, vars := result{TicketView: t}, finding.Upheld(t.Vars)
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if d := newDetail(name, vars[name]); len(d.Items) > 0 {
			r.details = append(r.details, d)
		}
	}
	slices.SortStableFunc(r.details, func(a, b detail) int { return cmp.Compare(a.rank(), b.rank()) })
	// An autonomous agent's summary is both the output and the start of AgentSummary.
	if t.AgentSummary != t.Output {
		r.Parallel = strings.TrimSpace(strings.TrimPrefix(t.AgentSummary, t.Output+"\n\n"))
	}
	if !repeatsVars(t) {
		r.Prose = strings.TrimSpace(t.Output)
	}
	return r
}

func repeatsVars(t *protocol.TicketView) bool {
	var fields protocol.Vars
	if json.Unmarshal([]byte(t.Output), &fields) != nil {
		return false
	}
	for name := range fields {
		if t.Vars[name] == nil {
			return false
		}
	}
	return true
}

func newDetail(name string, raw json.RawMessage) detail {
	d := detail{name: name, isList: opens(raw, '['), problems: brokenRules(raw)}
	for _, problem := range d.problems {
		d.Items = append(d.Items, problem.Message)
	}
	if d.problems != nil {
		return d
	}
	for _, item := range ticket.Items(raw) {
		if text := describe(item, maxDepth); text != "" {
			d.Items = append(d.Items, text)
		}
	}
	return d
}

// opens checks a value's type by its first byte, because a failed decoding would read the whole value.
func opens(raw json.RawMessage, first byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(raw), []byte{first})
}

// brokenRules reads a list whose items all have a rule and a message, and nothing else.
func brokenRules(raw json.RawMessage) []ticket.Problem {
	var items []map[string]string
	if !bytes.Contains(raw, []byte(`"rule"`)) || json.Unmarshal(raw, &items) != nil {
		return nil
	}
	var problems []ticket.Problem
	for _, item := range items {
		if len(item) != 2 || item["rule"] == "" || item["message"] == "" {
			return nil
		}
		problems = append(problems, ticket.Problem{Rule: item["rule"], Message: item["message"]})
	}
	return problems
}

// maxDepth is how many levels of a value are written as words. Deeper levels are clearer as JSON.
const maxDepth = 3

// describe puts any JSON value on one line: an object as its lead sentence, then its other fields.
func describe(raw json.RawMessage, depth int) string {
	var text string
	var list []json.RawMessage
	var fields protocol.Vars
	switch {
	case opens(raw, '"') && json.Unmarshal(raw, &text) == nil:
		return strings.TrimSpace(text)
	case depth > 0 && opens(raw, '[') && json.Unmarshal(raw, &list) == nil:
		var items []string
		for _, item := range list {
			items = append(items, describe(item, depth-1))
		}
		return strings.Join(items, ", ")
	case depth > 0 && opens(raw, '{') && json.Unmarshal(raw, &fields) == nil:
		return describeObject(fields, depth-1)
	}
	switch text = string(bytes.TrimSpace(raw)); text {
	case "null":
		return ""
	case "true":
		return "yes"
	case "false":
		return "no"
	}
	return text
}

func describeObject(fields protocol.Vars, depth int) string {
	lead := ""
	if name := finding.LeadOf(fields); name != "" {
		lead = describe(fields[name], depth)
		delete(fields, name)
	}
	var others []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if text := describe(fields[name], depth); text != "" {
			others = append(others, strings.ReplaceAll(name, "_", " ")+": "+text)
		}
	}
	rest := strings.Join(others, "; ")
	if lead == "" || rest == "" {
		return lead + rest
	}
	return lead + " (" + rest + ")"
}
