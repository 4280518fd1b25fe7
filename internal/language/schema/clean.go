package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The keywords of drafts 4 to 2020-12, by what they hold.
var (
	holdSchemas = strings.Fields(`allOf anyOf oneOf not if then else items prefixItems additionalItems contains
		unevaluatedItems additionalProperties unevaluatedProperties propertyNames contentSchema`)
	holdNamedSchemas = strings.Fields(`properties patternProperties dependentSchemas dependencies $defs definitions`)
	holdValues       = strings.Fields(`$schema $id $ref $anchor $dynamicRef $dynamicAnchor $recursiveRef
		$recursiveAnchor $vocabulary $comment type enum const multipleOf minimum maximum exclusiveMinimum
		exclusiveMaximum minLength maxLength pattern format minItems maxItems uniqueItems minContains maxContains
		minProperties maxProperties required dependentRequired contentEncoding contentMediaType title description
		default examples deprecated readOnly writeOnly`)
)

// Clean drops a schema's unknown keywords and checks that the rest compiles. Each entry of dropped
// names a keyword and its place, like `"as written." at properties.request`. Keys keep their order.
func Clean(raw json.RawMessage) (cleaned json.RawMessage, dropped []string, err error) {
	source, err := parseSchema(raw)
	if err != nil {
		return nil, nil, err
	}
	if source.kind != typeObject {
		return nil, nil, errors.New("a schema is a mapping, such as {type: object, properties: {NAME: {type: string}}}")
	}
	var c cleaner
	c.prune(source, nil)
	cleaned = source.json()
	if _, err := load(cleaned); err != nil || c.fault != nil {
		return nil, c.dropped, cmp.Or(err, c.fault)
	}
	return cleaned, c.dropped, nil
}

type cleaner struct {
	dropped []string
	fault   error
}

// prune cleans a schema, or a list of them, in place.
func (c *cleaner) prune(sub *node, path []string) {
	for i, item := range sub.items {
		c.prune(item, append(path, strconv.Itoa(i)))
	}
	for _, key := range sub.keys {
		value := sub.fields[key]
		switch {
		case key == "type":
			spellNull(value)
		case !isKeyword(key, value):
			c.dropped = append(c.dropped, describeDropped(key, path))
			delete(sub.fields, key)
		case slices.Contains(holdSchemas, key):
			c.prune(value, append(path, key))
		case slices.Contains(holdNamedSchemas, key):
			for _, name := range value.keys {
				c.prune(value.fields[name], append(path, key, name))
			}
		}
	}
	sub.keys = slices.DeleteFunc(sub.keys, func(key string) bool { return sub.fields[key] == nil })
	c.fault = cmp.Or(c.fault, checkEnum(sub, path))
}

// checkEnum rejects {type: string, enum: [1, 2]}, under which every answer would be paid for and refused.
func checkEnum(sub *node, path []string) error {
	values, kind := sub.fields["enum"], sub.fields["type"]
	if values == nil {
		return nil
	}
	var wanted shape
	if kind != nil {
		wanted.kind = kind.text
	}
	if slices.ContainsFunc(values.items, wanted.describes) {
		return nil
	}
	return fmt.Errorf("%sno answer can fit, as enum lists no %s; put text values in quotes, or change the type",
		place(path), cmp.Or(wanted.kind, "value"))
}

func isKeyword(key string, value *node) bool {
	if value.kind == typeNull {
		// In YAML, {description: Its name, title} leaves a key without a value that only looks like a keyword.
		return key == "const" || key == "default"
	}
	return slices.Contains(holdValues, key) || slices.Contains(holdSchemas, key) || slices.Contains(holdNamedSchemas, key)
}

// spellNull repairs `type: [string, null]`, in which YAML reads the type name null as the null value.
func spellNull(types *node) {
	for _, name := range append([]*node{types}, types.items...) {
		if name.kind == typeNull {
			name.kind = typeString
		}
	}
}

func describeDropped(key string, path []string) string {
	if len(path) == 0 {
		return strconv.Quote(key)
	}
	return fmt.Sprintf("%q at %s", key, strings.TrimSuffix(place(path), ": "))
}
