package schema_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"agentfleet/internal/language/schema"
)

// expression is a recursive union. Checked branch by branch, 40 levels of it would take years.
func expression(union, self, beside string) json.RawMessage {
	branch := func(op string) string {
		return fmt.Sprintf(`{"type":"object","required":["op","of"],"properties":{"op":{"const":%q},"of":%s}}`, op, self)
	}
	return fmt.Appendf(nil, `{%s%q:[%s,%s,%s,{"type":"integer"}]}`, beside, union, branch("abs"), branch("neg"), branch("not"))
}

func nested(levels int, leaf string) string {
	return strings.Repeat(`{"op":"not","of":`, levels) + leaf + strings.Repeat("}", levels)
}

const toTop = `{"$ref":"#"}`

func TestDeepUnionsAreCheckedInOnePass(t *testing.T) {
	var checks sync.WaitGroup
	for _, raw := range []json.RawMessage{
		expression("anyOf", toTop, ""), expression("oneOf", toTop, ""),
		expression("oneOf", toTop, `"$schema":"http://json-schema.org/draft-07/schema#",`),
		expression("anyOf", `{"if":`+toTop+`,"else":`+toTop+`}`, ""),
	} {
		checks.Go(func() {
			if got, err := schema.Read(raw, nested(99, "7")); err != nil || string(got) != nested(99, "7") {
				t.Errorf("%s refuses a tree that fits: %v", raw, err)
			}
		})
		checks.Go(func() {
			if _, err := schema.Read(raw, nested(99, "true")); err == nil || len(err.Error()) > 4000 {
				t.Errorf("%s gives %v for a tree that does not fit", raw, err)
			}
		})
	}
	checks.Wait()
}

func TestAFaultUnderAUnionIsNamedOnce(t *testing.T) {
	_, err := schema.Read(expression("anyOf", toTop, ""), nested(2, "true"))
	if err == nil || strings.Count(err.Error(), "of.of: got boolean, want integer") != 1 {
		t.Errorf("got %v", err)
	}
}

func TestReferencesThatDoubleAreFollowedOnce(t *testing.T) {
	for _, level := range []string{`{"anyOf":[%[1]s,%[1]s]}`, `{"allOf":[%[1]s,%[1]s]}`} {
		raw := json.RawMessage(doubling(level, 60))
		if err := schema.Check(raw, json.RawMessage(`"text"`)); err != nil {
			t.Errorf("%s: %v", level, err)
		}
		if faults := schema.CheckDraft(raw, json.RawMessage("7"), nil); len(faults) != 1 || faults[0].Message != "got number, want string" {
			t.Errorf("%s: got %+v", level, faults)
		}
	}
}

func TestAResultIsReusedOnlyForTheSameValue(t *testing.T) {
	raw := json.RawMessage(`{"$defs":{"short":{"maxLength":2}},"$ref":"#/$defs/short",
		"propertyNames":{"$ref":"#/$defs/short"},"additionalProperties":{"$ref":"#/$defs/short"}}`)
	for value, fits := range map[string]bool{`{"a":"x","b":"y"}`: true, `{"a":"x","long":"y"}`: false, `{"a":"x","b":"long"}`: false} {
		if err := schema.Check(raw, json.RawMessage(value)); (err == nil) != fits {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

func TestRepeatsThatCannotBeReusedHaveALimit(t *testing.T) {
	const dynamic = `{"$dynamicRef":"#node"}`
	for _, raw := range []json.RawMessage{
		expression("oneOf", toTop, `"unevaluatedProperties":false,`),
		expression("anyOf", dynamic, `"$dynamicAnchor":"node",`),
		fmt.Appendf(nil, `{"$ref":"any","$defs":{"any":{"$id":"any","$dynamicRef":"#node","$defs":{"node":{"$dynamicAnchor":"node"}}},"node":%s}}`,
			expression("anyOf", dynamic, `"$dynamicAnchor":"node",`)),
	} {
		if _, err := schema.Read(raw, nested(5, "7")); err != nil {
			t.Errorf("%s refuses a shallow tree: %v", raw, err)
		}
		if _, err := schema.Read(raw, nested(40, "7")); err == nil || !strings.Contains(err.Error(), "limit of 256 times") {
			t.Errorf("%s gives %v for a deep tree", raw, err)
		}
	}
}

func TestALongListIsNoRepeat(t *testing.T) {
	raw := json.RawMessage(`{"$defs":{"row":{"propertyNames":{"maxLength":2},"properties":{"a":{"type":"string"}}}},
		"items":{"$ref":"#/$defs/row","unevaluatedProperties":false}}`)
	if err := schema.Check(raw, json.RawMessage("["+strings.Repeat(`{"a":"x"},`, 300)+"{}]")); err != nil {
		t.Error(err)
	}
}
