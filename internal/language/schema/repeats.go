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

// maxRepeats is how often one subschema may be applied to one value, if its result cannot be reused.
const maxRepeats = 256

var errTooManyRepeats = fmt.Errorf("checking it would apply one part of the schema to one value more than the limit of %d times; "+
	"nest it less deeply, or write the schema's unions without unevaluatedProperties, unevaluatedItems and $dynamicRef", maxRepeats)

// repeats keeps the validator's time in proportion to the value. By default the validator follows a reference again
// from each branch of a union, so a tree of n levels under a recursive union is checked 2^n times or more.
//
// Each reference therefore caches its results. If a result depends on how the value was reached, the repeats are
// counted instead, and the check fails when there are too many.
type repeats struct {
	// mu is held during a whole check, because the maps belong to one check.
	mu      sync.Mutex
	results map[visit]*jsonschema.ValidationError
	counts  map[visit]int
	// objects counts the visits to objects, so that the property names of different objects get different keys.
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
		// Under propertyNames, the validator reports the top level as the location of every name of every object.
		if len(place) == 0 {
			return visit{sub, fmt.Sprintf("%d %s", r.objects, value)}
		}
	}
	return visit{sub, fmt.Sprintf("%q", place)}
}

// guardRepeats modifies a newly compiled schema. It returns nil for a schema without references, which has no repeats.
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
			// The document's own anchor of that name takes precedence, even if no other reference leads to it.
			if anchored, err := compiler.Compile(documentURL + "#" + sub.DynamicRef.Anchor); err == nil {
				pending = append(pending, anchored)
			}
		}
	}
	return all
}

// remembered is inserted between a $ref and its target, and caches the target's results.
type remembered struct {
	*repeats
	target *jsonschema.Schema
}

func (r remembered) Validate(ctx *jsonschema.ValidatorContext, value any) {
	at := r.visit(r.target, ctx, value)
	result, known := r.results[at]
	if !known {
		result, _ = errors.AsType[*jsonschema.ValidationError](ctx.Validate(r.target, value, nil))
		r.results[at] = result
	}
	switch {
	case result == nil:
	case result.ErrorKind == nil:
		// The result was cached under a keyword such as not or if, where the validator records no cause.
		ctx.AddError(&kind.Reference{Keyword: "$ref", URL: r.target.Location})
	default:
		ctx.AddErr(result)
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
		// A panic is the only way to stop the validator.
		panic(errTooManyRepeats)
	}
}

// validate checks a value against one of the guarded schema's subschemas.
func (r *repeats) validate(sub *jsonschema.Schema, value any) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.results, r.counts = map[visit]*jsonschema.ValidationError{}, map[visit]int{}
	defer func() {
		r.results, r.counts = nil, nil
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

// dropRepeated keeps only the first occurrence of each cached fault, and reports whether nothing is left of err.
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
