package provider_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"agentfleet/internal/policy/budget"
	"agentfleet/protocol"
	"agentfleet/worker/model"
	"agentfleet/worker/model/modeltest"
)

// longPrompt has sharedTokens tokens, which is enough for every vendor's cache.
const sharedTokens = 1250

var longPrompt = strings.Repeat("ten bytes ", 500)

func everyCachingKind(t *testing.T, scenario func(*rig)) {
	t.Helper()
	for _, kind := range []protocol.ProviderKind{protocol.KindAnthropic, protocol.KindOpenAI} {
		t.Run(string(kind), func(t *testing.T) {
			r := newRig(t, kind)
			r.request.Model.ID, r.request.Messages[0].Text = "gpt-6.2-sol", longPrompt
			scenario(r)
		})
	}
}

func (r *rig) usage() protocol.Usage {
	r.Helper()
	reply, err := r.caller.Call(r.Context(), r.request)
	if err != nil {
		r.Fatal(err)
	}
	return reply.Usage
}

// takeTurn has the model make this many tool calls, and adds them and their results to the conversation.
func (r *rig) takeTurn(calls int) protocol.Usage {
	r.Helper()
	var answer modeltest.Answer
	for range calls {
		answer = answer.And("files_read", `{}`)
	}
	r.answer(answer)
	reply, err := r.caller.Call(r.Context(), r.request)
	if err != nil {
		r.Fatal(err)
	}
	r.request.Messages = append(r.request.Messages, reply.Message)
	for _, call := range reply.Message.ToolCalls {
		r.request.Messages = append(r.request.Messages, protocol.Message{Role: protocol.RoleTool, CallID: call.ID, Text: "text"})
	}
	return reply.Usage
}

func (r *rig) wantNoUnreadWrites() {
	r.Helper()
	if unread := r.server.UnreadCacheWrites(); unread != 0 {
		r.Errorf("%d tokens were written and never read", unread)
	}
}

func TestAScanWritesOnlyTheSharedPromptAndReadsItAfterwards(t *testing.T) {
	everyCachingKind(t, func(r *rig) {
		var charged protocol.Money
		for i, ticket := range []string{"one", "two", "three"} {
			skill := "\n\nA skill for " + ticket
			r.request.Messages = []protocol.Message{
				{Role: protocol.RoleSystem, Text: longPrompt + skill, Varying: len(skill)}, {Role: protocol.RoleUser, Text: ticket + longPrompt},
			}
			usage := r.usage()
			if usage.CacheRead+usage.CacheWrite != sharedTokens || (usage.CacheWrite > 0) != (i == 0) || !strings.HasSuffix(r.last().System, skill) {
				r.Errorf("ticket %s used %+v", ticket, usage)
			}
			cost, _ := budget.Cost(r.request.Model.Price, usage)
			charged += cost
		}
		if r.wantNoUnreadWrites(); charged != r.server.Bill() {
			r.Errorf("charged %s, and the bill is %s", charged, r.server.Bill())
		}
	})
}

func TestALoneCallWritesNothing(t *testing.T) {
	everyCachingKind(t, func(r *rig) {
		r.request.Lone = true
		r.usage()
		r.offer(pathParameter)
		r.request.LastTurn = true
		r.usage()
		r.wantNoUnreadWrites()
	})
}

func TestEachTurnOfAToolLoopReadsThePromptBefore(t *testing.T) {
	everyCachingKind(t, func(r *rig) {
		r.offer(pathParameter)
		r.request.Lone = true
		var before protocol.Usage
		// Thirty calls take the previous prompt out of the reach of Anthropic's own search.
		for turn, calls := range []int{1, 30, 1, 0} {
			r.request.LastTurn = calls == 0
			usage := r.takeTurn(calls)
			if usage.CacheRead != before.Prompt() || (usage.CacheWrite == 0) != r.request.LastTurn {
				r.Errorf("turn %d used %+v after %+v", turn, usage, before)
			}
			before = usage
		}
		r.wantNoUnreadWrites()
	})
}

func TestRepairsReadAndDoNotWrite(t *testing.T) {
	everyCachingKind(t, func(r *rig) {
		r.offer(pathParameter)
		r.request.Lone, r.request.Schema = true, json.RawMessage(verdict)
		r.takeTurn(1)
		answered := r.takeTurn(0)
		r.request.AnswerOnly = true
		for range 2 {
			r.request.Messages = append(r.request.Messages, protocol.Message{Role: protocol.RoleUser, Text: "Again."})
			usage, all := r.takeTurn(0), r.last().Kind == protocol.KindOpenAI
			if usage.CacheWrite != 0 || usage.CacheRead < sharedTokens || (usage.CacheRead == answered.Prompt()) != all {
				r.Errorf("a repair used %+v after %+v", usage, answered)
			}
		}
	})
}

