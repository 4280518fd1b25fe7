package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

func (w workspace) typing(lines ...string) workspace {
	w.stdin = strings.Join(lines, "\n")
	return w
}

func TestAPipedChatKeepsItsHistoryAcrossCommands(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 0)
	w.write("agents/inner.yaml", "system_prompt: A step.\nentrypoint: false\n")
	w.write("pipelines/sum.yaml", "steps: [{name: a, agent: inner}]\n")
	w.model.SetScript(func(r modeltest.Request) modeltest.Answer {
		return modeltest.Answer{Text: fmt.Sprintf("Heard %d\x1b[2J", len(r.Messages))}
	})
	if picker := w.run(2, "chat").says("helper", "no agent was chosen").stderr; strings.Contains(picker, "inner") {
		t.Errorf("the picker offers a step:\n%s", picker)
	}
	first := w.typing("\ufeffhelper\r", "Hello\r", "", "/run sum the week", "And?").run(0, "chat")
	wantEqual(t, "answers", first.stdout, `Heard 1\x1b[2J`+"\n"+`Heard 1\x1b[2J`+"\n"+`Heard 5\x1b[2J`+"\n")
	w.typing("/pipelines", "More", "/quit", "Unsent").run(0, "chat --continue").prints("sum", "Heard 7")
	dry := w.typing("Hello").run(0, "chat inner --dry-run").prints("A step.").says("dry run")
	w.wantCalls(4)

	chats := parse[[]protocol.ChatView](w.run(0, "chat --list --json"))
	wantEqual(t, "cost", chats[1].Cost, w.model.Bill())
	dry.says(chats[0].ID)
	w.typing("Hello").run(2, "chat --dry-run "+chats[1].ID).says("keeps the --model and --dry-run")
	w.typing("/run nothing").run(2, "chat "+chats[1].ID).says(`no pipeline "nothing"`)
	w.wantCalls(4)
}

func TestAChatWaitsForApprovalAndForAHigherCap(t *testing.T) {
	t.Parallel()
	w := guardedWorkspace(t, 0)
	w.model.SetScript(modeltest.Turns(modeltest.Call("deploy", `{"to":"prod"}`), modeltest.Answer{Text: "Shipped."}))
	w.typing("Ship", "Too soon").run(3, "chat shipper --max-cost 0").says("/max-cost 1", "not sent", "agentfleet chat c-")
	w.run(3, "chat --continue --max-cost 1").says("asks to run deploy", `to: "prod"`)
	wantEqual(t, "deployed before the approval", w.read("deployed"), "")
	w.typing("/approve").run(0, "chat --continue").prints("Shipped.").says("of $1.00")
	wantEqual(t, "deployed", w.read("deployed"), `{"to":"prod"}`+"\n")
	w.wantCalls(2)
}

func TestCtrlCCancelsTheTurnAndKeepsTheChat(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 0)
	release := w.holdAfter(1)
	chat := w.typing("One", "Two", "Three").start("chat helper")
	w.awaitCalls(2)
	chat.Interrupt()
	w.exits(chat, 130).says("Cancelled")
	release()
	w.typing("Four").run(0, "chat helper --continue")
	w.wantCalls(3)
	wantEqual(t, "messages", len(w.model.Requests()[2].Messages), 3)
}
