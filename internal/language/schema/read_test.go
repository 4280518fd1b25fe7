package schema_test

import (
	"encoding/json"
	"strings"
	"testing"

	"agentfleet/internal/language/schema"
)

const (
	verdict = `{"type":"object","required":["kind"],"properties":{
		"kind":{"enum":["defect","feature"]},"note":{"type":"string","maxLength":40},
		"owner":{"type":["string","null"]},"due":{"type":"string","format":"date"},
		"risks":{"type":"array","items":{"properties":{"level":{"enum":["low"]},"size":{"type":"integer","minimum":1}}}}}}`
	// lenient takes almost any object, so a wrongly chosen one would pass.
	lenient = `{"type":"object","properties":{"kind":{"enum":["defect","feature"]}}}`
	words   = `{"type":"array","items":{"type":"string"}}`
	tagged  = `{"oneOf":[
		{"properties":{"tag":{"const":"a"},"x":{"type":["integer","null"]}},"required":["tag"]},
		{"properties":{"tag":{"const":"b"},"x":{"type":"integer"}},"required":["tag"]}]}`
	defect = `{"kind":"defect"}`
)

func TestReadFindsTheAnswer(t *testing.T) {
	const ticks = "{\"kind\":\"defect\",\"note\":\"run ```go\\n}``` \\\"a\\\" <b>\"}"
	for name, c := range map[string]struct{ schema, reply, want string }{
		"bare":                     {verdict, " {\n \"kind\": \"defect\" }\n", defect},
		"with a BOM and CRLF":      {verdict, "\ufeff```json\r\n" + defect + "\r\n```\r\n", defect},
		"fenced":                   {verdict, "Here it is:\n```json\n" + defect + "\n```\nAnything else?", defect},
		"fenced on one line":       {verdict, "```json " + defect + "```", defect},
		"in a fence left open":     {verdict, "```\n" + defect, defect},
		"between sentences":        {verdict, `I'd say "it is" ` + defect + `, on the whole.`, defect},
		"backticks in a string":    {verdict, "```json\n" + ticks + "\n```", ticks},
		"the same, in a sentence":  {verdict, "So: " + ticks + " Done.", ticks},
		"after brackets in prose":  {verdict, `See [1], {name}, ${HOME}, [0, 1), a 5" disk and { so: ` + defect, defect},
		"inside brackets of prose": {verdict, "[Answer: " + defect + "]", defect},
		"after a block of code":    {verdict, "```go\nfunc f() { s := \"{\"\n```\n" + defect, defect},
		"before a block of code":   {verdict, "It is " + defect + ".\n```c\nf()\n{\n  again: g();\n}\n```", defect},
		"a correction wins":        {verdict, "{\"kind\":\"feature\"}\nNo, rather:\n" + defect, defect},
		"a quoted object does not": {lenient, defect + "\nThe payload was:\n{\"id\":1}", defect},
		"nor an aside":             {lenient, "It is " + defect + " rather than {}.", defect},
		"order and digits stay":    {lenient, `{"z":12345678901234567890.10,"a":"é"}`, `{"z":12345678901234567890.10,"a":"é"}`},
		"a repeated key":           {verdict, `{"kind":"other","kind":"defect"}`, defect},

		"null for an absent field": {verdict, `{"kind":"defect","note":null,"risks":[{"size":null}]}`, `{"kind":"defect","risks":[{}]}`},
		"null that is allowed":     {verdict, `{"kind":"defect","owner":null,"note":null}`, `{"kind":"defect","owner":null}`},
		"null by the union's tag":  {tagged, `{"value":{"tag":"B","x":null}}`, `{"tag":"b"}`},
		"an enum's letter case":    {verdict, `{"kind":"Defect","note":"LOW","risks":[{"level":"LOW"}]}`, `{"kind":"defect","note":"LOW","risks":[{"level":"low"}]}`},
		"a wrapped list":           {words, `{"value":["a"]}`, `["a"]`},
		"a bare list":              {words, `As in [1]: ["a"]`, `["a"]`},
		"a fenced scalar":          {`{"type":"integer"}`, "```json\n7\n```", `7`},
		"a field named value":      {`{"properties":{"value":{"type":"object"}}}`, `{"value":{}}`, `{"value":{}}`},
		"a schema for anything":    {`{}`, `{"value":1}`, `{"value":1}`},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := schema.Read(json.RawMessage(c.schema), c.reply); err != nil || string(got) != c.want {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
		})
	}
}