func TestABatchMarksOnlyTheSharedPrompt(t *testing.T) {
	for name, c := range map[string]struct {
		lone, together bool
		unread         int64
	}{"in turn": {}, "together": {together: true, unread: 2}, "lone": {lone: true, together: true}} {
		r := newBatchRig(t)
		r.request.Messages[0].Text, r.request.Lone = longPrompt, c.lone
		r.offer(pathParameter)
		r.plan(modeltest.BatchAnswer{Together: c.together})
		reply, err := r.read(r.create("a", "b"), "a")
		if sent := r.last(); err != nil || sent.CacheMarks != nil || (sent.SystemMarks == nil) != c.lone ||
			r.server.UnreadCacheWrites() != c.unread*reply.Usage.CacheWrite {
			t.Errorf("%s: %v, %d unread, marks %v and %v", name, err, r.server.UnreadCacheWrites(), sent.SystemMarks, sent.CacheMarks)
		}
	}
}

func TestTheCacheHasOnlyLongAnsweredRecentPrompts(t *testing.T) {
	everyCachingKind(t, func(r *rig) {
		arrived, hold, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
		r.server.SetScript(func(request modeltest.Request) modeltest.Answer {
			if request.Number > 1 {
				return modeltest.Answer{}
			}
			close(arrived)
			return modeltest.Answer{Hold: hold}
		})
		go func() {
			defer close(done)
			_, _ = r.caller.Call(r.Context(), r.request)
		}()
		<-arrived
		during := r.usage()
		close(hold)
		<-done
		var reads []int64
		for _, wait := range []time.Duration{4 * time.Minute, 4 * time.Minute, 31 * time.Minute} {
			r.server.AgeCache(wait)
			reads = append(reads, r.usage().CacheRead)
		}
		if during.CacheRead != 0 || !slices.Equal(reads, []int64{sharedTokens, sharedTokens, 0}) {
			r.Errorf("a call beside the writer used %+v, and later calls read %v", during, reads)
		}
		r.request.Messages[0].Text = systemPrompt
		if usage := r.usage(); usage.CacheWrite != 0 {
			r.Errorf("a short prompt used %+v", usage)
		}
	})
}

func (r *rig) sentBreakpoints() bool {
	return strings.Contains(string(r.last().Body), "prompt_cache_options")
}

func TestOnlyModelsThatHaveBreakpointsGetThem(t *testing.T) {
	r := newRig(t, protocol.KindOpenAI)
	for id, want := range map[string]bool{
		"gpt-5.6": true, "gpt-6-luna": true, "global.openai.gpt-6.2-sol": true,
		"gpt-5.5": false, "gpt-5": false, "gpt-35-turbo": false, "gpt-oss-120b": false, "gpt-6b": false, "reviews": false,
	} {
		r.request.Model.ID = id
		if r.usage(); r.sentBreakpoints() != want || r.last().System != systemPrompt {
			t.Errorf("sent %s", r.last().Body)
		}
	}
	r.request.Model.ID, r.request.Messages[1].Text = "a-deployment", longPrompt
	if first, second := r.usage(), r.usage(); first.CacheWrite == 0 || second.CacheWrite != 0 || !r.sentBreakpoints() {
		t.Errorf("a model that reports writes used %+v and then %+v", first, second)
	}
}

func TestAServerThatRefusesBreakpointsStillAnswers(t *testing.T) {
	r := newRig(t, protocol.KindOpenAI)
	r.server = modeltest.New(t, modeltest.Options{Kind: protocol.KindOpenAI, ID: "gpt-6-luna", NoBreakpoints: true})
	r.request.Model = r.server.Model()
	r.reply()
	for words, requests := range map[string]int{"Unknown field prompt_cache_options.": 3, "The body does not fit our schema.": 4} {
		r := newRig(t, protocol.KindOpenAI)
		r.request.Model.ID, r.request.Schema = "gpt-6-luna", json.RawMessage(verdict)
		r.server.SetScript(func(request modeltest.Request) modeltest.Answer {
			if request.SystemMarks != nil {
				return respond(400, `{"error":{"message":"`+words+`"}}`)
			}
			return modeltest.Answer{}
		})
		if r.reply(); r.reply().SchemaRefused || len(r.server.Requests()) != requests {
			t.Errorf("%q took %d requests for two calls, or blamed the schema", words, len(r.server.Requests()))
		}
		r.answer(modeltest.Answer{Fault: modeltest.BadRequest})
		r.failure(model.Fail, false, "malformed")
	}
}
