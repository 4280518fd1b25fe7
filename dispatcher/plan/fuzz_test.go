package plan_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"agentfleet/config"
	"agentfleet/dispatcher/flow"
	"agentfleet/dispatcher/plan"
	"agentfleet/protocol"
)

// FuzzWorkspace checks that whatever compiles is a plan that can be stored and run to its end.
func FuzzWorkspace(f *testing.F) {
	const agent = "system_prompt: Hello\noutput_schema: {properties: {kind: {enum: [a, b]}}}"
	f.Add(router, agent, "default: ollama/small")
	f.Add("steps: [&s {name: a, agent: x}, {<<: *s, name: b, input: '${vars.kind}'}]", agent, "")
	f.Add("steps: [{name: a, tool: ticket.lint, params: {ignore: [no_owner, '${input}']}}]", "a: &a [*a]", "]")
	f.Add("steps:\r\n- name: g\r\n  parallel: [{name: a, agent: x, retry: {max: 1}}]\r\n---", "\ufeffsystem_prompt: ./plain.yaml",
		"providers: {g: {kind: openai, base_url: 'http://h/v1'}}\nmodels: {m: {provider: g, id: i, price: {input: 1, output: 2}}}\nbindings: {x: m}")
	f.Fuzz(func(t *testing.T, pipeline, agent, models string) {
		if strings.Contains(pipeline+agent, "..") {
			return // A prompt's path may lead out of the test's folder.
		}
		workspace := withPipeline(pipeline)
		workspace["agents/x.yaml"], workspace["models.yaml"] = agent, models
		dir := workspace.write(t)
		ws := config.Load(dir)
		report := plan.Validate(ws, keyed)
		if strings.Contains(report.Problems.Error(), dir) {
			t.Fatalf("an absolute path in:\n%v", report.Problems)
		}
		opts := keyed
		opts.DryRun = true
		compiled, err := plan.Compile(ws, plan.Target{Pipeline: "p"}, opts)
		if err == nil {
			checkStorable(t, compiled.Snapshot)
			checkRunnable(t, compiled.Snapshot)
		} else if _, missing := ws.Pipelines.Find("p", config.Origin{}); missing == nil && len(report.Problems) == 0 {
			t.Fatalf("validate passed what does not compile:\n%v", err)
		}
	})
}

func checkStorable(t *testing.T, snapshot protocol.Snapshot) {
	t.Helper()
	var read protocol.Snapshot
	stored, err := json.Marshal(snapshot)
	if err == nil {
		err = json.Unmarshal(stored, &read)
	}
	if again, _ := json.Marshal(read); err != nil || !bytes.Equal(stored, again) {
		t.Fatalf("stored %s, read back %s, %v", stored, again, err)
	}
}

func checkRunnable(t *testing.T, snapshot protocol.Snapshot) {
	t.Helper()
	state, events := flow.State{Run: protocol.RunState{Status: protocol.Pending}, Input: "text"}, flow.Events{Start: true}
	for {
		var effects flow.Effects
		if state, effects = flow.Advance(snapshot.Plan, state, events, time.Unix(0, 0)); len(effects.Dispatch) == 0 {
			break
		}
		events = flow.Events{Results: map[string]protocol.Result{}}
		for _, dispatch := range effects.Dispatch {
			task := dispatch.Task
			if agent := snapshot.Agents[task.Agent]; task.Tool == "" &&
				(agent.SystemPrompt == "" || agent.Model.ID == "" || agent.Model.Provider.BaseURL == "" || agent.Model.MaxOutputTokens < 1) {
				t.Fatalf("step %q has the agent %+v", task.Step, agent)
			}
			events.Results[task.Step] = protocol.Result{Status: protocol.Completed, Output: "answer"}
		}
	}
	if state.Run.Status != protocol.Completed {
		t.Fatalf("the run is %s: %s", state.Run.Status, state.Run.Error)
	}
}

func BenchmarkLoadAndCompile(b *testing.B) {
	workspace := withPipeline(router)
	for _, letter := range "abcdefghijklmnopqrstuvwxy" {
		workspace["agents/"+string(letter)+".yaml"] = workspace["agents/sorter.yaml"]
		workspace["pipelines/other-"+string(letter)+".yaml"] = router
	}
	dir := workspace.write(b)
	for b.Loop() {
		if _, err := plan.Compile(config.Load(dir), plan.Target{Name: "p"}, keyed); err != nil {
			b.Fatal(err)
		}
	}
}
