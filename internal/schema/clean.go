package schema

import (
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
	dropped = prune(source, nil)
	cleaned = source.json()
	if _, err := load(cleaned); err != nil {
		return nil, dropped, err
	}
	return cleaned, dropped, nil
}

// prune cleans a schema, or a list of them, in place.
func prune(sub *node, path []string) (dropped []string) {
	for i, item := range sub.items {
		dropped = append(dropped, prune(item, append(path, strconv.Itoa(i)))...)
	}
	for _, key := range sub.keys {
		value := sub.fields[key]
		switch {
		case key == "type":
			spellNull(value)
		case !isKeyword(key, value):
			dropped = append(dropped, describeDropped(key, path))
			delete(sub.fields, key)
		case slices.Contains(holdSchemas, key):
			dropped = append(dropped, prune(value, append(path, key))...)
		case slices.Contains(holdNamedSchemas, key):
			for _, name := range value.keys {
				dropped = append(dropped, prune(value.fields[name], append(path, key, name))...)
			}
		}
	}
	sub.keys = slices.DeleteFunc(sub.keys, func(key string) bool { return sub.fields[key] == nil })
	return dropped
}

func isKeyword(key string, value *node) bool {
	if value.kind == typeNull {
		// In YAML, {description: Its name, title} leaves a key without a value that only looks like a keyword.
		return key == "const" || key == "default"
	}
	return slices.Contains(holdValues, key) || slices.Contains(holdSchemas, key) || slices.Contains(holdNamedSchemas, key)
}

// spellNull mends `type: [string, null]`, where YAML reads the name of the type as the value.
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
