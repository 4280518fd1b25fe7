package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"agentfleet/config"
	"agentfleet/config/suggest"
	"agentfleet/protocol"
)

const (
	opening = "${"
	// wholeOutput is the name that reads a step's answer rather than one of its fields.
	wholeOutput = "output"
	// longestPlaceholder keeps the search for a closing brace, and so the whole pass, linear.
	longestPlaceholder = 300
	escapeAdvice       = "write $${ for a literal ${"
)

var unescapedOpening = regexp.MustCompile(`(?:^|[^$])\$\{`)

// piece is a part of a template: literal text, a placeholder, or a malformed placeholder.
type piece struct {
	protocol.Part
	// written is a placeholder as its author spelled it.
	written string
	err     error
}

// parseTemplate splits an author's text in one pass. It checks the syntax of placeholders, but not the steps and
// fields that they name.
func parseTemplate(text string) (pieces []piece) {
	for text != "" {
		literalEnd := len(text)
		if at := unescapedOpening.FindStringIndex(text); at != nil {
			literalEnd = at[1] - len(opening)
		}
		var next piece
		if literalEnd > 0 {
			next.Text, text = strings.ReplaceAll(text[:literalEnd], "$"+opening, opening), text[literalEnd:]
		} else {
			next, text = cutPlaceholder(text[len(opening):])
		}
		pieces = append(pieces, next)
	}
	return pieces
}

// cutPlaceholder reads what follows an opening ${.
func cutPlaceholder(text string) (placeholder piece, rest string) {
	head := text[:min(len(text), longestPlaceholder)]
	end := strings.IndexAny(head, "{}\n")
	if end < 0 || head[end] != '}' {
		name := head[:len(head)-len(strings.TrimLeft(head, nameCharacters))]
		return piece{written: opening + name, err: fmt.Errorf("the placeholder is not closed with }; %s", escapeAdvice)}, text
	}
	placeholder.written = opening + text[:end+1]
	placeholder.Part, placeholder.err = parsePlaceholder(text[:end])
	return placeholder, text[end+1:]
}

const nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

var placeholderForms = map[protocol.Source]string{
	protocol.SourceInput:  "${input}",
	protocol.SourceVars:   "${vars.FIELD}",
	protocol.SourceStep:   "${steps.NAME.output} or ${steps.NAME.FIELD}",
	protocol.SourceTicket: "${ticket.FIELD}",
	protocol.SourceBatch:  "${batch.facts} or ${batch.results}",
}

func parsePlaceholder(body string) (protocol.Part, error) {
	names := strings.Split(body, ".")
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
	}
	source, path := protocol.Source(names[0]), names[1:]
	form, known := placeholderForms[source]
	switch {
	case !known:
		return protocol.Part{}, unknownSource(names)
	case source == protocol.SourceInput && len(path) == 0:
		return protocol.Part{Source: source}, nil
	case source == protocol.SourceInput, len(path) == 0, slices.Contains(path, ""), source == protocol.SourceStep && len(path) == 1:
		return protocol.Part{}, fmt.Errorf("unknown placeholder; write %s", form)
	case source != protocol.SourceStep:
		return protocol.Part{Source: source, Path: path}, nil
	case path[1] != wholeOutput:
		return protocol.Part{Source: source, Step: path[0], Path: path[1:]}, nil
	case len(path) > 2:
		return protocol.Part{}, fmt.Errorf("output is the whole answer; write ${steps.%s.%s}", path[0], strings.Join(path[2:], "."))
	}
	return protocol.Part{Source: source, Step: path[0]}, nil
}

func unknownSource(names []string) error {
	if nearest, ok := suggest.Nearest(names[0], []string{"input", "vars", "steps", "ticket", "batch"}); ok {
		return fmt.Errorf("unknown placeholder; did you mean ${%s}?", strings.Join(append([]string{nearest}, names[1:]...), "."))
	}
	return fmt.Errorf("unknown placeholder; there are ${input}, ${vars.FIELD}, ${steps.NAME.output}, "+
		"${steps.NAME.FIELD} and ${ticket.FIELD}; %s", escapeAdvice)
}

// spell writes a template as an author would.
func spell(template protocol.Template) string {
	var text strings.Builder
	for _, part := range template {
		names := append([]string{string(part.Source)}, part.Path...)
		switch {
		case part.Source == "":
			text.WriteString(strings.ReplaceAll(part.Text, opening, "$"+opening))
			continue
		case part.Source == protocol.SourceStep && len(part.Path) == 0:
			names = append(names, part.Step, wholeOutput)
		case part.Source == protocol.SourceStep:
			names = slices.Insert(names, 1, part.Step)
		}
		text.WriteString(opening + strings.Join(names, ".") + "}")
	}
	return text.String()
}

// literalText gives a template's text if it has no placeholder.
func literalText(template protocol.Template) (text string, isLiteral bool) {
	if len(template) == 0 {
		return "", true
	}
	return template[0].Text, len(template) == 1 && template[0].Source == ""
}

// TriggerInput parses a trigger's input, whose only placeholder is ${input}.
func TriggerInput(written config.Text) (template protocol.Template, problems config.Problems) {
	for _, piece := range parseTemplate(written.Value) {
		if piece.err != nil || piece.Source != "" && piece.Source != protocol.SourceInput {
			problems.Add(written.Locate(piece.written),
				"%s: a trigger's input has one placeholder, ${input}, for what its event brings; %s", piece.written, escapeAdvice)
			continue
		}
		template = append(template, piece.Part)
	}
	return template, problems
}
