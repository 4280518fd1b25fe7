package api

import (
	"encoding/json"
	"flag"
	"net/http"
	"os"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"agentfleet/protocol"
)

var update = flag.Bool("update", false, "rewrite openapi.json")

func TestTheDocumentMatchesTheDeclarations(t *testing.T) {
	want, err := json.MarshalIndent(describe(t), "", "  ")
	check(t, err)
	if want = append(want, '\n'); *update && !t.Failed() {
		check(t, os.WriteFile("openapi.json", want, 0o644))
	}
	kept, err := os.ReadFile("openapi.json")
	check(t, err)
	if strings.ReplaceAll(string(kept), "\r\n", "\n") != string(want) {
		t.Error("openapi.json is behind the declarations or protocol's types. Run: go generate ./server/api")
	}
}

func describeParameter(in, name, description string, schema object) object {
	return object{"in": in, "name": name, "description": description, "schema": schema}
}

func header(description string) object {
	return object{"description": description, "schema": object{"type": "string"}}
}

func asJSON(schema object) object { return object{"application/json": object{"schema": schema}} }

func describe(t *testing.T) object {
	s, paths := newSchemas(t), map[string]object{}
	// Requests go first, so that a type that is also in a reply is described as a request needs it.
	s.inRequest = true
	for _, rt := range routes {
		if rt.body != of[none]() {
			s.of(rt.body)
		}
	}
	s.inRequest = false
	parameters := object{
		"key": describeParameter("header", keyHeader,
			"For seven days, the same request with this key answers with the work that the first started. Another request with it is a conflict.",
			object{"type": "string", "minLength": 1, "maxLength": protocol.MaxIdempotencyKeyBytes}),
		"cursor": describeParameter("header", "Last-Event-ID", "The id of the last transition seen, on any dispatcher.", object{"type": "integer", "minimum": 0}),
	}
	for _, rt := range routes {
		method, path := Split(rt.pattern)
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][method] = rt.describe(s, path)
		for _, p := range rt.allQuery() {
			var schema object
			check(t, json.Unmarshal([]byte(p.schema), &schema))
			described := describeParameter("query", p.name, p.description, schema)
			if other, taken := parameters[p.name]; taken && !reflect.DeepEqual(other, described) {
				t.Errorf("%s: another parameter is already named %q", rt.pattern, p.name)
			}
			parameters[p.name] = described
		}
	}
	return object{
		"openapi": "3.1.0",
		"info": object{
			"title": "agentfleet", "version": "1",
			"description": "Runs LLM agents and pipelines over tickets, under a hard cap on cost. Replies may gain fields.",
		},
		"servers":  []object{{"url": "http://127.0.0.1:7420"}},
		"security": []object{{"token": []string{}}},
		"paths":    paths,
		"components": object{
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
			"responses": object{"Refusal": object{
				"description": "400 invalid, 401 unauthorized, 403 forbidden, 404 not_found, 409 conflict, 413 too_large, 500 internal or 503 unavailable.",
				"content":     asJSON(s.of(of[protocol.Refusal]())),
			}},
			"parameters": parameters,
			"schemas":    s.named,
		},
	}
}

// paged reports whether a route is a list. A GET of an array always is.
func (rt route) paged() bool {
	return strings.HasPrefix(rt.pattern, "GET ") && rt.reply.Kind() == reflect.Slice
}

func (rt route) allQuery() []parameter {
	if rt.paged() {
		return append(rt.query, offsetParameter, limitParameter)
	}
	return rt.query
}

// eventData gives the data of each kind of server-sent event.
var eventData = map[string]reflect.Type{
	eventTransition: of[protocol.Event](), eventProgress: of[protocol.Progress](), eventEnd: of[protocol.Progress](),
}

var wildcard = regexp.MustCompile(`\{(\w+)\}`)

func (rt route) describe(s *schemas, path string) object {
	parameters, headers := []object{}, object{}
	for _, match := range wildcard.FindAllStringSubmatch(path, -1) {
		parameters = append(parameters, object{"in": "path", "name": match[1], "required": true, "schema": object{"type": "string"}})
	}
	for _, p := range rt.allQuery() {
		parameters = append(parameters, component("parameters", p.name))
	}
	success := object{"description": http.StatusText(rt.status())}
	switch rt.reply {
	default:
		success["content"] = asJSON(s.of(rt.reply))
	case of[backupFile]():
		success["content"] = object{backupMedia: object{"schema": object{"type": "string", "contentMediaType": backupMedia}}}
	case of[eventStream]():
		events := object{}
		for name, data := range eventData {
			events[name] = s.of(data)
		}
		parameters = append(parameters, component("parameters", "cursor"))
		success["description"] = "Server-sent events. x-events has the schema of each kind's data; the stream closes after end."
		success["content"] = object{"text/event-stream": object{"schema": object{"type": "string"}, "x-events": events}}
	}
	if rt.paged() {
		headers["Link"] = header(`The next page, as rel="next", if there may be one.`)
	}
	if rt.idempotent {
		parameters = append(parameters, component("parameters", "key"))
		headers[replayedHeader] = header("true if an earlier request with the key started the work.")
	}
	if rt.idempotent || rt.creates {
		headers["Location"] = header("The path of what was started.")
	}
	if len(headers) > 0 {
		success["headers"] = headers
	}
	described := object{
		"operationId": rt.id, "summary": rt.summary, "parameters": parameters,
		"security":  []object{{"token": []protocol.Role{rt.leastRole()}}},
		"responses": object{strconv.Itoa(rt.status()): success, "default": component("responses", "Refusal")},
	}
	if rt.body != of[none]() {
		_, hasRequiredFields := s.named[nameOf(rt.body)].(object)["required"]
		described["requestBody"] = object{"required": rt.creates || hasRequiredFields, "content": asJSON(s.of(rt.body))}
	}
	return described
}
