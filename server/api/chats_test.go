package api_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/worker/model/modeltest"
)

type chat struct {
	fleet
	id string
}

func (f fleet) openChat(request protocol.ChatRequest) chat {
	f.Helper()
	request.Agent = "helper"
	view, err := f.client().StartChat(f.Context(), request)
	check(f.T, err)
	return chat{fleet: f, id: view.ID}
}

func (c chat) post(verb, body string) response {
	return c.call("POST /v1/chats/"+c.id+"/"+verb, strings.NewReader(body))
}

func (c chat) send(text string) string {
	c.Helper()
	reply, err := c.client().Say(c.Context(), c.id, protocol.ChatMessage{Text: text})
	check(c.T, err)
	return reply.Run.ID
}

func (c chat) rest(id string) protocol.RunView {
	c.Helper()
	check(c.T, c.client().Watch(c.Context(), api.Run, id, &recorder{}))
	return decoded[protocol.RunView](c.T, c.call("GET /v1/runs/"+id, nil), http.StatusOK)
}

func (c chat) say(text string) protocol.RunView { return c.rest(c.send(text)) }

func (c chat) view() protocol.ChatView {
	return decoded[protocol.ChatView](c.T, c.call("GET /v1/chats/"+c.id, nil), http.StatusOK)
}

func (c chat) turns() []protocol.Turn {
	return decoded[[]protocol.Turn](c.T, c.call("GET /v1/chats/"+c.id+"/turns", nil), http.StatusOK)
}

// heard is the conversation in the model's last request.
func (c chat) heard() (texts []string) {
	requests := c.model.Requests()
	for _, message := range requests[len(requests)-1].Messages {
		texts = append(texts, string(message.Role)+": "+message.Text)
	}
	return texts
}

func numbered(r modeltest.Request) modeltest.Answer {
	return modeltest.Answer{Text: fmt.Sprint("Answer ", r.Number)}
}

func TestAnAgentRecallsAnswersAndPipelinesOnEveryProvider(t *testing.T) {
	t.Parallel()
	for _, kind := range []protocol.ProviderKind{protocol.KindAnthropic, protocol.KindOpenAI, protocol.KindCompatible} {
		t.Run(string(kind), func(t *testing.T) {
			c := startFleetWith(t, modeltest.Options{Kind: kind, Script: func(r modeltest.Request) modeltest.Answer {
				switch r.Number {
				case 2:
					return modeltest.Answer{Fault: modeltest.BadRequest}
				case 4:
					return modeltest.Call("artifact_save", `{"name": "a.md", "content": "x"}`)
				}
				return numbered(r)
			}}, 0).openChat(protocol.ChatRequest{})
			c.write("agents/helper.yaml", "system_prompt: Help.\ntools: [artifact.save]\n")
			c.write("pipelines/sum.yaml", "steps: [{name: a, agent: helper}]\n")
			c.say("/etc/hosts is\nodd")
			failed := c.say("This one fails")
			c.say("/run sum  the week")
			if heard := c.heard(); !slices.Equal(heard, []string{"user: the week"}) {
				t.Errorf("the pipeline heard %q", heard)
			}
			last := c.say("//run is a word")
			want := []string{
				"user: /etc/hosts is\nodd", "assistant: Answer 1",
				"user: /run sum the week", "assistant: The pipeline sum ran, and gave this output:\n\nAnswer 3", "user: /run is a word",
			}
			if heard := c.heard(); len(heard) != len(want)+2 || !slices.Equal(heard[:len(want)], want) || last.Output != "Answer 5" {
				t.Errorf("the agent heard %q and said %q", heard, last.Output)
			}
			if view := c.view(); view.Turns != 4 || view.Cost != c.model.Bill() || view.Title != "/etc/hosts is odd" || c.turns()[1].Status != protocol.Failed {
				t.Errorf("got %+v with a bill of %s", view, c.model.Bill())
			}
			if stored := c.call("GET /v1/runs/"+last.ID+"/transcripts", nil).body; strings.Contains(stored, "Answer 1") {
				t.Errorf("the history is stored again in %s", stored)
			}
			wantRefusal(t, c.call("POST /v1/runs/"+failed.ID+"/retry", nil), http.StatusConflict, "a turn of a chat")
		})
	}
}

func TestWhatAChatCannotTakeStartsNoTurn(t *testing.T) {
	c := startFleet(t).openChat(protocol.ChatRequest{})
	for text, words := range map[string]string{
		" ": "empty", "/run": "say which pipeline", "/rn x": "no command /rn", "/run code-reviw": `"code-review"`, "/run sprint-scan": "reads a ticket",
	} {
		wantRefusal(t, c.post("messages", fmt.Sprintf(`{"text": %q}`, text)), http.StatusBadRequest, words)
	}
	wantRefusal(t, c.call("POST /v1/chats", strings.NewReader(`{"agent": "helpr"}`)), http.StatusBadRequest, `did you mean "helper"?`)
	wantRefusal(t, chat{c.fleet, "c-aaaaaaaa"}.post("messages", `{"text": "Hello"}`), http.StatusNotFound, "no chat")
	if reply := decoded[protocol.ChatReply](t, c.post("messages", `{"text": "/pipelines"}`), http.StatusOK); len(reply.Pipelines) == 0 || c.view().Turns != 0 {
		t.Errorf("got %+v in %+v", reply, c.view())
	}
}

