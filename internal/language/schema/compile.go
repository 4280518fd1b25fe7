// Package schema handles a step's output_schema: it checks the schema at load time, reduces it to what a provider
// accepts, validates a model's reply against the full schema, and generates a value that fits. A schema never causes a
// file or a URL to be read.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// MaxBytes bounds one schema, as JSON.
	MaxBytes = 256 << 10

	baseURL     = "agentfleet:///"
	documentURL = baseURL + "schema"
)

// document is a compiled schema. It is safe for concurrent use.
type document struct {
	source *node
	root   *jsonschema.Schema
	// repeats is nil for a schema without references.
	repeats     *repeats
	reduced     func() reductions
	placeholder func() json.RawMessage
}

// documents caches compiled schemas, because a batch checks thousands of replies against a few of them.
var documents, _ = lru.New[string, *document](256) // Only a size below one is an error.

func load(raw json.RawMessage) (*document, error) {
	if doc, cached := documents.Get(string(raw)); cached {
		return doc, nil
	}
	doc, err := compile(raw)
	if err == nil {
		documents.Add(string(raw), doc)
	}
	return doc, err
}

func parseSchema(raw json.RawMessage) (*node, error) {
	if len(raw) > MaxBytes {
		return nil, fmt.Errorf("the schema has %d bytes, and the limit is %d", len(raw), MaxBytes)
	}
	source, err := parse(raw)
	if err != nil {
		return nil, fmt.Errorf("the schema cannot be read: %w", err)
	}
	return source, nil
}

func compile(raw json.RawMessage) (*document, error) {
	source, err := parseSchema(raw)
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.AssertFormat()
	compiler.UseLoader(nil) // The default loader reads files.
	if err := compiler.AddResource(documentURL, source.plain()); err != nil {
		return nil, explainCompile(err)
	}
	root, err := compiler.Compile(documentURL)
	if err != nil {
		return nil, explainCompile(err)
	}
	doc := &document{source: source, root: root, repeats: guardRepeats(compiler, root)}
	doc.reduced = sync.OnceValue(doc.reduceAll)
	doc.placeholder = sync.OnceValue(doc.makePlaceholder)
	return doc, nil
}

func explainCompile(err error) error {
	if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return fmt.Errorf("the schema refers to %q, but files and URLs are never loaded; "+
			"put the definition under $defs and refer to it as #/$defs/NAME", strings.TrimPrefix(outside.URL, baseURL))
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return fmt.Errorf("not a valid JSON Schema: %s", explain(invalid.Err))
	}
	return fmt.Errorf("not a valid JSON Schema: %s", strings.ReplaceAll(err.Error(), documentURL, ""))
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// written returns a compiled subschema as its author wrote it. A subschema of a built-in metaschema is returned empty.
func (d *document) written(sub *jsonschema.Schema) *node {
	pointer, ok := strings.CutPrefix(sub.Location, documentURL+"#")
	if !ok {
		return newObject()
	}
	at := d.source
	for _, token := range strings.Split(pointer, "/")[1:] {
		// The compiler built the location from this document, so each step exists.
		token, _ = url.PathUnescape(token)
		if at.kind == typeArray {
			index, _ := strconv.Atoi(token)
			at = at.items[index]
		} else {
			at = at.fields[pointerEscapes.Replace(token)]
		}
	}
	return at
}

func (d *document) validate(sub *jsonschema.Schema, value *node) error {
	if d.repeats != nil {
		return d.repeats.validate(sub, value.plain())
	}
	return sub.Validate(value.plain())
}

func (d *document) accepts(all subschemas, value *node) bool {
	return !slices.ContainsFunc(all, func(sub *jsonschema.Schema) bool { return d.validate(sub, value) != nil })
}
