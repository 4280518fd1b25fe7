package finding_test

import (
	"encoding/json"
	"strings"
	"testing"

	"agentfleet/internal/output/finding"
	"agentfleet/protocol"
)

func compare(t *testing.T, changes protocol.Changes, before, now string) string {
	t.Helper()
	var was, is protocol.Vars
	if json.Unmarshal([]byte(before), &was) != nil || json.Unmarshal([]byte(now), &is) != nil {
		t.Fatalf("bad JSON in %s or %s", before, now)
	}
	enums := map[string]bool{"gate": true, "flags": true, "gap_cost": true, "dropped_rules": true}
	finding.Compare(&changes, finding.Marks(was, enums), is, enums)
	var words []string
	for i, list := range [][]protocol.Finding{changes.New, changes.Fixed, changes.Open, changes.Other} {
		for _, f := range list {
			words = append(words, []string{"new", "fixed", "open", "other"}[i]+" "+f.Field+"="+strings.TrimSuffix(f.Value+"<"+f.Was, "<"))
		}
	}
	return strings.Join(words, "; ")
}

func TestCompare(t *testing.T) {
	for _, c := range [][3]string{
		{`{}`, `{"verdict":"blocked"}`, "new verdict=blocked"},
		{`{}`, `{"verdict":"ready"}`, ""},
		{`{"verdict":"Blocked","reason":"One wording."}`, `{"verdict":"blocked","reason":"Another"}`, "open verdict=blocked"},
		{`{"verdict":"needs_work"}`, `{"verdict":"blocked"}`, "new verdict=blocked<needs_work"},
		{`{"verdict":"blocked"}`, `{"verdict":"needs_work"}`, "open verdict=needs_work<blocked"},
		{`{"verdict":"blocked"}`, `{"verdict":"ready"}`, "fixed verdict=ready<blocked"},
		{`{"verdict":"blocked"}`, `{"verdict":"parked"}`, "other verdict=parked<blocked"},
		{`{"verdict":"blocked","lint":[{"rule":"a"}]}`, `{}`, ""},
		{`{"ready":true}`, `{"ready":false}`, "new ready=no<yes"},
		{`{"needs_review":true}`, `{"needs_review":false}`, "fixed needs_review=no<yes"},
		{`{"has_tests":false}`, `{"has_tests":true}`, "other has_tests=yes<no"},
		{`{"confidence":"low"}`, `{"confidence":"high"}`, "fixed confidence=high<low"},
		{`{"kind":"defect"}`, `{"kind":"feature"}`, "other kind=feature<defect"},
		{`{"gate":"hold","owner":"web","score":1}`, `{"gate":"ship","owner":"api","score":2}`, "other gate=ship<hold"},
		{
			`{"lint":[{"rule":"a","message":"x"},{"rule":"b"}]}`, `{"lint":[{"rule":"c"},{"rule":"a","message":"y"},{"rule":"c"}]}`,
			"new lint=c; fixed lint=b; open lint=a",
		},
		{
			`{"defects":[{"file":"a.go","severity":"high","title":"Nil map"}]}`, `{"defects":[{"file":"a.go","severity":"low","title":"A map is nil"}]}`,
			"open defects=a.go",
		},
		{`{}`, `{"lint":[{"rule":"no_owner"},{"rule":"b"}],"dropped_rules":["No owner","unheard_of"]}`, "new lint=b"},
		{`{"lint":[{"rule":"a"},{"rule":"b"}]}`, `{"lint":[{"rule":"a"}],"dropped_rules":["a","b"]}`, "fixed lint=b"},
		{`{"lint":[{"rule":"a"}],"dropped_rules":["a"]}`, `{"lint":[],"dropped_rules":[]}`, ""},
		{`{"lint":[{"rule":"a"}],"dropped_rules":["a"]}`, `{"lint":[{"rule":"a"}],"dropped_rules":[]}`, "new lint=a"},
		{`{"gap_cost":"minutes","duplicates":["A-1"]}`, `{"gap_cost":"days","duplicates":["A-2"]}`, ""},
		{`{"flags":["pii"]}`, `{"flags":["legal"]}`, "new flags=legal; fixed flags=pii"},
		{`{"verdict":"ready","risks":[]}`, `{"verdict":"ready","risks":["It may slip."]}`, ""},
		{`{"issues":["It may slip."]}`, `{"issues":["It could be late."]}`, "open issues="},
		{`{"issues":["It may slip."],"steps":["One"]}`, `{"issues":[],"steps":[]}`, "fixed issues="},
	} {
		if got := compare(t, protocol.Changes{}, c[0], c[1]); got != c[2] {
			t.Errorf("%s then %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestOtherDefinitionsFixNothingAndOnlyAnEditBringsNewFindings(t *testing.T) {
	const (
		before = `{"verdict":"blocked","ready":true,"lint":[{"rule":"a"},{"rule":"b"}],"flags":[]}`
		now    = `{"verdict":"ready","ready":false,"lint":[{"rule":"a"}],"flags":["pii"]}`
	)
	for cause, want := range map[protocol.RerunCause]string{
		protocol.RerunDefinitions: "open lint=a; other flags=pii; other ready=no<yes; other verdict=ready<blocked; other lint=<b",
		protocol.RerunTicket:      "new flags=pii; new ready=no<yes; open lint=a; other verdict=ready<blocked; other lint=<b",
	} {
		if got := compare(t, protocol.Changes{Cause: cause, Redefined: true}, before, now); got != want {
			t.Errorf("%s: got %q, want %q", cause, got, want)
		}
	}
}
