package builtin

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"agentfleet/config/suggest"
	"agentfleet/internal/ticket"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

const mostArtifactBytes = 4 << 20

// artifactName is safe as a file's name, in a URL and on a command line.
var artifactName = regexp.MustCompile(`^[\pL\pN_]([\pL\pN_.-]{0,98}[\pL\pN_])?$`)

type artifactArguments struct {
	Name    string `json:"name"`
	Content string `json:"content"`
}

func saveArtifact(_ context.Context, _ reach, a artifactArguments) (tool.Output, error) {
	switch {
	case !artifactName.MatchString(a.Name):
		return tool.Output{}, errors.New("name must be a file name such as findings.md: at most 100 letters, digits and underscores, " +
			"with dots and hyphens only between them")
	case len(a.Content) > mostArtifactBytes:
		return tool.Output{}, fmt.Errorf("an artifact holds at most %d MiB; split it", mostArtifactBytes>>20)
	}
	output, err := structured(struct {
		Name  string `json:"name"`
		Bytes int    `json:"bytes"`
	}{a.Name, len(a.Content)})
	output.Artifact = &protocol.Artifact{Name: a.Name, Content: a.Content}
	return output, err
}

type lintArguments struct {
	Ignore []string `json:"ignore"`
}

func lintTicket(_ context.Context, r reach, a lintArguments) (tool.Output, error) {
	rules := ticket.LintRules()
	for _, rule := range a.Ignore {
		if !slices.Contains(rules, rule) {
			return tool.Output{}, fmt.Errorf("there is no rule %q%s", rule, suggest.Hint(rule, rules))
		}
	}
	return structured(struct {
		Lint []ticket.Problem `json:"lint"`
	}{ticket.Lint(*r.Ticket, a.Ignore)})
}

type commentArguments struct {
	Body string `json:"body"`
}

func draftComment(_ context.Context, r reach, a commentArguments) (tool.Output, error) {
	body := strings.TrimSpace(a.Body)
	if body == "" {
		return tool.Output{}, errors.New("body is empty")
	}
	return tool.Output{
		Text:  fmt.Sprintf("The comment is drafted for %s. It is posted only if a person applies it.", r.Ticket.Key),
		Draft: protocol.Draft{Comment: body},
	}, nil
}

type labelArguments struct {
	Labels []string `json:"labels"`
}

func draftLabels(_ context.Context, r reach, a labelArguments) (tool.Output, error) {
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
		Text:  fmt.Sprintf("Proposed for %s: %s. Labels are added only if a person applies them.", r.Ticket.Key, strings.Join(labels, ", ")),
		Draft: protocol.Draft{Labels: labels},
	}, nil
}
