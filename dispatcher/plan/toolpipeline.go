package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"agentfleet/config"
	"agentfleet/config/suggest"
	"agentfleet/config/yamltree"
	"agentfleet/internal/language/schema"
	"agentfleet/internal/language/transform"
	"agentfleet/protocol"
)

var (
	// toolReference also matches the escape $$, and words that only look like references.
	toolReference = regexp.MustCompile(`(\$\$?)([\pL_][\pL\pN_]*)((?:\.[\pL\pN_]+(?:-[\pL\pN_]+)*)*)`)
	// foreignPlaceholder matches the ${...} syntax of ordinary pipelines, which is a mistake in a tool pipeline.
	foreignPlaceholder = regexp.MustCompile(`\$\{\s*(prev|input|steps|vars|ticket)\b[^}]{0,100}\}`)
	inputInJQ          = regexp.MustCompile(`\$input\b(?:\.([A-Za-z_]\w*))?`)
)

// toolPipelineCompiler compiles one tool pipeline.
type toolPipelineCompiler struct {
	*toolbox
	// declared is the pipeline's own params schema, or nil.
	declared json.RawMessage
	// inputs holds the fields of $input that are read, each with the schema of the parameter that it fills, or nil.
	inputs map[string]json.RawMessage
	// wholeInput is the schema of a tool that is given the whole of $input.
	wholeInput json.RawMessage
	// previous is the step before the current one, or nil.
	previous *toolFacts
}

func (t *toolbox) pipeline(name string, written config.ToolPipeline) *toolFacts {
	t.checkEntry(name, written.ToolEntry, nil)
	t.compiling = append(t.compiling, name)
	defer func() { t.compiling = t.compiling[:len(t.compiling)-1] }()

	c := toolPipelineCompiler{toolbox: t, inputs: map[string]json.RawMessage{}}
	if written.Params.JSON != nil {
		c.declared = t.parameters(written.Params)
	}
	pipeline := protocol.ToolPipeline{Parameters: c.declared, Approval: written.Approval}
	var facts toolFacts
	var uses []string
	for _, step := range written.Steps {
		pipeline.Steps = append(pipeline.Steps, c.step(step))
		facts = toolFacts{output: c.previous.output, text: c.previous.text, needs: bothNeeds(facts.needs, c.previous.needs)}
		uses = append(uses, cmp.Or(step.Tool.Value, step.Transform.Value, "jq"))
	}
	if written.Params.JSON == nil {
		pipeline.Parameters = c.inferParameters()
	}
	pipeline.Description = cmp.Or(written.Description, "Runs "+strings.Join(uses, ", then "))
	facts.parameters = pipeline.Parameters
	facts.guarded = pipeline.Approval || slices.ContainsFunc(pipeline.Steps, func(step protocol.ToolStep) bool { return t.needsApproval(step.Tool) })
	put(&t.reached.Pipelines, name, pipeline)
	return &facts
}

func (c *toolPipelineCompiler) step(written config.ToolStep) protocol.ToolStep {
	step := protocol.ToolStep{Name: written.Name, Tool: written.Tool.Value, Transform: c.transform(written)}
	var facts toolFacts
	if written.Tool.Given() {
		if found := c.use(written.Tool); found != nil {
			facts = *found
		}
		step.Params = c.params(written, facts.parameters)
	} else if c.previous == nil && step.Transform != (protocol.Transform{}) && step.Transform.JQ == "" {
		c.problems.Add(written.Position, "the first step needs a tool, or a jq transform of the pipeline's input, since there is no output to transform yet")
	}
	if step.Transform != (protocol.Transform{}) {
		facts.output, facts.text = nil, false
	}
	c.previous = &facts
	return step
}

func (c *toolPipelineCompiler) params(step config.ToolStep, against json.RawMessage) *protocol.Value {
	if node := step.Params; node != nil && node.Kind != yamltree.Mapping && (node.Text == "" || toolReference.FindString(node.Text) != node.Text) {
		c.problems.Add(step.Position, "params must be a mapping such as {ids: $prev}, or one reference to an object")
		return nil
	}
	reader := paramsReader{findings: c.findings, tool: step.Tool, template: c.references, spell: spellReferences}
	params := reader.read(step.Params, against)
	if params == nil {
		return nil
	}
	if field, whole := wholeInputReference(params.Text); whole && field == "" {
		c.wholeInput = against
	}
	for _, name := range slices.Sorted(maps.Keys(params.Object)) {
		if field, _ := wholeInputReference(params.Object[name].Text); field != "" && c.inputs[field] == nil {
			c.inputs[field] = schema.Property(against, name)
		}
	}
	return params
}

// wholeInputReference recognises a text that is $input or $input.FIELD and no more.
func wholeInputReference(text protocol.Template) (field string, is bool) {
	if len(text) != 1 || text[0].Source != protocol.SourceInput || len(text[0].Path) > 1 {
		return "", false
	}
	return strings.Join(text[0].Path, ""), true
}

