package builtin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"agentfleet/config/suggest"
	"agentfleet/internal/ticket"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

var ticketLint = Definition{
	Name: "ticket.lint", Effect: protocol.EffectRead, Needs: Needs{Ticket: true}, run: withArguments(lintTicket),
	Description: "Checks this run's ticket against fixed rules, such as a missing owner, and lists those that it breaks.",
	Parameters:  objectSchema(`"ignore":{"type":"array","items":{"type":"string"},"description":"The names of rules to leave out"}`, ``),
	Output:      objectSchema(`"lint":`+listSchema(`"rule":{"type":"string"},"message":{"type":"string"}`, `"rule","message"`), `"lint"`),
	stepLimits:  fmt.Sprintf(`{"properties":{"ignore":{"items":{"enum":["%s"]}}}}`, strings.Join(ticket.LintRules(), `","`)),
}

type lintArguments struct {
	Ignore []string `json:"ignore"`
}

func lintTicket(_ context.Context, u use, a lintArguments) (tool.Output, error) {
	rules := ticket.LintRules()
	for _, rule := range a.Ignore {
		if !slices.Contains(rules, rule) {
			return tool.Output{}, fmt.Errorf("there is no rule %q%s", rule, suggest.Hint(rule, rules))
		}
	}
	return structured(struct {
		Lint []ticket.Problem `json:"lint"`
	}{ticket.Lint(*u.Ticket, a.Ignore)})
}

var ticketComment = Definition{
	Name: "ticket.comment", Effect: protocol.EffectIdempotent, Needs: Needs{Ticket: true}, run: withArguments(draftComment),
	Description: "Drafts a comment for this run's ticket. Nothing is posted until a person applies it.",
	Parameters:  objectSchema(`"body":{"type":"string","minLength":1,"maxLength":30000,"description":"The comment, in Markdown"}`, `"body"`),
}

type commentArguments struct {
	Body string `json:"body"`
}

func draftComment(_ context.Context, u use, a commentArguments) (tool.Output, error) {
	body := strings.TrimSpace(a.Body)
	if body == "" {
		return tool.Output{}, errors.New("body is empty")
	}
	return tool.Output{
		Text:  fmt.Sprintf("The comment is drafted for %s. It is posted only if a person applies it.", u.Ticket.Key),
		Draft: protocol.Draft{Comment: body},
	}, nil
}

var ticketLabel = Definition{
	Name: "ticket.label", Effect: protocol.EffectIdempotent, Needs: Needs{Ticket: true}, run: withArguments(draftLabels),
	Description: "Proposes labels to add to this run's ticket. Nothing changes until a person applies them.",
	Parameters: objectSchema(`"labels":{"type":"array","minItems":1,"maxItems":20,`+
		`"items":{"type":"string","minLength":1,"maxLength":50}}`, `"labels"`),
}

type labelArguments struct {
	Labels []string `json:"labels"`
}

func draftLabels(_ context.Context, u use, a labelArguments) (tool.Output, error) {
	var labels []string
	for _, label := range a.Labels {
		label = strings.TrimSpace(label)
		if label == "" || strings.ContainsFunc(label, func(r rune) bool { return r == ',' || unicode.IsControl(r) }) {
			return tool.Output{}, fmt.Errorf("%q cannot be a label; give each as an item of its own, on one line and without commas", label)
		}
		if !slices.ContainsFunc(labels, func(other string) bool { return strings.EqualFold(other, label) }) {
			labels = append(labels, label)
		}
	}
	return tool.Output{
		Text:  fmt.Sprintf("Proposed for %s: %s. Labels are added only if a person applies them.", u.Ticket.Key, strings.Join(labels, ", ")),
		Draft: protocol.Draft{Labels: labels},
	}, nil
}
