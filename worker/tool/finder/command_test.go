package finder_test

import (
	"strings"
	"testing"

	"agentfleet/protocol"
)

func TestACommandIsCheckedAndRunsAsToolsYAMLSays(t *testing.T) {
	t.Parallel()
	b := newBench(t, `commands:
  echo: {run: [SELF, echo], params: {type: object, properties: {id: {type: integer}}}}
  say: {run: [SELF, say, "$(date); *", "${HOME}", 5]}
  fail: {run: [SELF, fail], env: TOKEN}
  slow: {run: [SELF, hang], timeout: 1ms}
`, "say, echo, fail, slow")
	equal(t, "tools", b.names(), "echo fail say slow")
	b.gives("echo", `{"id": 12345678901234567890, "text": "$(date)"}`, `{"id":12345678901234567890,"text":"$(date)"}`, true)
	b.gives("say", `{"unread":"`+strings.Repeat("x", 200_000)+`"}`, "$(date); *|${HOME}|5", false)
	b.fails("echo", `{"id":"seven"}`, failed, "id: got string, want integer")
	b.fails("fail", `{}`, failed, "exit code 3", "noise\ndenied for [redacted TOKEN]")
	b.fails("slow", `{}`, cutOff, "timeout of 1ms")
}

func TestWhatAWorkerLacksIsNamed(t *testing.T) {
	t.Parallel()
	b := newBench(t, `commands:
  beside: {run: [./bin/absent]}
  on_path: {run: agentfleet-absent-program}
  unset: {run: [SELF, hang], env: [TOKEN, ABSENT_VARIABLE]}
mcp:
  absent: {command: [./absent-server]}
  broken: {command: [SELF, fail], env: [TOKEN]}
`, "beside, on_path, unset, absent.*, broken.*")
	b.fails("beside", `{}`, missing, "the command beside", "./bin/absent")
	b.fails("on_path", `{}`, missing, "agentfleet-absent-program", "PATH")
	b.fails("unset", `{}`, missing, "the variable ABSENT_VARIABLE is not set")
	b.fails("absent.any", `{}`, missing, "the MCP server absent", "./absent-server")
	b.fails("broken.any", `{}`, missing, "the MCP server broken", "denied for [redacted TOKEN]")
	equal(t, "what ran", b.read("log"), "")
}

func TestABuiltInIsCheckedAndCanNeedApproval(t *testing.T) {
	t.Parallel()
	b := newBench(t, "builtins: {ticket.comment: {approval: required}}", "ticket.*")
	equal(t, "tools without a ticket", b.names(), "")
	b.scope.Ticket = &protocol.Ticket{Key: "T-1"}
	tools, err := b.finder.List(t.Context(), b.scope)
	b.check(err)
	equal(t, "tools", len(tools), 3)
	for _, each := range tools {
		equal(t, "approval of "+each.Name, each.Approval, each.Name == "ticket.comment")
	}
	b.fails("ticket.label", `{"labels":"one"}`, failed, "labels: got string, want array")
}
