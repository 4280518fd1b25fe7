package terminal

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

// Mermaid prints a pipeline as a flowchart. Nodes are numbered, so that no name is ever read as syntax.
func (s Screen) Mermaid(p protocol.PipelineDetail) {
	s.Say("flowchart TD")
	s.Say("  start([%s])", mermaidLabel(p.Name))
	s.Say("  done([done])")
	chart := &flowchart{Screen: s}
	last, prepared := "start", "start"
	for _, step := range p.Steps {
		switch node := chart.node("  ", step); {
		case step.Attached.Mode.TakesOver():
			s.Say("  start -. instead .-> %s --> done", node)
		case step.Attached.Mode == protocol.ModeParallel:
			s.Say("  %s -.-> %s -. summary .-> done", prepared, node)
		default:
			s.Say("  %s --> %s", last, node)
			if last = node; step.Attached.Timing == protocol.BeforeAll {
				prepared = node
			}
		}
	}
	s.Say("  %s --> done", last)
	from := "done -. once, after the batch .->"
	for _, step := range p.AfterBatch {
		node := chart.node("  ", step)
		s.Say("  %s %s", from, node)
		from = node + " -->"
	}
}

type flowchart struct {
	Screen
	nodes int
}

func (f *flowchart) node(indent string, step protocol.StepDetail) (id string) {
	f.nodes++
	id = fmt.Sprintf("n%d", f.nodes)
	lines := []string{step.Name, role(step.Attached.Mode, step.Attached.Timing), executor(step)}
	for _, fact := range facts(step) {
		lines = append(lines, fact[0]+": "+fact[1])
	}
	if step.Fallback != nil {
		lines = append(lines, "on error: "+executor(*step.Fallback))
	}
	switch {
	case len(step.Members) > 0:
		f.Say("%ssubgraph %s [%s]", indent, id, mermaidLabel(strings.Join(slices.Delete(lines, 1, 2), ", ")))
		for _, member := range step.Members {
			f.node(indent+"  ", member)
		}
		f.Say("%send", indent)
	case step.Attached.Mode != "":
		f.Say("%s%s(%s)", indent, id, mermaidLabel(lines...))
	default:
		f.Say("%s%s[%s]", indent, id, mermaidLabel(lines...))
	}
	return id
}

// mermaidLabel quotes a node's text. All but letters, digits and a few harmless marks become Mermaid's entity codes.
func mermaidLabel(lines ...string) string {
	var text strings.Builder
	for _, line := range lines {
		if line != "" && text.Len() > 0 {
			text.WriteString("<br/>")
		}
		for _, r := range sanitize.Line(line, 0) {
			if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,-/", r) {
				text.WriteRune(r)
			} else {
				fmt.Fprintf(&text, "#%d;", r)
			}
		}
	}
	return `"` + text.String() + `"`
}