// references parses a text. A $ that starts no reference stays as it is, as in a price or a script.
func (c *toolPipelineCompiler) references(text config.Text) protocol.Template {
	if written := foreignPlaceholder.FindString(text.Value); written != "" {
		c.problems.Add(text.Position, "%s: a tool pipeline reads $prev, $prev.FIELD and $input.FIELD, with no braces", written)
	}
	var template protocol.Template
	var literal strings.Builder
	flush := func() {
		if literal.Len() > 0 {
			template = append(template, protocol.Part{Text: literal.String()})
			literal.Reset()
		}
	}
	done := 0
	for _, at := range toolReference.FindAllStringSubmatchIndex(text.Value, -1) {
		written, sign, word := text.Value[at[0]:at[1]], text.Value[at[2]:at[3]], text.Value[at[4]:at[5]]
		literal.WriteString(text.Value[done:at[0]])
		done = at[1]
		part := protocol.Part{Source: protocol.Source(word), Path: strings.Split(text.Value[at[6]:at[7]], ".")[1:]}
		isReference, isWhole := part.Source == protocol.SourcePrevious || part.Source == protocol.SourceInput, written == text.Value
		switch {
		case sign == "$$" && (isReference || isWhole):
			literal.WriteString(written[1:])
		case isReference:
			if err := c.checkReference(part); err != nil {
				c.problems.Add(text.Position, "%s: %v", written, err)
			}
			flush()
			template = append(template, part)
		case isWhole:
			c.problems.Add(text.Position, "%s: unknown reference; there are $prev, $prev.FIELD and $input.FIELD; write $%[1]s for the text itself", written)
		default:
			literal.WriteString(written)
		}
	}
	literal.WriteString(text.Value[done:])
	flush()
	return template
}

// spellReferences writes a template as the author of a tool pipeline would.
func spellReferences(template protocol.Template) string {
	var text strings.Builder
	for _, part := range template {
		if text.WriteString(part.Text); part.Source != "" {
			text.WriteString("$" + strings.Join(append([]string{string(part.Source)}, part.Path...), "."))
		}
	}
	return text.String()
}

func (c *toolPipelineCompiler) checkReference(part protocol.Part) error {
	switch {
	case part.Source == protocol.SourcePrevious && c.previous == nil:
		return errors.New("the first step has none before it; the pipeline's arguments are $input.FIELD")
	case len(part.Path) == 0:
		return nil
	case part.Source == protocol.SourceInput:
		field := part.Path[0]
		if _, noted := c.inputs[field]; !noted {
			c.inputs[field] = nil
		}
		return checkField(c.declared, field, "the pipeline's params have")
	case c.previous.text:
		return fmt.Errorf("the previous step gives text, which has no field %q", part.Path[0])
	}
	return checkField(c.previous.output, part.Path[0], "the previous step's output has")
}

func checkField(of json.RawMessage, field, subject string) error {
	if of == nil {
		return nil
	}
	if fields, open := schema.Fields(of); !open && !slices.Contains(fields, field) {
		return fmt.Errorf("%s no field %q%s", subject, field, suggest.Hint(field, fields))
	}
	return nil
}

func (c *toolPipelineCompiler) transform(step config.ToolStep) protocol.Transform {
	t := protocol.Transform{Name: step.Transform.Value, JQ: step.JQ.Value}
	if t.Name != "" && !slices.Contains(transform.Names(), t.Name) {
		c.problems.Add(step.Transform.Position, "there is no transform %q%s", t.Name, suggest.Hint(t.Name, append(transform.Names(), "{jq: EXPR}")))
	}
	if t.JQ == "" {
		return t
	}
	if _, err := transform.Compile(t); err != nil {
		c.problems.Add(step.JQ.Position, "the jq expression cannot be used: %v", err)
	}
	for _, match := range inputInJQ.FindAllStringSubmatch(t.JQ, -1) {
		if err := c.checkReference(protocol.Part{Source: protocol.SourceInput, Path: strings.Fields(match[1])}); err != nil {
			c.problems.Add(step.JQ.Position, "%s: %v", match[0], err)
		}
	}
	return t
}

// inferParameters makes the schema of a tool pipeline that declares none. Each field that the steps read is required.
func (c *toolPipelineCompiler) inferParameters() json.RawMessage {
	if c.wholeInput != nil && len(c.inputs) == 0 {
		return c.wholeInput
	}
	inferred := struct {
		Type       string                     `json:"type"`
		Properties map[string]json.RawMessage `json:"properties,omitempty"`
		Required   []string                   `json:"required,omitempty"`
	}{Type: "object", Required: slices.Sorted(maps.Keys(c.inputs))}
	others, _ := schema.Fields(c.wholeInput)
	for _, field := range others {
		c.inputs[field] = schema.Property(c.wholeInput, field)
	}
	for field, property := range c.inputs {
		if property == nil {
			property = json.RawMessage("{}")
		}
		put(&inferred.Properties, field, property)
	}
	encoded, _ := json.Marshal(inferred) // The raw parts came out of schemas that were read as JSON.
	return encoded
}
