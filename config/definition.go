package config

import (
	"encoding/json"
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"agentfleet/config/yamltree"
	"agentfleet/protocol"
)

// Origin is the namespace that a definition was found in.
type Origin struct {
	Layer protocol.Layer
	// Space is what follows the @ of a qualified name: a plugin's name, or else the layer's.
	Space string
}

func originOf(layer protocol.Layer) Origin { return Origin{Layer: layer, Space: string(layer)} }

// Definition is what agents and pipelines have in common. If it has Problems, the other fields hold what could be read.
type Definition struct {
	Origin
	File        string
	Name        string
	Description string
	Problems    Problems
	// Notices are about things that load, but may not be what their author meant.
	Notices Problems
	// source is the file's YAML, for its digest.
	source value
}

// Qualified is the name that resolves to this definition even if another definition shadows it.
func (d *Definition) Qualified() string { return "@" + d.Space + "/" + d.Name }

func (d *Definition) definition() *Definition { return d }

var (
	nameCharacters = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.-]*$`)
	nameLine       = regexp.MustCompile(`^name: +["']?([^\s"']+)`)
)

// isName checks the length outside the pattern, since a counted repeat of a Unicode class is slow to compile.
func isName(text string) bool {
	return utf8.RuneCountInString(text) <= 100 && nameCharacters.MatchString(text)
}

func newDefinition(file string, origin Origin, root record) Definition {
	stem, _ := yamlStem(path.Base(file))
	// A name is one word, so that it can be typed in a chat, in Slack and in a shell.
	stem = strings.Join(strings.Fields(stem), "-")
	d := Definition{Origin: origin, File: root.file, Name: stem, Description: root.get("description").word().Value, source: root.value}
	name := root.get("name").word()
	if name.Given() {
		d.Name = name.Value
	}
	// A file that does not parse keeps its name. Otherwise a definition that it shadows would silently run instead.
	if !root.given() {
		for _, line := range root.lines {
			if match := nameLine.FindStringSubmatch(line); match != nil {
				d.Name = match[1]
			}
		}
	}
	if !isName(d.Name) {
		root.problems.Add(root.at(name.Line),
			"%q cannot be a name; set name: to at most 100 letters, digits, hyphens, underscores and dots", d.Name)
		d.Name = stem
	}
	return d
}

// Schema is an output_schema as its author wrote it. JSON is nil when there is none.
type Schema struct {
	Position
	JSON json.RawMessage
}

func (v value) schema() Schema {
	if !v.is(yamltree.Mapping, "a JSON Schema, such as {type: object, properties: {verdict: {type: string}}}") {
		return Schema{}
	}
	return Schema{Position: v.position(), JSON: v.node.JSON()}
}
