package schema_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"agentfleet/internal/language/schema"
	"agentfleet/protocol"
)

var kinds = []protocol.ProviderKind{protocol.KindAnthropic, protocol.KindOpenAI, protocol.KindCompatible}

func TestReduceSpeaksEachDialect(t *testing.T) {
	const raw = `{"$defs":{"n":{"type":"integer","minimum":1,"description":"How many"}},"required":["why"],
		"properties":{"why":{"type":"string","pattern":"^a"},"count":{"$ref":"#/$defs/n"}}}`
	const strictCount = `"count":{"anyOf":[{"type":"integer","minimum":1,"description":"How many"},{"type":"null"}]}},"required":["why","count"]`
	for kind, want := range map[protocol.ProviderKind]string{
		protocol.KindAnthropic:  `"pattern":"^a"},"count":{"type":"integer","description":"How many\n{\"minimum\":1}"}},"required":["why"]`,
		protocol.KindOpenAI:     `"pattern":"^a"},` + strictCount,
		protocol.KindCompatible: `"description":"{\"pattern\":\"^a\"}"},` + strictCount,
	} {
		want = `{"type":"object","properties":{"why":{"type":"string",` + want + `,"additionalProperties":false}`
		if got := schema.Reduce(json.RawMessage(raw), kind); string(got) != want {
			t.Errorf("%s:\n got %s\nwant %s", kind, got, want)
		}
	}
}

// Whatever a provider lets the model write must be able to pass the whole schema.
func TestAnAnswerToTheReducedSchemaIsRead(t *testing.T) {
	for _, raw := range []string{
		words, tagged, lenient,
		`{"enum":["yes",1,null]}`,
		`{"allOf":[{"properties":{"a":{"type":"number"}},"required":["a"]},{"properties":{"a":{"type":"integer"},"never":false}}]}`,
		`{"properties":{"a":{"type":"string"},"b":{"type":"string"}},"anyOf":[{"required":["a"]},{"required":["b"]}]}`,
		`{"properties":{"bug":{"const":true}},"if":{"required":["bug"]},"then":{"properties":{"steps":{"type":"string"}},"required":["steps"]}}`,
	} {
		for _, kind := range kinds {
			reduced := schema.Reduce(json.RawMessage(raw), kind)
			if _, err := schema.Read(json.RawMessage(raw), string(schema.Placeholder(reduced))); reduced == nil || err != nil {
				t.Errorf("%s for %s became %s: %v", raw, kind, reduced, err)
			}
		}
	}
}

func TestReduceDeclinesWhatTheSubsetWouldNarrow(t *testing.T) {
	for _, raw := range []string{
		`{}`,
		`{"type":"object"}`,
		`{"type":"array"}`,
		`{"properties":{"anything":{}}}`,
		`{"properties":{"a":{"type":"string"}},"required":["undescribed"]}`,
		`{"properties":{"a":{"type":"string"}},"additionalProperties":{"type":"integer"}}`,
		`{"prefixItems":[{"type":"string"}],"items":{"type":"integer"}}`,
		`{"properties":{"children":{"items":{"$ref":"#"}}}}`,
		`{"$ref":"https://json-schema.org/draft/2020-12/schema"}`,
		doubling(`{"properties":{"a":%[1]s,"b":%[1]s,"c":%[1]s,"d":%[1]s}}`, 9),
		doubling(`{"anyOf":[%[1]s,%[1]s]}`, 40),
	} {
		for _, kind := range kinds {
			if got := schema.Reduce(json.RawMessage(raw), kind); got != nil {
				t.Errorf("%.80s for %s became %.200s", raw, kind, got)
			}
		}
	}
}

// doubling is a short schema that is vast when its references are written out.
func doubling(level string, levels int) string {
	defs := []string{`"d0":{"type":"string"}`}
	for i := range levels {
		defs = append(defs, fmt.Sprintf(`"d%d":`, i+1)+fmt.Sprintf(level, fmt.Sprintf(`{"$ref":"#/$defs/d%d"}`, i)))
	}
	return fmt.Sprintf(`{"$ref":"#/$defs/d%d","$defs":{%s}}`, levels, strings.Join(defs, ","))
}

func TestReduceKeepsToAnthropicsLimitOnOptionalFields(t *testing.T) {
	var fields []string
	for i := range 25 {
		fields = append(fields, fmt.Sprintf(`"f%d":{"type":"string"}`, i))
	}
	raw := json.RawMessage(`{"properties":{` + strings.Join(fields, ",") + `}}`)
	if schema.Reduce(raw, protocol.KindAnthropic) != nil || schema.Reduce(raw, protocol.KindOpenAI) == nil {
		t.Error("25 optional fields are too many for Anthropic only")
	}
}

func TestGrammarsGetOnlyShortRepetitions(t *testing.T) {
	raw := json.RawMessage(`{"items":{"type":"string","minLength":2,"maxLength":5000,"format":"date"},"maxItems":500}`)
	want := `{"type":"array","items":{"type":"string","minLength":2,"format":"date","description":"{\"maxLength\":5000}"},` +
		`"description":"{\"maxItems\":500}"}`
	if got := schema.Reduce(raw, protocol.KindCompatible); !strings.Contains(string(got), want) {
		t.Errorf("got %s, want %s inside", got, want)
	}
}

func FuzzSchema(f *testing.F) {
	for _, seed := range []string{verdict, tagged, described, `{"type":"string","pattern":"^a+[b-c]{2}$","minLength":4}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		cleaned, _, err := schema.Clean(raw)
		if err != nil {
			return
		}
		if again, dropped, err := schema.Clean(cleaned); string(again) != string(cleaned) || dropped != nil {
			t.Errorf("%s cleaned again is %s, less %q: %v", cleaned, again, dropped, err)
		}
		if value := schema.Placeholder(cleaned); !json.Valid(value) {
			t.Errorf("the placeholder is %s", value)
		}
		for _, kind := range kinds {
			if reduced := schema.Reduce(cleaned, kind); reduced != nil {
				if _, dropped, err := schema.Clean(reduced); err != nil || dropped != nil {
					t.Errorf("%s for %s became %s, with %q: %v", cleaned, kind, reduced, dropped, err)
				}
			}
		}
	})
}
