package plan

import (
	"regexp"
	"slices"

	"agentfleet/config"
	"agentfleet/config/suggest"
	"agentfleet/internal/language/schema"
	"agentfleet/protocol"
)

// bareReference matches a placeholder in another product's syntax, which would be compared as plain text.
var bareReference = regexp.MustCompile(`^[\s${(]*((?:steps|vars|ticket)\.[^\s})]+|input)[\s})]*$`)

func (s *stepCompiler) condition(written *config.Condition) *protocol.Condition {
	if written == nil {
		return nil
	}
	noted := len(s.problems)
	when := &protocol.Condition{Value: s.template(written.Value), Operator: written.Operator, Operand: s.template(written.Operand)}
	if len(s.problems) > noted {
		return when
	}
	if text, isLiteral := literalText(when.Value); isLiteral {
		if match := bareReference.FindStringSubmatch(text); match != nil {
			s.problems.Add(written.Value.Position, `value has no placeholder, so it never changes; write "${%s}"`, match[1])
		}
		return when
	}
	// Empty text is always possible, because a skipped or failed step reads as empty.
	operand, isLiteral := literalText(when.Operand)
	if !isLiteral || operand == "" || len(when.Value) > 1 || when.Operator == protocol.Contains {
		return when
	}
	if values := s.possibleValues(when.Value[0]); values != nil && !slices.Contains(values, operand) {
		s.problems.Add(written.Operand.Position, "%s is never %q, which its output_schema does not allow%s",
			spell(when.Value), operand, suggest.Hint(operand, values))
	}
	return when
}

// possibleValues is nil unless every step that a placeholder may read allows only certain values.
func (c *compiler) possibleValues(part protocol.Part) []string {
	var all []string
	for _, step := range c.sources(part) {
		if step.Schema == nil || len(part.Path) == 0 {
			return nil
		}
		values := schema.Enum(step.Schema, part.Path...)
		if values == nil {
			return nil
		}
		earlier := all
		all = append(all, slices.DeleteFunc(values, func(value string) bool { return slices.Contains(earlier, value) })...)
	}
	return all
}
