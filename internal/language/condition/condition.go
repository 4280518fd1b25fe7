// Package condition evaluates CEL expressions over a ticket, its result or a trigger's event, at a bounded cost.
package condition

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"

	"agentfleet/config/suggest"
	"agentfleet/internal/text/sanitize"
)

const (
	// maxCost is in CEL's own units. It allows a search of the longest output, and stops nested loops after about a
	// million iterations.
	maxCost = 5_000_000
	// maxExpressionLength is in characters.
	maxExpressionLength = 20_000
)

// Condition is a compiled test of a T. It remembers the entries of the values that it has matched, for CheckNames, so
// it serves one series of values and is not safe for concurrent use.
type Condition[T any] struct {
	program cel.Program
	expr    ast.Expr
	bind    func(T) subject
	// present has the entries that some value had, and lacking has those that the condition read and some value lacked.
	present, lacking map[string]bool
}

// subject is a ticket or a result as an expression sees it.
type subject struct {
	key       string
	variables object
	// open is the part whose names the compiler cannot know: a ticket's fields, or a result's vars.
	open object
	// unknown marks a dry run's placeholder values. An expression whose answer depends on one does not match.
	unknown []*cel.AttributePatternType
}

// object is a JSON object or a record, in the form that CEL accepts.
type object = map[string]any

func compile[T any](expr string, variables fieldTypes, bind func(T) subject) (*Condition[T], error) {
	registry, err := types.NewRegistry()
	if err != nil {
		return nil, err
	}
	options := []cel.EnvOption{
		cel.CustomTypeProvider(recordTypes{registry}), ext.Strings(),
		cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(maxExpressionLength),
	}
	for name, kind := range variables {
		options = append(options, cel.Variable(name, kind))
	}
	env, err := cel.NewEnv(options...)
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(expr)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("the condition `%s` is not valid at column %d: %s",
			sanitize.Line(expr, 200), max(first.Location.Column(), 0)+1, explain(first.Message, expr, variables))
	}
	if kind := checked.OutputType(); !kind.IsExactType(cel.BoolType) && !kind.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("the condition `%s` gives a %s, not true or false; compare it with something", sanitize.Line(expr, 200), kind)
	}
	program, err := env.Program(checked, cel.CostLimit(maxCost), cel.EvalOptions(cel.OptOptimize, cel.OptPartialEval))
	if err != nil {
		return nil, fmt.Errorf("the condition `%s` is not valid: %w", sanitize.Line(expr, 200), err)
	}
	return &Condition[T]{program: program, expr: checked.NativeRep().Expr(), bind: bind, present: map[string]bool{}, lacking: map[string]bool{}}, nil
}

var (
	undeclaredName = regexp.MustCompile(`^undeclared reference to '([^']*)'`)
	undefinedField = regexp.MustCompile(`^undefined field '([^']*)'`)
)

// explain adds the likely fix to a compiler's message.
func explain(message, expr string, variables fieldTypes) string {
	if found := undefinedField.FindStringSubmatch(message); found != nil {
		fields := slices.Concat(ticketFields.names(), commentFields.names())
		if variables["changes"] != nil {
			fields = slices.Concat(changesFields.names(), findingFields.names())
		}
		if variables["event"] != nil {
			fields = slices.Concat(eventFields.names(), fields)
		}
		return fmt.Sprintf("there is no field %q%s", found[1], suggest.Hint(found[1], fields))
	}
	found := undeclaredName.FindStringSubmatch(message)
	if found == nil {
		if strings.Contains(message, "'= ") || strings.Contains(message, `'="`) {
			return "compare with ==, not ="
		}
		if strings.Contains(message, "input '<EOF>'") {
			return "it ends too early; finish the comparison, or close the bracket"
		}
		// The parser goes on to list its grammar's tokens by their internal names.
		message, _, _ = strings.Cut(message, " expecting {")
		return sanitize.Line(message, 0)
	}
	name, onTicket := found[1], variables["ticket"] != nil
	if strings.Contains(expr, name+"(") {
		return fmt.Sprintf("there is no function %q; try contains, startsWith, matches, size or exists", name)
	}
	if onTicket && ticketFields[name] != nil {
		return fmt.Sprintf("%q is not defined; did you mean ticket.%s?", name, name)
	}
	if nearest, ok := suggest.Nearest(name, variables.names()); ok {
		return fmt.Sprintf("%q is not defined; did you mean %q?", name, nearest)
	}
	if onTicket {
		return fmt.Sprintf("%q is not defined; put text in quotes, and write a field as ticket.FIELD", name)
	}
	return fmt.Sprintf("%q is not defined; put text in quotes, write vars.%[1]s for a field of the output, or use one of: %[2]s",
		name, strings.Join(variables.names(), ", "))
}

// Match reports whether value meets the condition. The result is false if it depends on an entry that value lacks,
// such as the vars of a failed ticket.
func (c *Condition[T]) Match(value T) (bool, error) {
	s := c.bind(value)
	gatherNames(s.open, c.present)
	activation, err := cel.PartialVars(s.variables, s.unknown...)
	if err != nil {
		return false, err
	}
	result, _, err := c.program.Eval(activation)
	if err != nil {
		// cel-go has no error value for a missing key.
		if name, ok := strings.CutPrefix(err.Error(), "no such key: "); ok {
			c.lacking[name] = true
			return false, nil
		}
		return false, fmt.Errorf("the condition fails on %s: %w", s.key, advise(err))
	}
	if answer, ok := result.(types.Bool); ok || types.IsUnknown(result) {
		return bool(answer), nil
	}
	return false, fmt.Errorf("the condition gives a %s for %s, not true or false; compare it with something", result.Type().TypeName(), s.key)
}

func advise(err error) error {
	switch message := sanitize.Line(err.Error(), 300); {
	case strings.Contains(message, "cost limit exceeded"):
		return errors.New("it is above the limit on the work for one ticket; use fewer loops within loops")
	case strings.HasPrefix(message, "no such overload"):
		return errors.New("it mixes types, such as a text and a number; CSV cells are text, so convert with double(...)")
	default:
		return errors.New(message)
	}
}
