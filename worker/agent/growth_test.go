package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model"
)

const longConversation = 60

var remark = strings.Repeat("ten bytes ", 4)

// talker answers without HTTP, since encoding a long conversation for every request would take most of the test's time.
type talker struct {
	// toolTurns is how many turns call a tool before one answers.
	toolTurns int
}

func (t talker) Call(_ context.Context, request model.Request) (model.Reply, error) {
	turn := protocol.Message{Role: protocol.RoleAssistant, Text: remark, Stop: protocol.StopEnd, Raw: json.RawMessage(strconv.Quote(remark))}
	if number := len(request.Messages) / 2; number <= t.toolTurns {
		turn.ToolCalls = []protocol.ToolCall{{ID: fmt.Sprint("call", number), Name: "post", Arguments: `{"text":"` + remark + `"}`}}
	}
	return model.Reply{Message: turn, Usage: protocol.Usage{Input: 1, Output: 1}, UsageKnown: true}, nil
}

// storedBytes sums the contents of every hash, list and sorted set. It may be called from any goroutine.
func storedBytes(f *fleettest.Fleet) int {
	total, err := f.Redis.Try("EVAL", `
		local readers, total = {hash = {"HGETALL"}, list = {"LRANGE", 0, -1}, zset = {"ZRANGE", 0, -1}}, 0
		for _, key in ipairs(redis.call("KEYS", "*")) do
			local reader = readers[redis.call("TYPE", key).ok]
			for _, item in ipairs(reader and redis.call(reader[1], key, unpack(reader, 2)) or {}) do total = total + #item end
		end
		return total`, 0)
	if err != nil {
		f.T.Error(err)
	}
	bytes, _ := strconv.Atoi(total)
	return bytes
}

// expectLinear takes the stored bytes at a conversation's start, middle and end. If each turn stored
// its history, the second half would take three times as much as the first.
func expectLinear(f *fleettest.Fleet, stored []int) {
	f.T.Helper()
	first, second := stored[1]-stored[0], stored[2]-stored[1]
	f.T.Logf("the halves of %d turns stored %d and %d bytes", longConversation, first, second)
	if first < longConversation/2*len(remark) || second > first*11/10 {
		f.T.Error("the stored bytes are not linear in the conversation's length")
	}
}

func TestAnAgentStoresEachTurnOnce(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBench(fleettest.Start(t, fleettest.Options{Slots: -1}), "max_iterations: 100\nmax_tool_calls: 100")
	measured := make(chan int, 3)
	b.During = func(_ context.Context, use string) (string, error) {
		if number, _ := strconv.Atoi(strings.TrimPrefix(use, "post#")); number%(longConversation/2) == 1 {
			measured <- storedBytes(b.Fleet)
		}
		return remark, nil
	}
	b.StartWorker(1, talker{toolTurns: longConversation + 1})
	b.AwaitRun(b.Submit(fleettest.ActorStep, "input"), protocol.Completed)
	expectLinear(b.Fleet, []int{<-measured, <-measured, <-measured})
}

func TestAChatStoresEachMessageOnce(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Slots: -1})
	f.StartWorker(1, talker{})
	chat, err := f.StartChat(f.Ctx, service.Process, protocol.ChatRequest{Agent: "first"})
	f.Check(err)
	var stored []int
	for number := range longConversation + 1 {
		reply, err := f.Say(f.Ctx, service.Process, chat.ID, protocol.ChatMessage{Text: remark})
		f.Check(err)
		f.AwaitRun(reply.Run.ID, protocol.Completed)
		if number%(longConversation/2) == 0 {
			stored = append(stored, storedBytes(f))
		}
	}
	expectLinear(f, stored)
}
