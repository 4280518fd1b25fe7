package finder_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

func TestACommandTakesJSONAndAnswersOnItsOutput(t *testing.T) {
	t.Parallel()
	b := newBench(t, `commands:
  echo: {run: [SELF, echo], params: {type: object, properties: {id: {type: integer}}}}
  say: {run: [SELF, say, "$(date); *", "${HOME}", 5]}
  cat: {run: [SELF, cat, answer]}
`, "say, echo, cat")
	equal(t, "tools", b.names(), "cat echo say")
	b.gives("echo", `{"id": 12345678901234567890, "text": "$(date)"}`, `{"id":12345678901234567890,"text":"$(date)"}`, true)
	b.gives("say", `{"unread":"`+strings.Repeat("x", 200_000)+`"}`, "$(date); *|${HOME}|5", false)
	b.fails("echo", `{"id":"seven"}`, failed, "id: got string, want integer")

	b.write("answer", "\ufeff[1,\r\n 2]\r\n")
	b.gives("cat", `{}`, "[1,2]", true)
	b.write("answer", "caf\xe9\n")
	b.gives("cat", `{}`, "caf\ufffd", false)
}

func TestACommandGetsOnlyItsVariablesAndCannotRepeatThem(t *testing.T) {
	t.Parallel()
	b := newBench(t, `commands:
  env: {run: [SELF, env], env: [TOKEN, DEBUG]}
  cat: {run: [SELF, cat, answer], env: [TOKEN, PIN, DEBUG]}
  fail: {run: [SELF, fail], env: TOKEN}
`, "env, cat, fail")
	env := b.output("env", `{}`).Text
	if !strings.Contains(env, "TOKEN=[redacted TOKEN]") || !strings.Contains(env, "DEBUG=1") || !strings.Contains(env, "PATH=") ||
		strings.Contains(env, "ANTHROPIC") || strings.Contains(env, "PIN=") {
		t.Errorf("the environment is:\n%s", env)
	}
	b.fails("fail", `{}`, failed, "exit code 3", "noise\ndenied for [redacted TOKEN]")

	b.write("answer", `{"a": "x s3cr\u0022et\/\u003cvalue> y", "pin" : 12345678, "n": [1, "12345678"]}`)
	b.gives("cat", `{}`, `{"a":"x [redacted TOKEN] y","pin":"[redacted PIN]","n":[1,"[redacted PIN]"]}`, true)
	b.write("answer", `GET /?t=s3cr%22et%2F%3Cvalue%3E "s3cr\"et/<value>"`)
	b.gives("cat", `{}`, `GET /?t=[redacted TOKEN] "[redacted TOKEN]"`, false)
}

func TestAnExitCodeThatStandsForASignalMeansCutOff(t *testing.T) {
	t.Parallel()
	for code, want := range map[string]ending{"123": failed, "124": cutOff, "127": failed, "128": cutOff, "143": cutOff} {
		newBench(t, `commands: {post: {run: [SELF, exit, "`+code+`"]}}`, "post").fails("post", `{}`, want, "exit code "+code)
	}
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

func TestACommandIsBounded(t *testing.T) {
	t.Parallel()
	b := newBench(t, `commands:
  slow: {run: [SELF, hang], timeout: 1ms}
  hang: {run: [SELF, hang]}
  flood: {run: [SELF, flood]}
`, "slow, hang, flood")
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := b.use(ctx, "hang", []byte(`{"unread":"`+strings.Repeat("x", 200_000)+`"}`))
		ended <- err
	}()
	b.await("the start", func() bool { return b.read("log") != "" })
	stop()
	if err := <-ended; !errors.Is(err, tool.ErrCutOff) {
		t.Errorf("a stopped command gave %v", err)
	}
	b.fails("slow", `{}`, cutOff, "timeout of 1ms")

	text := b.output("flood", `{}`).Text
	if len(text) > protocol.MaxOutputBytes || !strings.HasSuffix(text, "x\n[shortened: the output is over the limit of 16 MiB]") {
		t.Errorf("a flood gave %d bytes, ending in %q", len(text), text[len(text)-80:])
	}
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
