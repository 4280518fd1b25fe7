package schema_test

import (
	"encoding/json"
	"testing"

	"agentfleet/internal/language/schema"
)

func TestPlaceholderFits(t *testing.T) {
	for _, raw := range []string{
		verdict, tagged, words, described, `{}`,
		`{"type":"string","minLength":60}`,
		`{"type":"string","maxLength":3}`,
		`{"type":"string","pattern":"^[A-Z]{2,5}-\\d+(\\.x)?$","minLength":9}`,
		`{"type":"string","pattern":"^(?i)(low|high)\\s[^a-z]$"}`,
		`{"type":"string","format":"date-time"}`,
		`{"type":"string","format":"uuid"}`,
		`{"type":"integer","exclusiveMinimum":2.5,"multipleOf":7}`,
		`{"type":"integer","exclusiveMaximum":-3}`,
		`{"type":"number","exclusiveMinimum":0,"exclusiveMaximum":0.01}`,
		`{"type":"number","minimum":0.5,"maximum":0.5}`,
		`{"type":"array","maxItems":0}`,
		`{"items":{"type":"string"},"minItems":12,"uniqueItems":true}`,
		`{"items":{"enum":["a","b","c"]},"minItems":3,"uniqueItems":true}`,
		`{"prefixItems":[{"const":1},{"type":"boolean"}],"items":false}`,
		`{"type":"array","contains":{"const":"x"}}`,
		`{"type":"object","minProperties":2,"additionalProperties":{"type":"integer"}}`,
		`{"type":"object","required":["a"],"additionalProperties":{"type":"integer"}}`,
		`{"properties":{"a":{},"b":{}},"oneOf":[{"required":["a"]},{"required":["b"]}]}`,
		`{"enum":["a","b"],"not":{"const":"a"}}`,
		`{"type":"string","allOf":[{"pattern":"^a"},{"pattern":"z$"}],"examples":["abcz"]}`,
		`{"required":["next"],"properties":{"next":{"anyOf":[{"$ref":"#"},{"type":"null"}]}}}`,
		`{"required":["kids"],"properties":{"kids":{"items":{"$ref":"#"}}}}`,
	} {
		value := schema.Placeholder(json.RawMessage(raw))
		if read, err := schema.Read(json.RawMessage(raw), string(value)); err != nil || string(read) != string(value) {
			t.Errorf("%s: made %s: %v", raw, value, err)
		}
	}
}

func TestPlaceholderIsMarkedAndFull(t *testing.T) {
	got := schema.Placeholder(json.RawMessage(`{"properties":{"why":{"type":"string"},"all":{"items":{"enum":["a","b"]}}}}`))
	if want := `{"why":"[dry run placeholder]","all":["a"]}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPlaceholderEndsOnImpossibleSchemas(t *testing.T) {
	for _, raw := range []string{
		`{"required":["a","b"],"properties":{"a":{"$ref":"#"},"b":{"$ref":"#"}},"type":"object"}`,
		`{"type":"array","minItems":2000000000}`,
		`{"type":"string","minLength":2000000000,"pattern":"^a+$"}`,
		`{"type":"number","minimum":2,"maximum":1}`,
		`{"$ref":"#"}`,
		`{"type":"string","maxLength":18446744073709551615}`,
	} {
		if value := schema.Placeholder(json.RawMessage(raw)); !json.Valid(value) {
			t.Errorf("%s: made %.100s", raw, value)
		}
	}
}
