package yamltree

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// decode returns the documents that are not empty, and stops after the second.
func decode(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	// The library omits the line number for an error on the first line, and reports where the text ends instead. A blank
	// line in front keeps the error the same however much of the text is read, which syntaxFault relies on.
	decoder := yaml.NewDecoder(strings.NewReader("\n" + text))
	for len(documents) < 2 {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; root.ShortTag() != "!!null" {
			moveUp(root)
			documents = append(documents, root)
		}
	}
	return documents, nil
}

func moveUp(node *yaml.Node) {
	node.Line--
	for _, child := range node.Content {
		moveUp(child)
	}
}

var errorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// syntaxFault finds the faulty line by searching for the shortest prefix of the text that gives the same error. The
// library usually names the start of the enclosing block, which may be far away.
func syntaxFault(text string, err error) Fault {
	cause := errorPrefix.ReplaceAllString(err.Error(), "")
	if strings.HasPrefix(cause, "exceeded max depth") {
		return Fault{Message: fmt.Sprintf("the file is over the limit of %d levels of nesting", MaxDepth)}
	}
	if strings.HasPrefix(cause, "unknown anchor") {
		cause = "unknown anchor; put text that starts with * in quotes"
	}
	lines := strings.SplitAfter(text, "\n")
	at := sort.Search(len(lines)-1, func(i int) bool {
		_, partial := decode(strings.Join(lines[:i+1], ""))
		return partial != nil && partial.Error() == err.Error()
	})
	// A no-break space looks like a normal one, and often causes an error only on the next line.
	for i := max(at-1, 0); i <= at; i++ {
		if strayNoBreakSpace.MatchString(lines[i]) {
			return Fault{i + 1, "not valid YAML: a no-break space, as copied from a web page, stands for a plain one; type it again"}
		}
	}
	return Fault{at + 1, "not valid YAML: " + cause + advice(lines[at], cause)}
}

var (
	bareAt            = regexp.MustCompile(`[:,\[{-] *@|^ *@`)
	strayNoBreakSpace = regexp.MustCompile(`^[ -]*([\w.-]+:)?\x{a0}`)
)

func advice(line, cause string) string {
	switch indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]; {
	case strings.Contains(indent, "\t"):
		return "; indent with spaces, not tabs"
	case strings.HasPrefix(line, "```"):
		return "; remove the Markdown code fence"
	case strings.Contains(cause, "cannot start any token") && bareAt.MatchString(line):
		return `; put a name that starts with @ in quotes, like "@plugin/name"`
	case strings.Contains(cause, "expected ','") && strings.Contains(line, "${"):
		return `; inside { } or [ ], put text with a placeholder in quotes, like "${input}"`
	case strings.HasPrefix(cause, "mapping values"):
		return `; check the indentation, and put text that holds ": " in quotes`
	case strings.Contains(cause, "expected key"), strings.Contains(cause, "expected '-'"):
		return "; check the indentation and the quotes"
	case strings.Contains(cause, "end of stream"):
		return "; a quote is not closed"
	}
	return ""
}
