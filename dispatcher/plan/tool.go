package plan

import (
	"encoding/json"
	"slices"
	"strconv"

	"agentfleet/config"
	"agentfleet/config/suggest"
	"agentfleet/config/yamltree"
	"agentfleet/internal/language/schema"
	"agentfleet/protocol"
)

// tool fills in a tool step. It reports false when nothing says what fields its output has.
func (s *stepCompiler) tool(written config.Step, step *protocol.Step) (fieldsKnown bool) {
	facts := s.tools.use(written.Tool)
	if facts == nil {
		facts = &toolFacts{}
	}
	if facts.needs.Ticket {
		if err := s.needTicket(); err != nil {
			s.problems.Add(written.Tool.Position, "%s: %v", written.Tool.Value, err)
		}
	}
	s.tools.checkWritable(written.Tool.Position, written.Tool.Value, facts.needs, s.tools.offered(written.Resources))
	step.Tool, step.Resources = written.Tool.Value, s.tools.resources(written.Resources, facts.needs)

	params := paramsReader{findings: s.findings, tool: written.Tool, template: s.template, spell: spell}
	step.Params = params.read(written.Params, facts.parameters)
	if step.Schema = facts.output; written.Schema.JSON != nil {
		step.Schema = s.schema(written.Schema)
		return step.Schema != nil
	}
	return step.Schema != nil || facts.text
}

// paramsReader compiles the params of one step, of a pipeline or of a tool pipeline.
type paramsReader struct {
	*findings
	tool config.Text
	// template parses a string, and notes what is wrong with it.
	template func(config.Text) protocol.Template
	// spell writes a template as its author would.
	spell func(protocol.Template) string
	// unknown holds the paths whose values are filled in at run time.
	unknown [][]string
}

func (p *paramsReader) at(line int) config.Position {
	return config.Position{File: p.tool.File, Line: line}
}

// read compiles params, and checks them against the tool's schema if that is known. It gives nil for no params.
func (p *paramsReader) read(written *yamltree.Node, against json.RawMessage) *protocol.Value {
	node := yamltree.Node{Kind: yamltree.Mapping, Line: p.tool.Line}
	if written != nil {
		node = *written
	}
	// A parameter with nothing after its colon is left out, like any such key in a workspace's files.
	node.Entries = slices.DeleteFunc(slices.Clone(node.Entries), func(entry yamltree.Entry) bool {
		return entry.Value.Kind == yamltree.Null && entry.Value.Text == ""
	})
	problems := len(p.problems)
	value, draft := p.value(&node, nil)
	if against != nil {
		p.check(draft, against)
	}
	if p.tool.Value == protocol.ShellTool && len(p.problems) == problems {
		p.bindShell(&value, draft)
	}
	if node.Kind == yamltree.Mapping && len(node.Entries) == 0 {
		return nil
	}
	return &value
}

// value compiles a node. It also gives a draft for the schema check: a copy of the node with its literal texts unescaped.
func (p *paramsReader) value(node *yamltree.Node, path []string) (protocol.Value, *yamltree.Node) {
	var value protocol.Value
	draft, before := &yamltree.Node{Kind: node.Kind, Line: node.Line, Text: node.Text}, len(p.unknown)
	for i, item := range node.Items {
		member, copied := p.value(item, append(path, strconv.Itoa(i)))
		value.List, draft.Items = append(value.List, member), append(draft.Items, copied)
	}
	for _, entry := range node.Entries {
		var member protocol.Value
		member, entry.Value = p.value(entry.Value, append(path, entry.Key))
		put(&value.Object, entry.Key, member)
		draft.Entries = append(draft.Entries, entry)
	}
	if node.Kind == yamltree.String {
		problems := len(p.problems)
		value.Text = p.template(config.Text{Position: p.at(node.Line), Value: node.Text})
		text, isLiteral := literalText(value.Text)
		if draft.Text = text; !isLiteral || len(p.problems) > problems {
			p.unknown = append(p.unknown, slices.Clone(path))
		}
	}
	if len(p.unknown) == before {
		return protocol.Value{Literal: draft.JSON()}, draft
	}
	return value, draft
}

func (p *paramsReader) check(draft *yamltree.Node, against json.RawMessage) {
	fields, open := schema.Fields(against)
	misspelled := false
	for _, entry := range draft.Entries {
		if !open && !slices.Contains(fields, entry.Key) {
			p.problems.Add(p.at(entry.Line), "%s has no parameter %q%s", p.tool.Value, entry.Key, suggest.Hint(entry.Key, fields))
			misspelled = true
		}
	}
	for _, fault := range schema.CheckDraft(against, draft.JSON(), p.unknown) {
		node := nodeAt(draft, fault.Path)
		if meant, ok := suggest.Nearest(node.Text, fault.Choices); ok {
			fault.Message += "; did you mean " + strconv.Quote(meant) + "?"
		}
		if !misspelled || len(fault.Path) > 0 {
			p.problems.Add(p.at(node.Line), "the params of %s: %s", p.tool.Value, fault.Message)
		}
	}
}

// nodeAt gives the node at a path, or the last node on the way that exists.
func nodeAt(node *yamltree.Node, path []string) *yamltree.Node {
	for _, name := range path {
		if i := slices.IndexFunc(node.Entries, func(entry yamltree.Entry) bool { return entry.Key == name }); i >= 0 {
			node = node.Entries[i].Value
		} else if i, err := strconv.Atoi(name); err == nil && i < len(node.Items) {
			node = node.Items[i]
		}
	}
	return node
}
