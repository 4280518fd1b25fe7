package model

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// schemaNode is a JSON Schema that somebody else wrote, so any keyword may hold anything.
type schemaNode = map[string]any

var plainParameterName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

// ToolParameters rewrites a tool's schema so that a kind of provider takes it, since one schema that it
// refuses fails the whole call. Rules that cannot stay move into the description. Arguments are checked
// against the original.
func ToolParameters(raw json.RawMessage, kind protocol.ProviderKind) json.RawMessage {
	decoded, _ := protocol.DecodeJSON(raw) // Anything but an object counts as an empty schema.
	root, _ := decoded.(schemaNode)
	if root == nil {
		root = schemaNode{}
	}
	for keyword, value := range referent(root, root) {
		if _, own := root[keyword]; !own {
			root[keyword] = value
		}
	}
	properties, described := schemaNode{}, schemaNode{}
	// No provider accepts these keywords at the top level.
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "not", "enum", "const"} {
		branches, _ := root[keyword].([]any)
		for _, branch := range branches {
			maps.Copy(properties, child(referent(root, branch), "properties"))
		}
		if rule, given := root[keyword]; given {
			described[keyword] = rule
			delete(root, keyword)
		}
	}
	maps.Copy(properties, child(root, "properties"))
	root["type"], root["properties"] = "object", properties
	delete(root, "$ref")
	if kind.Spec().Dialect.PlainParameterNames {
		describeOddNames(root, described)
	}
	if len(described) > 0 {
		description, _ := root["description"].(string)
		rules, _ := json.Marshal(described) // The rules were decoded from JSON.
		root["description"] = strings.TrimSpace(description + "\nThe arguments must also fit: " + string(rules))
	}
	modernize(root)
	parameters, _ := protocol.PlainJSON(root) // What was decoded always encodes.
	return parameters
}

func child(node schemaNode, keyword string) schemaNode {
	inner, _ := node[keyword].(schemaNode)
	return inner
}

// referent follows a reference to one of the root's definitions. Any other schema is returned as it is.
func referent(root schemaNode, schema any) schemaNode {
	node, _ := schema.(schemaNode)
	reference, _ := node["$ref"].(string)
	for _, section := range []string{"$defs", "definitions"} {
		if name, found := strings.CutPrefix(reference, "#/"+section+"/"); found {
			return child(child(root, section), name)
		}
	}
	return node
}

func describeOddNames(root, described schemaNode) {
	properties, odd := child(root, "properties"), schemaNode{}
	for name, property := range properties {
		if !plainParameterName.MatchString(name) {
			odd[name] = property
			delete(properties, name)
		}
	}
	if len(odd) == 0 {
		return
	}
	described["properties"] = odd
	if required, given := root["required"]; given {
		described["required"] = required
	}
	delete(root, "required")
	delete(root, "additionalProperties")
}

// modernize turns older drafts into 2020-12, which Anthropic insists on, and spells out the items and
// properties that OpenAI wants.
func modernize(schema any) {
	node, isNode := schema.(schemaNode)
	if !isNode {
		return
	}
	maps.DeleteFunc(node, func(keyword string, value any) bool {
		_, isFlag := value.(bool)
		return keyword == "$schema" || value == nil && keyword != "const" && keyword != "default" ||
			isFlag && (keyword == "required" || keyword == "exclusiveMinimum" || keyword == "exclusiveMaximum")
	})
	if tuple, isTuple := node["items"].([]any); isTuple {
		if node["items"] = (schemaNode{}); len(tuple) > 0 {
			node["prefixItems"] = tuple
		}
	}
	types, _ := node["type"].([]any)
	if (node["type"] == "array" || slices.Contains(types, "array")) && node["items"] == nil {
		node["items"] = schemaNode{}
	}
	for keyword, value := range node {
		switch keyword {
		case "items", "additionalProperties", "not", "if", "then", "else", "contains":
			modernize(value)
		case "allOf", "anyOf", "oneOf", "prefixItems":
			branches, _ := value.([]any)
			for _, branch := range branches {
				modernize(branch)
			}
		case "properties", "patternProperties", "$defs", "definitions":
			for _, inner := range child(node, keyword) {
				modernize(inner)
			}
		}
	}
}
