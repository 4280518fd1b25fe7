package terminal_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"agentfleet/internal/output/terminal"
	"agentfleet/protocol"
)

var advisor = terminal.Advisor{Program: terminal.Command{"agentfleet", "-C", "fleet"}}

func TestAQuestionShowsEveryArgumentWholeAndVisibly(t *testing.T) {
	long := strings.Repeat("x", 5000)
	s, out := screen(40)
	s.Questions(slices.Values([]protocol.Approval{{
		ID: "a-1", Run: "r-1", Key: "T-1", Step: "ship", Tool: "shell.run",
		Arguments: []byte(`{"command":"make \u0026\u0026 ls\u001b[2J\u200b","script":"one\rtwo\nforce: false\n","a\nb":[9007199254740993,null],"z":"` + long + `"}`),
	}}), advisor)
	want := `r-1 (T-1) asks to run shell.run in step ship
    "a\nb": [9007199254740993,null]
    command: "make && ls\u001b[2J\u200b"
    script:
      | one\rtwo
      | force: false
    z: "` + long + `"
  To reject it, or to approve it:
  agentfleet -C fleet run reject r-1 --question a-1
  agentfleet -C fleet run approve r-1 --question a-1
`
	if out.String() != want {
		t.Errorf("got:\n%s", out)
	}
}

func TestATimelinePutsAPipelineAboveItsCallsAndAWriteOnOneLine(t *testing.T) {
	start := time.Unix(1e9, 0)
	use := func(place, tool, kind string, outcome protocol.ToolOutcome) protocol.Entry {
		return protocol.Entry{Attempt: 1, Tool: &protocol.ToolUse{
			Place: place, At: start.Add(2 * time.Second), Tool: tool, Resource: kind, Outcome: outcome,
			Success: outcome == protocol.ToolSucceeded, Arguments: []byte("{}"), DurationMS: 30,
		}}
	}
	call := protocol.Call{At: start, Agent: "clerk", Model: "m/x", Usage: protocol.Usage{Input: 90, CacheRead: 10, Output: 7}, Cost: protocol.Dollar / 4, DurationMS: 1500}
	lost := call
	lost.Estimated, lost.Error = true, "lost\x1b"
	transcripts := []protocol.Transcript{{Step: "a", Entries: []protocol.Entry{
		{Attempt: 1, Call: &call, Message: &protocol.Message{Role: protocol.RoleAssistant, Text: "On it", ToolCalls: make([]protocol.ToolCall, 1)}},
		use("1.1/list", "list", "files", protocol.ToolSucceeded),
		{Attempt: 1, Question: &protocol.Approval{Tool: "post", Arguments: []byte("{}"), AskedAt: start.Add(3 * time.Second)}},
		{Attempt: 1, Decision: &protocol.Decision{Approved: true, By: "lead-1", Reason: "fine", At: start.Add(time.Minute)}},
		use("1.1/post", "post", "command", protocol.ToolStarted),
		use("1.1/post", "post", "command", protocol.ToolUnknown),
		use("1.1", "digest", "pipeline", protocol.ToolUnknown),
		{Attempt: 2, Call: &lost},
	}}}
	s, out := screen(0)
	s.Timeline(protocol.RunView{Summary: protocol.Summary{CreatedAt: start}}, transcripts)
	want := `
Step a: clerk on m/x
AT     WHAT      TYPE      RESULT      IN  OUT   COST  TIME  DETAIL
+0s    turn 1    model     1 call     100    7  $0.25  1.5s  On it
+2s    digest    pipeline  unknown                     30ms  {}
+2s    - list    files     succeeded                   30ms  {}
+3s    approval            asked                             post {}
+1m0s  approval            approved                          by lead-1: fine
+2s    - post    command   unknown                     30ms  {}

Step a, attempt 2: clerk on m/x
AT   WHAT    TYPE   RESULT     IN  OUT   COST  TIME  DETAIL
+0s  turn 1  model  no reply  100    7  $0.25  1.5s  estimated: lost\x1b
`
	if out.String() != want {
		t.Errorf("got:%s", out)
	}
	if audit := protocol.Audit(transcripts); len(audit) != 3 || audit[1].Outcome != protocol.ToolUnknown {
		t.Errorf("the audit is %+v", audit)
	}
}
