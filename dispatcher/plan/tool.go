package plan

import (
	"encoding/json"
	"slices"

	"agentfleet/config"
	"agentfleet/config/suggest"
	"agentfleet/config/yamltree"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

const (
	lintTool    = "ticket.lint"
	ignoreParam = "ignore"
	lintSchema  = `{"type":"object","properties":{"lint":{"type":"array","items":{"type":"object",` +
		`"properties":{"rule":{"type":"string"},"message":{"type":"string"}},"required":["rule","message"]}}},"required":["lint"]}`
)

// tool gives a tool step's parameters and the schema of its output, which is nil for an unknown tool.
func (s *stepCompiler) tool(step config.Step) (*protocol.Value, json.RawMessage) {
	if step.Tool.Value != lintTool {
		s.problems.Add(step.Tool.Position, "there is no tool %q in this version%s", step.Tool.Value, suggest.Hint(step.Tool.Value, []string{lintTool}))
		return nil, nil
	}
	s.needsTicket = true
	if step.Params == nil {
		return nil, json.RawMessage(lintSchema)
	}
	var params *protocol.Value
	for _, entry := range step.Params.Entries {
		if entry.Key != ignoreParam {
			s.problems.Add(s.at(entry.Line), "%s has no parameter %q%s", lintTool, entry.Key, suggest.Hint(entry.Key, []string{ignoreParam}))
			continue
		}
		if entry.Value.Kind == yamltree.Null {
			continue
		}
		rules := s.ruleList(entry.Value)
		params = &protocol.Value{Object: map[string]protocol.Value{ignoreParam: rules}}
		if rules.Literal != nil {
			params = &protocol.Value{Literal: step.Params.JSON()}
		}
	}
	return params, json.RawMessage(lintSchema)
}

func (c *compiler) at(line int) config.Position {
	return config.Position{File: c.from.File, Line: line}
}

// ruleList takes a list of rule names, or one placeholder that stands for such a list.
func (s *stepCompiler) ruleList(node *yamltree.Node) protocol.Value {
	if node.Kind != yamltree.List {
		if pieces := parseTemplate(node.Text); len(pieces) != 1 || pieces[0].written == "" {
			s.problems.Add(s.at(node.Line), "%s must be a list of rule names, such as [no_owner]", ignoreParam)
			return protocol.Value{}
		}
		return s.rule(node)
	}
	var list protocol.Value
	for _, item := range node.Items {
		list.List = append(list.List, s.rule(item))
	}
	if !slices.ContainsFunc(list.List, func(rule protocol.Value) bool { return rule.Literal == nil }) {
		return protocol.Value{Literal: node.JSON()}
	}
	return list
}

func (s *stepCompiler) rule(node *yamltree.Node) protocol.Value {
	if slices.ContainsFunc(parseTemplate(node.Text), func(p piece) bool { return p.written != "" }) {
		return protocol.Value{Text: s.template(config.Text{Position: s.at(node.Line), Value: node.Text})}
	}
	if rules := ticket.LintRules(); !slices.Contains(rules, node.Text) {
		s.problems.Add(s.at(node.Line), "%s has no rule %q%s", lintTool, node.Text, suggest.Hint(node.Text, rules))
	}
	return protocol.Value{Literal: node.JSON()}
}
