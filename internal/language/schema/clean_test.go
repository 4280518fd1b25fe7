package schema_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentfleet/internal/language/schema"
)

func TestCleanDropsOnlyUnknownKeywords(t *testing.T) {
	for name, c := range map[string]struct {
		raw, want string
		dropped   []string
	}{
		"a comma in a YAML description": {
			`{"properties":{"request":{"type":"string","description":"The request","as written.":null}}}`,
			`{"properties":{"request":{"type":"string","description":"The request"}}}`,
			[]string{`"as written." at properties.request`},
		},
		"a stray word that is also a keyword": {
			`{"description":"Its name","title":null,"const":null}`, `{"description":"Its name","const":null}`, []string{`"title"`},
		},
		"inside lists and definitions": {
			`{"anyOf":[{"nullable":true}],"$defs":{"a":{"items":{"x-y":1}}}}`, `{"anyOf":[{}],"$defs":{"a":{"items":{}}}}`,
			[]string{`"nullable" at anyOf[0]`, `"x-y" at $defs.a.items`},
		},
		"field names and values are not keywords": {
			raw: `{"properties":{"z":{"default":{"odd":1}},"type":{"enum":[{"odd":"<b>"}]},"a":true}}`,
		},
		"YAML's null as a type": {`{"type":["string",null]}`, `{"type":["string","null"]}`, nil},
		"an older draft": {
			raw: `{"$schema":"http://json-schema.org/draft-07/schema#","items":[{"type":"string"}],"dependencies":{"a":["b"]}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.want == "" {
				c.want = c.raw
			}
			cleaned, dropped, err := schema.Clean(json.RawMessage(c.raw))
			if err != nil || string(cleaned) != c.want || !slices.Equal(dropped, c.dropped) {
				t.Errorf("got %s, %q, %v; want %s, %q", cleaned, dropped, err, c.want, c.dropped)
			}
		})
	}
}

func TestCleanNamesTheFault(t *testing.T) {
	for raw, want := range map[string]string{
		`{"properties":{"a":{"type":"text"}}}`:     `properties.a.type: got "text", but the value must be one of`,
		`{"properties":{"a":{"required":true}}}`:   "properties.a.required: got boolean, want array",
		`{"properties":{"a":"string"}}`:            "properties.a: got string",
		`{"pattern":"(?=a)"}`:                      "pattern",
		`{"$ref":"#/$defs/missing"}`:               "#/$defs/missing",
		`{"items":{"type":"string","enum":[1,2]}}`: "items: no answer can fit, as enum lists no string",
		`"string"`:                "a schema is a mapping",
		`{"minimum":1e999999999}`: "out of range",

		strings.Repeat(`{"items":`, 200) + "{}" + strings.Repeat("}", 200): "nests more than",
		`{"title":"` + strings.Repeat("x", schema.MaxBytes) + `"}`:         "the limit is",
	} {
		_, _, err := schema.Clean(json.RawMessage(raw))
		if err == nil || !strings.Contains(err.Error(), want) || strings.ContainsAny(err.Error(), "\n") || strings.Contains(err.Error(), "agentfleet:") {
			t.Errorf("%.60s: got %v, want one line with %q", raw, err, want)
		}
	}
}

func TestReferencesLoadNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the URL was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, target := range []string{server.URL, "file://" + filepath.ToSlash(file), "other.json"} {
		for _, keyword := range []string{"$ref", "$schema"} {
			_, _, err := schema.Clean(fmt.Appendf(nil, `{%q:%q}`, keyword, target))
			if err == nil || !strings.Contains(err.Error(), "never loaded") {
				t.Errorf("%s %s: got %v", keyword, target, err)
			}
		}
	}
}

const described = `{
	"$defs": {"level": {"enum": ["low", "high"]}, "a/b c": {"properties": {"name": {"type": "string"}}}},
	"allOf": [{"properties": {"ready": {"type": "boolean"}}}],
	"properties": {
		"risk": {"$ref": "#/$defs/level"},
		"owner": {"$ref": "#/$defs/a~1b%20c"},
		"either": {"anyOf": [{"properties": {"tag": {"const": 1}}}, {"properties": {"tag": {"const": "two"}, "more": {}}}]},
		"free": {"type": "object"},
		"counts": {"properties": {"all": {}}, "additionalProperties": {"$ref": "#/$defs/level"}},
		"list": {"type": "array", "items": {"properties": {"x": {}}}},
		"child": {"$ref": "#"}
	}}`

func TestFields(t *testing.T) {
	for path, want := range map[string]string{
		"":                  "[risk owner either free counts list child ready] false",
		"owner":             "[name] false",
		"child child owner": "[name] false",
		"either":            "[tag more] false",
		"free":              "[] true",
		"free anything":     "[] true",
		"counts":            "[all] true",
		"risk":              "[] false",
		"list":              "[] false",
		"missing":           "[] false",
	} {
		if got := fmt.Sprint(schema.Fields(json.RawMessage(described), strings.Fields(path)...)); got != want {
			t.Errorf("%q: got %s, want %s", path, got, want)
		}
	}
}

func TestEnum(t *testing.T) {
	for path, want := range map[string][]string{
		"risk":         {"low", "high"},
		"counts other": {"low", "high"},
		"ready":        {"true", "false"},
		"either tag":   {"1", "two"},
		"owner name":   nil,
		"free x":       nil,
		"missing":      nil,
	} {
		if got := schema.Enum(json.RawMessage(described), strings.Fields(path)...); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", path, got, want)
		}
	}
}
