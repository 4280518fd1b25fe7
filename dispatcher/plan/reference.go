package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentfleet/config"
	"agentfleet/config/suggest"
	"agentfleet/internal/language/schema"
	"agentfleet/protocol"
)

// mostTemplateProblems limits the problems reported for a text that is clearly not a template, such as a pasted script.
const mostTemplateProblems = 20

func (c *compiler) place(step config.Step, round int) {
	if _, placed := c.rounds[step.Name]; !placed {
		c.rounds[step.Name] = round
	}
	for _, member := range step.Members {
		c.place(member, round)
	}
}

// earlierStep is a step as the placeholders of later ones see it.
type earlierStep struct {
	protocol.Step
	fields []string
	// open allows any field to be read, because the schema allows it or because a recorded problem hides the schema.
	open     bool
	setsVars bool
}

func newEarlierStep(step protocol.Step, known bool) *earlierStep {
	earlier := &earlierStep{Step: step, open: !known}
	if step.Schema != nil {
		earlier.fields, earlier.open = schema.Fields(step.Schema)
	}
	return earlier
}

func (e *earlierStep) has(field string) bool { return e.open || slices.Contains(e.fields, field) }

// template parses a text and checks what its placeholders name. A bad placeholder is left out.
func (s *stepCompiler) template(text config.Text) protocol.Template {
	template := protocol.Template{}
	checked, faults := map[string]error{}, 0
	for _, piece := range parseTemplate(text.Value) {
		err, seen := checked[piece.written]
		if !seen {
			if err = piece.err; err == nil {
				err = s.checkPart(piece.Part)
			}
			checked[piece.written] = err
		}
		switch {
		case err == nil && s.afterBatch && piece.Source == protocol.SourceInput:
			template = append(template, wholeBatch()...)
		case err == nil:
			template = append(template, piece.Part)
		case !seen:
			s.problems.Add(text.Locate(piece.written), "%s: %v", piece.written, err)
			if faults++; faults == mostTemplateProblems {
				return template
			}
		}
	}
	return template
}

func (s *stepCompiler) checkPart(part protocol.Part) error {
	switch part.Source {
	case protocol.SourceTicket:
		return cmp.Or(s.needTicket(), checkTicketField(part.Path))
	case protocol.SourceBatch:
		return s.checkBatchField(part.Path)
	case protocol.SourceVars:
		return s.checkVar(part.Path)
	case protocol.SourceStep:
		return s.checkStepReference(part)
	default:
		return nil
	}
}

func checkTicketField(path []string) error {
	switch field, fields := path[0], append(protocol.TicketFields(), protocol.RelatedField); {
	case !slices.Contains(fields, field):
		return fmt.Errorf("a ticket has no field %q (a tracker's other fields are under ticket.fields)%s",
			field, suggest.Hint(field, fields))
	case len(path) > 1 && field != "fields":
		return fmt.Errorf("ticket.%s has no fields of its own", field)
	}
	return nil
}

// sources gives the earlier steps whose output a placeholder may read.
func (c *compiler) sources(part protocol.Part) []*earlierStep {
	var sources []*earlierStep
	for _, step := range c.before {
		if part.Source == protocol.SourceStep && step.Name == part.Step ||
			part.Source == protocol.SourceVars && step.setsVars && step.has(part.Path[0]) {
			sources = append(sources, step)
		}
	}
	return sources
}

func (s *stepCompiler) checkVar(path []string) error {
	var err error
	for _, step := range s.sources(protocol.Part{Source: protocol.SourceVars, Path: path}) {
		if err = step.checkPath(path); err == nil {
			return nil
		}
	}
	if err != nil {
		return err
	}
	var fields []string
	for _, step := range s.before {
		if step.setsVars {
			fields = append(fields, step.fields...)
		} else if step.has(path[0]) {
			return fmt.Errorf("only top-level steps set vars; write ${steps.%s.%s}", step.Name, strings.Join(path, "."))
		}
	}
	slices.Sort(fields)
	return fmt.Errorf("no earlier step has a field %q in its output_schema%s", path[0], suggest.Hint(path[0], slices.Compact(fields)))
}

func (s *stepCompiler) checkStepReference(part protocol.Part) error {
	if sources := s.sources(part); sources != nil {
		return sources[0].checkPath(part.Path)
	}
	switch round, exists := s.rounds[part.Step]; {
	case !exists:
		names := make([]string, len(s.before))
		for i, step := range s.before {
			names[i] = step.Name
		}
		return fmt.Errorf("there is no step %q before this one%s", part.Step, suggest.Hint(part.Step, names))
	case part.Step == s.current:
		return errors.New("a step cannot read its own output")
	case round > s.round:
		return fmt.Errorf("%s is a later step; a step can read only those before it", part.Step)
	}
	return fmt.Errorf("%s is in the same parallel group, so it has no output yet; read it in a step after the group", part.Step)
}

func (e *earlierStep) checkPath(path []string) error {
	switch {
	case len(path) == 0, e.open && e.Schema == nil:
		return nil
	case e.IsGroup():
		return fmt.Errorf("%s is a group, which has no field %q; write ${steps.%s.output}, or name one of its members", e.Name, path[0], e.Name)
	case e.Schema == nil:
		return fmt.Errorf("step %s has no output_schema, so no field %q; write ${steps.%s.output}, or give it a schema", e.Name, path[0], e.Name)
	case !e.has(path[0]):
		return fmt.Errorf("the output_schema of step %s has no field %q%s",
			e.Name, path[0], suggest.Hint(path[0], append(slices.Clone(e.fields), wholeOutput)))
	}
	for depth := 1; depth < len(path); depth++ {
		if fields, open := schema.Fields(e.Schema, path[:depth]...); !open && !slices.Contains(fields, path[depth]) {
			return fmt.Errorf("in the output_schema of step %s, %s has no field %q%s",
				e.Name, strings.Join(path[:depth], "."), path[depth], suggest.Hint(path[depth], fields))
		}
	}
	return nil
}

// CheckVars returns an error for a name that, by the plan's schemas, can never be one of a run's vars.
func CheckVars(plan protocol.Plan, names []string) error {
	var known []string
	for _, step := range plan.Steps {
		if !step.IsMain() {
			continue
		}
		// Without a schema an agent's answer is plain text, while a tool's answer may be any object.
		output := newEarlierStep(step, step.Tool == "")
		if output.open {
			return nil
		}
		known = append(known, output.fields...)
	}
	slices.Sort(known)
	for _, name := range names {
		switch {
		case len(known) == 0:
			return fmt.Errorf("the condition reads vars.%.80s, but %s sets no vars; give a top-level step an output_schema, or test output", name, plan.Name)
		case !slices.Contains(known, name):
			return fmt.Errorf("the condition reads vars.%.80s, which no output_schema of %s has%s", name, plan.Name, suggest.Hint(name, slices.Compact(known)))
		}
	}
	return nil
}