func TestReadSaysWhatIsWrong(t *testing.T) {
	for name, c := range map[string]struct{ schema, reply, want string }{
		"outside the enum":         {verdict, `{"kind":"chore"}`, `kind: got "chore", but the value must be one of 'defect', 'feature'`},
		"a missing field":          {verdict, `Well: {"note":"x"} [1]`, "missing property 'kind'"},
		"a rule no provider has":   {verdict, `{"kind":"defect","risks":[{},{"size":0}]}`, "risks[1].size: minimum: got 0, want 1"},
		"a format":                 {verdict, `{"kind":"defect","due":"soon"}`, "due: 'soon' is not valid date"},
		"null for a required one":  {verdict, `{"kind":null}`, "kind: value must be one of"},
		"prose":                    {verdict, "It is a defect, see [1] and {this}.", "holds no JSON"},
		"nothing":                  {verdict, "", "holds no JSON"},
		"another type":             {verdict, `["defect"]`, "got array, want object"},
		"inside the wrapper":       {words, `{"value":[1]}`, "[0]: got number, want string"},
		"an ambiguous letter case": {`{"enum":["ab","AB"]}`, `"Ab"`, "must be one of"},
		"a huge exponent":          {verdict, `{"kind":"defect","risks":[{"size":1e99999999}]}`, "out of range"},

		"a part of a cut reply":       {lenient, `{"first":` + defect + `,"second":{"ki`, "not valid JSON"},
		"a part of a malformed reply": {lenient, `{kind: 'x', inner: ` + defect + `}`, "not valid JSON"},
		"a part of a list":            {lenient, `[` + defect + `]`, "got array, want object"},
		"an aside after a bad answer": {lenient, "{\"kind\":\"chore\"}\nUse {} if unsure.", `got "chore"`},
		"a draft before a cut answer": {lenient, "{\"kind\":\"feature\"}\nNo, rather:\n{\"kind\":\"def", "not valid JSON"},
		"a draft before a bad answer": {lenient, "{\"kind\":\"feature\"}\nNo, rather:\n{\"kind\":\"chore\"}", `got "chore"`},
	} {
		t.Run(name, func(t *testing.T) {
			if got, err := schema.Read(json.RawMessage(c.schema), c.reply); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %s, %v; want an error with %q", got, err, c.want)
			}
		})
	}
}

func TestReadErrorsStayShortAndPrintable(t *testing.T) {
	item := `{"level":"\u001b[31m\n` + strings.Repeat("long ", 200) + `"}`
	_, err := schema.Read(json.RawMessage(verdict), `{"kind":"defect","risks":[`+strings.Repeat(item+",", 99)+item+`]}`)
	if err == nil || len(err.Error()) > 1000 || strings.ContainsAny(err.Error(), "\n\x1b") || !strings.HasSuffix(err.Error(), "and 95 more") {
		t.Errorf("got %q", err)
	}
}

// A search that restarted at each bracket would take hours over these.
func TestReadGivesUpOnLongNonsense(t *testing.T) {
	for _, piece := range []string{"{", "[", `{"a":`, "{a ", "{ ", `{"`, "{} ", "```\n"} {
		if got, err := schema.Read(json.RawMessage(verdict), strings.Repeat(piece, 50_000/len(piece))); err == nil {
			t.Errorf("%q: got %s", piece, got)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{defect, "```json\n{\"value\":{\"tag\":\"A\",\"x\":null}}\n```", `a [1] {"b": "\"}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		for _, raw := range []string{verdict, words, tagged} {
			value, err := schema.Read(json.RawMessage(raw), reply)
			if err != nil {
				continue
			}
			if again, err := schema.Read(json.RawMessage(raw), "Fine.\n```json\n"+string(value)+"\n```"); string(again) != string(value) {
				t.Errorf("%s read again is %s, %v", value, again, err)
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	reply := "Here:\n```json\n" + `{"kind":"defect","note":null,"risks":[` + strings.Repeat(`{"level":"low","size":2},`, 20) + "{}]}\n```"
	for b.Loop() {
		if _, err := schema.Read(json.RawMessage(verdict), reply); err != nil {
			b.Fatal(err)
		}
	}
}
