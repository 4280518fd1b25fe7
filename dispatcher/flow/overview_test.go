package flow_test

import (
	"testing"
	"time"

	"agentfleet/dispatcher/flow"
	"agentfleet/protocol"
)

func TestTicketKeysAreChecked(t *testing.T) {
	t.Parallel()
	plan := protocol.Plan{Steps: []protocol.Step{{Name: "a", Agent: "first", TicketKeys: "keys"}}}
	batch := &protocol.BatchInput{Results: []protocol.TicketResult{{Key: "AB-1"}, {Key: "AB-2", Title: "Follow up on LEGAL-4"}}, Facts: protocol.Facts{
		Waits: []protocol.Wait{{Key: "AB-1", On: "OPS-7"}}, Cycles: [][]string{{"OPS-7", "OPS-8"}},
		Similar: []protocol.Similar{{Key: "AB-2", Similar: []protocol.Match{{Key: "OLD-3"}}}},
	}}
	for _, c := range []struct{ answer, want, note string }{
		{`{"risks":[{"keys":["AB-1","OPS-7","OPS-8","OLD-3"],"risk":"<a>"}]}`, "", ""},
		{`{"keys":[" ab-2","AB-2"],"n":12345678901234567890,"none":null}`, `{"keys":["AB-2"],"n":12345678901234567890,"none":null}`, ""},
		{`{"risks":[{"keys":["AB-9","AB-1"]},{"keys":["AB-8"]},{"keys":[]},{"other":[7]}]}`, `{"risks":[{"keys":["AB-1"]},{"other":[7]}]}`, "AB-8, AB-9"},
		{`{"keys":["AB-9"],"summary":"Kept."}`, `{"keys":[],"summary":"Kept."}`, "AB-9"},
		{`{"summary":"AB-1 needs AB-10, LEGAL-4 and UTF-8."}`, `{"summary":"AB-1 needs [unknown ticket], LEGAL-4 and UTF-8."}`, "AB-10"},
		{`[{"keys":["AB-9"]},"text"]`, `["text"]`, "AB-9"},
	} {
		state, _ := flow.Advance(plan, flow.State{Run: protocol.RunState{Status: protocol.Pending}, Batch: batch}, flow.Events{Start: true}, time.Now())
		result := protocol.Result{Status: protocol.Completed, Structured: true, Output: c.answer}
		state, _ = flow.Advance(plan, state, flow.Events{Results: map[string]protocol.Result{"a": result}}, time.Now())
		if c.want == "" {
			c.want = c.answer
		}
		if c.note != "" {
			c.note = "keys that name no ticket were left out: " + c.note
		}
		if step := state.Steps["a"]; step.Output != c.want || step.Error != c.note || state.Run.Status != protocol.Completed {
			t.Errorf("%s gave %+v", c.answer, step)
		}
	}
}

func TestAResultRepeatsNoOutputThatItsVarsHold(t *testing.T) {
	t.Parallel()
	plan := protocol.Plan{Steps: []protocol.Step{{Name: "a", Agent: "first"}}}
	for _, c := range []struct {
		step protocol.StepState
		want string
	}{
		{protocol.StepState{Output: `{"size":3}`, Structured: true}, `"vars":{"size":3}`},
		{protocol.StepState{Output: `[3]`, Structured: true}, `"output":"[3]"`},
		{protocol.StepState{Output: `{}`}, `"output":"{}"`},
	} {
		c.step.Status = protocol.Completed
		state := flow.State{
			Run: protocol.RunState{Status: protocol.Completed}, Steps: map[string]protocol.StepState{"a": c.step},
			Ticket: &protocol.Ticket{Key: "AB-1", Title: "One", Description: "Long.", Points: new(2.5)},
		}
		got, err := protocol.PlainJSON(state.Result(plan))
		if want := `{"key":"AB-1","title":"One","status":"completed","points":2.5,` + c.want + `}`; err != nil || string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}