func TestOneCapCoversAllTurnsAndCanBeRaised(t *testing.T) {
	f, limit := startFleet(t), protocol.Dollar/50
	f.model.SetScript(func(modeltest.Request) modeltest.Answer { return modeltest.Answer{Usage: protocol.Usage{Output: 900}} })
	f.write("pipelines/sum.yaml", "steps: [{name: a, agent: helper}]\n")
	c := f.openChat(protocol.ChatRequest{MaxCost: &limit})
	var run protocol.RunView
	for i := 0; i < 10 && run.Status != protocol.Paused; i++ {
		run = c.say([]string{"Hello", "/run sum x"}[i%2])
	}
	if view := c.view(); run.Pause == nil || run.Pause.Cause != protocol.PauseCap || view.Turns < 3 || view.Cost != f.model.Bill() || view.Cost > limit {
		t.Fatalf("got %+v in %+v, with a bill of %s", run, view, f.model.Bill())
	}
	wantRefusal(t, c.post("messages", `{"text": "And?"}`), http.StatusConflict, "one turn at a time")
	wantRefusal(t, c.post("resume", `{"max_cost_usd": 0.001}`), http.StatusBadRequest, "already spent")
	c.post("resume", `{"max_cost_usd": 1}`)
	if run = c.rest(run.ID); run.Status != protocol.Completed || c.view().MaxCost != protocol.Dollar {
		t.Errorf("got %+v in %+v", run, c.view())
	}
	wantRefusal(t, c.post("resume", `{"max_cost_usd": 0.001}`), http.StatusBadRequest, "already spent")
	c.post("resume", `{"max_cost_usd": 2}`)
	if run = c.say("More"); run.MaxCost != 2*protocol.Dollar || c.view().Cost != f.model.Bill() {
		t.Errorf("got %+v in %+v", run, c.view())
	}
}

func TestOneOfManyMessagesTakesTheTurnAndACancelledOneIsCharged(t *testing.T) {
	c := startFleet(t).openChat(protocol.ChatRequest{})
	c.model.SetScript(modeltest.Turns(modeltest.Answer{Hold: make(chan struct{})}))
	var taken atomic.Int64
	var senders sync.WaitGroup
	for range 8 {
		senders.Go(func() {
			if c.post("messages", `{"text": "Hello"}`).status == http.StatusOK {
				taken.Add(1)
			}
		})
	}
	senders.Wait()
	rig.Eventually(t, "the call", func() bool { return c.model.InFlight() == 1 })
	if turns := c.turns(); taken.Load() != 1 || len(turns) != 1 || turns[0].Status != protocol.Running {
		t.Fatalf("%d messages were taken: %+v", taken.Load(), turns)
	}
	c.post("cancel", "")
	turn := c.turns()[0]
	if run := c.rest(turn.Run); turn.Status != protocol.Cancelled || turn.Cost == 0 || turn.Cost != run.Cost || c.view().Cost != run.Cost {
		t.Errorf("got %+v for %+v in %+v", turn, run, c.view())
	}
	c.model.SetScript(numbered)
	if c.say("Again"); !slices.Equal(c.heard(), []string{"user: Again"}) {
		t.Errorf("the agent heard %q", c.heard())
	}
}

func TestALongChatForgetsItsStartAndStaysInTheWindow(t *testing.T) {
	t.Parallel()
	c := startFleetWith(t, modeltest.Options{ContextTokens: 4000, Script: numbered}, 0).openChat(protocol.ChatRequest{})
	noticed := 0
	for i := range 20 {
		size := 500
		if i == 3 {
			size = 8000
		}
		run := c.say(fmt.Sprint("Message ", i, " ", strings.Repeat("x", size)))
		if noticed += len(run.Notices); run.Status != protocol.Completed {
			t.Fatalf("turn %d: %s", i, run.Error)
		}
	}
	heard := c.heard()
	if !strings.HasPrefix(heard[0], "user: Message 1") || heard[len(heard)-2] != "assistant: Answer 19" || len(heard) < 11 || noticed == 0 || noticed > 6 {
		t.Errorf("after %d notices the agent heard %.20q", noticed, heard)
	}
	if turns := c.turns(); len(turns) != 20 || len(turns[3].Text) < 8000 {
		t.Errorf("the chat keeps %d turns", len(turns))
	}
}

func TestRetentionDeletesAnIdleChatAndSparesAnOpenOne(t *testing.T) {
	t.Parallel()
	f := startFleetWith(t, modeltest.Options{}, 3*time.Second)
	open := f.openChat(protocol.ChatRequest{MaxCost: new(protocol.Money)})
	open.say("Hello")
	idle := f.openChat(protocol.ChatRequest{})
	f.call("POST /v1/chats/"+idle.id+"/messages", strings.NewReader(`{"text": "Hello"}`), "Idempotency-Key: k")
	rig.Eventually(t, "the idle chat to go", func() bool { return f.call("GET /v1/chats/"+idle.id, nil).status == http.StatusNotFound })
	if chats := decoded[[]protocol.ChatView](t, f.call("GET /v1/chats", nil), http.StatusOK); len(chats) != 1 || chats[0].ID != open.id {
		t.Errorf("got %+v", chats)
	}
	rig.Eventually(t, "its key to say that the run is gone", func() bool {
		reply := f.call("POST /v1/chats/"+idle.id+"/messages", strings.NewReader(`{"text": "Hello"}`), "Idempotency-Key: k")
		return reply.status == http.StatusConflict && strings.Contains(reply.body, "has since been deleted")
	})
}
