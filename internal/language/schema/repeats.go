package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// maxRepeats is how often one subschema may be applied to one value, where its verdict cannot be reused.
const maxRepeats = 256

var errTooManyRepeats = fmt.Errorf("checking it would apply one part of the schema to one value more than the limit of %d times; "+
	"nest it less deeply, or write the schema's unions without unevaluatedProperties, unevaluatedItems and $dynamicRef", maxRepeats)

// repeats keeps the validator's time in proportion to the value. Left alone, it follows a reference anew from
// each branch of a union, so that a tree of n levels under a recursive union is checked 2^n times or more.
//
// Each reference therefore remembers its verdicts. In a schema where a verdict depends on how a value was
// reached, the repeats are counted instead, and too many end the check.
type repeats struct {
	// mu is held for the whole of one check, which the maps belong to.
	mu       sync.Mutex
	verdicts map[visit]*jsonschema.ValidationError
	counts   map[visit]int
	// objects counts the visits to objects, which tells one's names from the next one's.
	objects int
}

// visit is one subschema applied to one value.
type visit struct {
	sub   *jsonschema.Schema
	place string
}

func (r *repeats) visit(sub *jsonschema.Schema, ctx *jsonschema.ValidatorContext, value any) visit {
	place := ctx.ValueLocation()
	switch value := value.(type) {
	case map[string]any:
		r.objects++
	case string:
		// Under propertyNames, the validator gives every name of every object the place of the top.
		if len(place) == 0 {
			return visit{sub, fmt.Sprintf("%d %s", r.objects, value)}
		}
	}
	return visit{sub, fmt.Sprintf("%q", place)}
}

// guardRepeats rewires a schema that was just compiled. It gives nil for one without references, which has no repeats.
func guardRepeats(compiler *jsonschema.Compiler, root *jsonschema.Schema) *repeats {
	all := reachable(compiler, root)
	if !slices.ContainsFunc(all, func(sub *jsonschema.Schema) bool { return len(references(sub)) > 0 }) {
		return nil
	}
	r := &repeats{}
	routeMatters := slices.ContainsFunc(all, func(sub *jsonschema.Schema) bool {
		return sub.DynamicRef != nil || sub.RecursiveRef != nil || sub.UnevaluatedProperties != nil || sub.UnevaluatedItems != nil
	})
	for _, sub := range all {
		if routeMatters {
			sub.Extensions = append(sub.Extensions, counted{r, sub})
		} else if sub.Ref != nil {
			sub.Ref = &jsonschema.Schema{Location: sub.Ref.Location, Extensions: []jsonschema.SchemaExt{remembered{r, sub.Ref}}}
		}
	}
	return r
}

func reachable(compiler *jsonschema.Compiler, root *jsonschema.Schema) (all subschemas) {
	seen := map[*jsonschema.Schema]bool{}
	for pending := (subschemas{root}); len(pending) > 0; pending = pending[1:] {
		sub := pending[0]
		if seen[sub] {
			continue
		}
		seen[sub], all = true, append(all, sub)
		tuple, _ := sub.Items.(subschemas)
		pending = append(pending, slices.Concat(
			references(sub), sub.AllOf, sub.AnyOf, sub.OneOf, sub.PrefixItems, tuple,
			slices.Collect(maps.Values(sub.Properties)), slices.Collect(maps.Values(sub.PatternProperties)),
			slices.Collect(maps.Values(sub.DependentSchemas)), present(slices.Collect(maps.Values(sub.Dependencies))...),
			present(sub.Not, sub.If, sub.Then, sub.Else, sub.PropertyNames, sub.AdditionalProperties, sub.UnevaluatedProperties,
				sub.Contains, sub.Items, sub.Items2020, sub.AdditionalItems, sub.UnevaluatedItems),
		)...)
		if sub.DynamicRef != nil {
			// The document's own anchor of that name wins, though nothing else may lead to it.
			if anchored, err := compiler.Compile(documentURL + "#" + sub.DynamicRef.Anchor); err == nil {
				pending = append(pending, anchored)
			}
		}
	}
	return all
}

// remembered stands between a $ref and its target.
type remembered struct {
	*repeats
	target *jsonschema.Schema
}

func (r remembered) Validate(ctx *jsonschema.ValidatorContext, value any) {
	at := r.visit(r.target, ctx, value)
	verdict, known := r.verdicts[at]
	if !known {
		verdict, _ = errors.AsType[*jsonschema.ValidationError](ctx.Validate(r.target, value, nil))
		r.verdicts[at] = verdict
	}
	switch {
	case verdict == nil:
	case verdict.ErrorKind == nil:
		// It was reached under the likes of not and if, where the validator keeps no cause.
		ctx.AddError(&kind.Reference{Keyword: "$ref", URL: r.target.Location})
	default:
		ctx.AddErr(verdict)
	}
}

// target gives what a subschema's $ref names, or nil.
func target(sub *jsonschema.Schema) *jsonschema.Schema {
	if sub.Ref != nil && len(sub.Ref.Extensions) == 1 {
		if between, ok := sub.Ref.Extensions[0].(remembered); ok {
			return between.target
		}
	}
	return sub.Ref
}

// counted is run after the keywords of its subschema.
type counted struct {
	*repeats
	sub *jsonschema.Schema
}

func (c counted) Validate(ctx *jsonschema.ValidatorContext, value any) {
	at := c.visit(c.sub, ctx, value)
	if c.counts[at]++; c.counts[at] > maxRepeats {
		// The validator has no other way to be stopped.
		panic(errTooManyRepeats)
	}
}

// validate holds a value to one of the guarded schema's subschemas.
func (r *repeats) validate(sub *jsonschema.Schema, value any) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.verdicts, r.counts = map[visit]*jsonschema.ValidationError{}, map[visit]int{}
	defer func() {
		r.verdicts, r.counts = nil, nil
		if cause := recover(); cause == any(errTooManyRepeats) {
			err = errTooManyRepeats
		} else if cause != nil {
			panic(cause)
		}
	}()
	err = sub.Validate(value)
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		dropRepeated(invalid, map[*jsonschema.ValidationError]bool{})
	}
	return err
}

// dropRepeated leaves a remembered fault only where it comes first, and reports whether err has nothing else to say.
func dropRepeated(err *jsonschema.ValidationError, seen map[*jsonschema.ValidationError]bool) bool {
	if seen[err] {
		return true
	}
	seen[err] = true
	if len(err.Causes) == 0 {
		return false
	}
	// Several errors may share one list of causes.
	err.Causes = slices.DeleteFunc(slices.Clone(err.Causes), func(cause *jsonschema.ValidationError) bool { return dropRepeated(cause, seen) })
	return len(err.Causes) == 0
}
