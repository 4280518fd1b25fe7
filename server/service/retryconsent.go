package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentfleet/dispatcher"
	"agentfleet/internal/store"
	"agentfleet/internal/store/rescan"
	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// A refusal lists at most this many writes, and this many bytes of the arguments of each,
// since a batch may have a large write for each of its tickets.
const listedWrites, listedArgumentBytes = 100, 2 << 10

// repeatedWrites collects the writes that a retry would make again.
type repeatedWrites struct {
	first []protocol.ToolWrite
	count int
}

// checkRetry says why a run cannot be retried, and collects the writes that need a person's consent.
func (s *Service) checkRetry(ctx context.Context, plan protocol.Plan, run *store.Run, request protocol.RetryRequest, repeated *repeatedWrites) error {
	next, err := dispatcher.PlanRetry(plan, run, request.From)
	if err != nil || request.RepeatWrites {
		return err
	}
	for _, step := range next.Restarted {
		err = errors.Join(err, s.collectWrites(ctx, run, step, repeated))
	}
	return err
}

func (s *Service) collectWrites(ctx context.Context, run *store.Run, step string, repeated *repeatedWrites) error {
	writes, err := s.stepWrites(ctx, run, step)
	for _, write := range writes {
		write.Key = run.Key
		repeated.add(write)
	}
	return err
}

// stepWrites lists the writes that were made for a step's result. With --changed, an earlier scan may have made them.
func (s *Service) stepWrites(ctx context.Context, run *store.Run, step string) ([]protocol.ToolWrite, error) {
	entries, err := s.store.Transcript(ctx, store.JobID{Run: run.ID, Step: step})
	if err != nil {
		return nil, err
	}
	transcript := protocol.Transcript{Step: step, Entries: entries}
	writes := transcript.Writes()
	if len(writes) == 0 && !transcript.Restarted() {
		return rescan.Writes(ctx, s.store, run.Run, step)
	}
	for i := range writes {
		writes[i].Run = run.ID
	}
	return writes, nil
}

func (r *repeatedWrites) add(write protocol.ToolWrite) {
	if r.count++; r.count > listedWrites {
		return
	}
	write.ToolUse = protocol.ToolUse{
		Write: write.Write, Place: write.Place, At: write.At, Tool: write.Tool, Arguments: write.Arguments, Outcome: write.Outcome, Success: write.Success,
	}
	if len(write.Arguments) > listedArgumentBytes {
		start := strings.ToValidUTF8(string(write.Arguments[:listedArgumentBytes]), "")
		write.Arguments, _ = json.Marshal(start + "…") // A string always encodes.
	}
	r.first = append(r.first, write)
}

// refusal asks for consent to the writes. It is nil if there are none.
func (r *repeatedWrites) refusal(work string) error {
	if r.count == 0 {
		return nil
	}
	message := fmt.Sprintf("retrying %s goes back past %s, which would be made again:\n%s\n"+
		`Nothing was run. To retry all the same, add --repeat-writes (in the API, "repeat_writes": true).`,
		work, humanize.Count(r.count, "write"), humanize.Writes(r.first, r.count))
	if i := slices.IndexFunc(r.first, func(w protocol.ToolWrite) bool { return w.Outcome == protocol.ToolUnknown }); i >= 0 {
		message += "\nOr settle the unknown outcome: " + humanize.SettleAdvice(r.first[i].Run, r.first[i].Write)
	}
	return &protocol.Refusal{Kind: protocol.Conflict, Message: message, WriteCount: r.count, Writes: r.first}
}
