// Package transform reshapes JSON between the steps of a tool pipeline. Every transform is a jq program that sees its
// input and the pipeline's arguments, and nothing else: no environment variables and no files.
package transform

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/itchyny/gojq"

	"agentfleet/protocol"
)

// The fixed transforms take a list, or an object that wraps one, as APIs do: {"items": [...], "total": 2}.
const theList = `
def items:
	if type == "array" then .
	elif type == "object" and ([.[] | arrays] | length) == 1 and (has("id") | not) then .[] | arrays
	elif type == "object" then error("it needs a list, and got an object with the fields \(keys[:20] | join(", ")); choose one with {jq: .FIELD}")
	else error("it needs a list, and got \(if type == "string" then "text" else type end)")
	end;
items | `

var fixed = map[string]string{
	"extract_ids": `to_entries | map(.key as $at | .value | (objects | .id | values) // error("item \($at + 1) of the list has no id"))`,
	"first":       `if length == 0 then error("the list is empty") else .[0] end`,
	"count":       `length`,
	"flatten":     `flatten`,
}

// Names lists the fixed transforms.
func Names() []string { return slices.Sorted(maps.Keys(fixed)) }

// Program is a transform that is ready to run. It is not safe for concurrent use, because a gojq.Code holds its
// literal objects and del modifies them.
type Program struct {
	code        *gojq.Code
	memoryLimit uint64
}

// Compile prepares a jq expression, or a fixed transform that Names lists.
func Compile(t protocol.Transform) (Program, error) {
	source := t.JQ
	if t.Name != "" {
		source = theList + fixed[t.Name]
	}
	query, err := gojq.Parse(source)
	if err != nil {
		return Program{}, err
	}
	// With no loaders given, env is empty, and input and import do not compile.
	code, err := gojq.Compile(query, gojq.WithVariables([]string{"$input"}))
	return Program{code: code, memoryLimit: memoryLimit}, err
}

var errTooLarge = fmt.Errorf("its output is over the limit of %d MiB", protocol.MaxOutputBytes>>20)

// Apply transforms a value. Several results become a list, and no result becomes null.
func (p Program) Apply(ctx context.Context, value, arguments json.RawMessage) (json.RawMessage, error) {
	input, err := protocol.DecodeJSON(value)
	if err != nil {
		return nil, err
	}
	variable, _ := protocol.DecodeJSON(arguments) // The arguments have passed the pipeline's schema.
	ctx, release := watch(ctx, p.memoryLimit)
	defer release()
	var out []byte
	count, results := 0, p.code.RunWithContext(ctx, input, variable)
	for result, more := results.Next(); more; result, more = results.Next() {
		if err, failed := result.(error); failed {
			return nil, explain(ctx, err)
		}
		if !fits(result, new(protocol.MaxOutputBytes-len(out))) {
			return nil, errTooLarge
		}
		text, err := gojq.Marshal(result)
		if err != nil {
			return nil, err
		}
		if count++; count > 1 {
			out = append(out, ',')
		}
		if out = append(out, text...); len(out)+len("[]") > protocol.MaxOutputBytes {
			return nil, errTooLarge
		}
	}
	switch count {
	case 0:
		return json.RawMessage("null"), nil
	case 1:
		return out, nil
	}
	return slices.Concat([]byte("["), out, []byte("]")), nil
}

func explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if raised, ok := errors.AsType[gojq.ValueError](err); ok {
		if text, ok := raised.Value().(string); ok {
			return fmt.Errorf("%.500s", text)
		}
	}
	return fmt.Errorf("%.500s", err.Error())
}

// fits subtracts a value's minimum size from room. A result may repeat shared parts, so a result that is small in
// memory can be too large to write out.
func fits(value any, room *int) bool {
	*room--
	switch value := value.(type) {
	case string:
		*room -= len(value)
	case []any:
		for _, item := range value {
			if !fits(item, room) {
				return false
			}
		}
	case map[string]any:
		for name, field := range value {
			if *room -= len(name); !fits(field, room) {
				return false
			}
		}
	}
	return *room >= 0
}
