package service

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"agentfleet/internal/store"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// SettleWrite records whether a write with an unknown outcome happened, and retries the run if it failed at that
// write. Repeating a recorded answer changes nothing, and giving the opposite answer is a Conflict.
func (s *Service) SettleWrite(ctx context.Context, who Principal, id string, verdict protocol.Verdict) (settled protocol.Settled, err error) {
	if err := s.allow(ctx, who, protocol.Approver, id, protocol.NoSuchRun); err != nil {
		return protocol.Settled{}, err
	}
	switch {
	case len(verdict.By) > maxLabelBytes || len(verdict.Reason) > maxReasonBytes || len(verdict.Output) > protocol.MaxOutputBytes:
		return settled, protocol.Refuse(protocol.TooLarge, "%s %d MiB", protocol.Phrase{
			Full: fmt.Sprintf("by is limited to %d bytes, reason to %d, and output to", maxLabelBytes, maxReasonBytes),
			Page: "the output is limited to",
		}, protocol.MaxOutputBytes>>20)
	case verdict.Output != "" && !verdict.Happened:
		return settled, protocol.Refuse(protocol.Invalid, "a write that did not happen has no output; leave the output out")
	case !utf8.ValidString(verdict.Output):
		return settled, protocol.Refuse(protocol.Invalid, "the output must be UTF-8 text")
	}
	if err := s.sign(ctx, who, &verdict.By); err != nil {
		return settled, err
	}
	var canRetry bool
	err = txn.Retrying(func() (err error) {
		settled.ToolWrite, canRetry, err = s.recordVerdict(ctx, id, &verdict)
		return err
	})
	if err != nil || !canRetry {
		return settled, err
	}
	// A Conflict here means that somebody else has retried the run, or that the retry needs consent to repeat writes.
	if err = s.RetryRun(ctx, who, id, protocol.RetryRequest{}); protocol.IsRefusal(err, protocol.Conflict) {
		return settled, nil
	}
	settled.Retried = err == nil
	return settled, err
}

// recordVerdict saves a verdict, and reports whether the run can be retried now. It sets verdict.Write,
// so that a second try after a conflict settles the same write.
func (s *Service) recordVerdict(ctx context.Context, id string, verdict *protocol.Verdict) (_ protocol.ToolWrite, canRetry bool, _ error) {
	run, plan, err := s.dispatcher.Load(ctx, id)
	if err != nil {
		return protocol.ToolWrite{}, false, err
	}
	transcripts, err := s.transcripts(ctx, run, plan)
	if err != nil {
		return protocol.ToolWrite{}, false, err
	}
	var open []protocol.ToolWrite
	if run.State.Status.Ended() {
		open = protocol.UnknownWrites(transcripts)
	}
	write, err := findWrite(run, verdict.Write, open, settledWrites(transcripts))
	if err != nil {
		return write, false, err
	}
	write.Run, write.Key, verdict.Write = run.ID, run.Key, write.Write
	switch said := write.Verdict; {
	case said == nil:
	case said.Happened != verdict.Happened:
		return write, false, protocol.Refuse(protocol.Conflict,
			"it is settled already: %s%s", humanize.Verdict(*said),
			protocol.Advice("\nTo run the step again: agentfleet run retry %s --from %s", id, write.Step))
	case verdict.Output == "" || verdict.Output == said.Output || run.State.Status != protocol.Failed:
		// Only a failed run can still use an output that the first answer lacked.
		return write, false, nil
	}
	if *verdict, err = s.store.SaveVerdict(ctx, run, write.Step, *verdict); err != nil {
		return write, false, err
	}
	write.Accept(verdict)
	stopped := func(w protocol.ToolWrite) bool { return !run.Steps[w.Step].Status.Answered() }
	blocked := slices.ContainsFunc(open, func(other protocol.ToolWrite) bool { return other.Write != write.Write && stopped(other) })
	return write, run.State.Status == protocol.Failed && run.Work.Lifecycle != protocol.WorkCancelled && stopped(write) && !blocked, nil
}

func settledWrites(transcripts []protocol.Transcript) (writes []protocol.ToolWrite) {
	for _, transcript := range transcripts {
		for _, entry := range transcript.Journal() {
			if entry.Tool != nil && entry.Tool.Verdict != nil {
				writes = append(writes, protocol.ToolWrite{Step: transcript.Step, Attempt: entry.Attempt, ToolUse: *entry.Tool})
			}
		}
	}
	return writes
}

// findWrite finds the write with an id. The id may be empty only if the run has had just one unknown write in
// total. Otherwise an answer that is sent twice could settle a new write that the first answer caused.
func findWrite(run *store.Run, id string, open, settled []protocol.ToolWrite) (protocol.ToolWrite, error) {
	all := slices.Concat(open, settled)
	if i := slices.IndexFunc(all, func(w protocol.ToolWrite) bool { return w.Write == id || id == "" && len(all) == 1 }); i >= 0 {
		return all[i], nil
	}
	if !run.State.Status.Ended() {
		return protocol.ToolWrite{}, protocol.Refuse(protocol.Conflict, "run %s has not ended; wait for it, or cancel it first", run.ID)
	}
	if len(open) == 0 {
		return protocol.ToolWrite{}, protocol.Refuse(protocol.Conflict,
			"run %s has no write whose outcome is unknown%s", run.ID, protocol.Advice("; `agentfleet run show %s` lists its calls", run.ID))
	}
	var list strings.Builder
	for _, write := range open[:min(len(open), listedWrites)] {
		list.WriteString("\n  " + write.Write + "  " + humanize.Write(write))
	}
	return protocol.ToolWrite{}, protocol.Refuse(protocol.Invalid, "name one of the unknown writes of run %s%s:%s",
		run.ID, protocol.Advice(` with --write (in the API, "write")`), list.String())
}
