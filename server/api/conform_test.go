package api_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"agentfleet/server/api"
)

// object is a decoded JSON object.
type object = map[string]any

// contract is openapi.json, with its objects closed so that an unlisted field fails too.
type contract struct {
	routes *http.ServeMux

	mu       sync.Mutex
	compiler *jsonschema.Compiler
}

const documentURL = "file:///openapi.json"

var loadContract = sync.OnceValues(func() (*contract, error) {
	file, err := os.Open("openapi.json")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	document, err := jsonschema.UnmarshalJSON(file)
	if err != nil {
		return nil, err
	}
	for _, schema := range document.(object)["components"].(object)["schemas"].(object) {
		if schema := schema.(object); schema["properties"] != nil {
			schema["additionalProperties"] = false
		}
	}
	c := &contract{routes: http.NewServeMux(), compiler: jsonschema.NewCompiler()}
	for route := range api.Routes() {
		c.routes.Handle(route, http.NotFoundHandler())
	}
	c.compiler.AssertFormat()
	return c, c.compiler.AddResource(documentURL, document)
})

// validate checks JSON against the schema that the keys lead to.
func (c *contract) validate(text string, keys ...string) error {
	escaped := make([]string, len(keys))
	for i, key := range keys {
		escaped[i] = strings.NewReplacer("/", "~1", "{", "%7B", "}", "%7D").Replace(key)
	}
	c.mu.Lock()
	schema, err := c.compiler.Compile(documentURL + "#/" + strings.Join(escaped, "/"))
	c.mu.Unlock()
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

// conforms checks a reply against the document. Every request of this package's tests passes through it.
func (c *contract) conforms(route string, r response) error {
	media := r.header.Get("Content-Type")
	if r.status >= http.StatusBadRequest {
		return c.validate(r.body, "components", "responses", "Refusal", "content", media, "schema")
	}
	method, path := api.Split(route)
	keys := []string{"paths", path, method, "responses", fmt.Sprint(r.status), "content", media}
	if media == "application/gzip" {
		return c.validate(`""`, append(keys, "schema")...)
	}
	if media != "text/event-stream" {
		return c.validate(r.body, append(keys, "schema")...)
	}
	for event := range strings.SplitSeq(r.body, "\n\n") {
		if _, rest, named := strings.Cut(event, "event: "); named {
			name, data, _ := strings.Cut(rest, "\ndata: ")
			if err := c.validate(data, append(keys, "x-events", name)...); err != nil {
				return err
			}
		}
	}
	return nil
}
