package cli_test

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/api"
)

// transitions reads up to limit of a batch's events after an id, each as its id and data.
func (w workspace) transitions(address api.Address, batch, after string, limit int) (events []string) {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), rig.WaitLimit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.URL+"/v1/batches/"+batch+"/events", nil)
	w.check(err)
	request.Header.Set("Authorization", "Bearer "+address.Token)
	request.Header.Set("Last-Event-ID", after)
	reply, err := http.DefaultClient.Do(request)
	w.check(err)
	defer reply.Body.Close()
	lines := bufio.NewScanner(reply.Body)
	for len(events) < limit && lines.Scan() {
		if id, found := strings.CutPrefix(lines.Text(), "id: "); found && lines.Scan() && lines.Scan() {
			events = append(events, id+" "+lines.Text())
		}
	}
	w.check(lines.Err())
	return events
}

func TestDispatchersShareKeysChatsAndEvents(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	w := onServers(newWorkspace(t, 0), redis).with("AGENTFLEET_TOKEN=shared-token")
	processes := []*rig.Process{w.serve("dispatcher"), w.serve("dispatcher")}
	w.serve("worker")
	client := func(n int) *api.Client {
		return &api.Client{Address: api.Address{URL: urlInLog.FindStringSubmatch(processes[n%2].Output())[1], Token: "shared-token"}}
	}
	atOnce := func(submit func(*api.Client) (string, error)) string {
		ids := make([]string, 6)
		var callers sync.WaitGroup
		for i := range ids {
			callers.Go(func() {
				var err error
				if ids[i], err = submit(client(i)); err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
		wantEqual(t, "the answers", strings.Join(ids, ""), strings.Repeat(ids[0], len(ids)))
		return ids[0]
	}
	ctx := t.Context()
	run := atOnce(func(c *api.Client) (string, error) {
		run, err := c.SubmitRun(ctx, protocol.RunRequest{Submission: protocol.Submission{Agent: "helper", IdempotencyKey: "a run"}, Input: "x"})
		return run.ID, err
	})
	w.run(0, "run wait "+run)
	chat, err := client(0).StartChat(ctx, protocol.ChatRequest{Agent: "helper"})
	w.check(err)
	turn := atOnce(func(c *api.Client) (string, error) {
		reply, err := c.Say(ctx, chat.ID, protocol.ChatMessage{Text: "Hello", IdempotencyKey: "a turn"})
		if err != nil {
			return "", err
		}
		return reply.Run.ID, nil
	})
	w.run(0, "run wait "+turn)
	w.wantCalls(2)

	// The skipped tickets fill a chunk, so the duplicate submissions have already stored some tickets when they are detected.
	const running, stored = 8, 510
	tickets := make([]protocol.BatchTicket, stored)
	for i := range tickets {
		tickets[i] = protocol.BatchTicket{Ticket: protocol.Ticket{Key: fmt.Sprint("T-", i)}, Skip: i >= running}
	}
	release := w.holdAfter(2 + running/2)
	batch := atOnce(func(c *api.Client) (string, error) {
		batch, err := c.SubmitBatch(ctx, protocol.BatchRequest{Submission: protocol.Submission{Agent: "helper", IdempotencyKey: "a batch"}}, tickets)
		return batch.ID, err
	})

	const seen = 10
	before := w.transitions(client(0).Address, batch, "0", seen)
	processes[0].Kill()
	release()
	after := w.transitions(client(1).Address, batch, fmt.Sprint(seen), stored)
	whole := w.transitions(client(1).Address, batch, "0", stored)
	got := slices.Concat(before, after)
	// The batch's own last transition may follow the end of a stream, since a stream ends when the counts are final.
	wantEqual(t, "the events of two streams", strings.Join(got, "\n"), strings.Join(whole[:min(len(got), len(whole))], "\n"))
	ended := 0
	for i, event := range got {
		wantText(t, event, fmt.Sprintf(`%d data: {"cursor":%[1]d,`, i+1))
		if strings.Contains(event, `"key"`) && !strings.Contains(event, `"step"`) && strings.Contains(event, `"completed"`) {
			ended++
		}
	}
	wantEqual(t, "tickets seen to end", ended, running)
	w.wantCalls(2 + running)
	rig.Eventually(t, "the losers' tickets to go", func() bool {
		return redis.Do("EVAL", "return #redis.call('KEYS', '*work:*')", 0) == fmt.Sprint(2+1+stored)
	})
}
