package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agentfleet/config/suggest"
	"agentfleet/internal/output/spool"
	"agentfleet/internal/output/terminal"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/local"
)

// verdict is a person's decision on one write.
type verdict int

const (
	leave verdict = iota
	approve
	reject
)

// maxWaits stops the retries of one write when a tracker rate-limits every request.
const maxWaits = 8

type writeList = spool.List[protocol.Write]

// applying is "batch apply" or "run apply".
type applying struct {
	*app
	cmd            *cobra.Command
	kind           api.Kind
	yes, rejectAll bool
	keys           []string
	// unsettled is set if a write that was approved or rejected is still open.
	unsettled bool
}

func (a *app) applyVerb(kind api.Kind, example string) *cobra.Command {
	p := &applying{app: a, kind: kind}
	p.cmd = a.dataVerb(&cobra.Command{
		Use:   "apply ID",
		Short: fmt.Sprintf("Show a %s's staged comments, labels and changes, and post those you approve", kind),
		Long: `Show the staged comments, labels and pull requests exactly as they would be posted. On a terminal, ask
about each; with --yes, post all; otherwise post nothing. Posting a change pushes its branch and opens a
draft pull request. No model is called, and nothing is posted twice.`,
		Example:           fmt.Sprintf("  agentfleet %[1]s apply %[2]s\n  agentfleet %[1]s apply %[2]s --yes", kind, example),
		ValidArgsFunction: a.completeID(kind),
	}, func(_ *cobra.Command, args []string) error { return p.apply(args[0]) })
	p.cmd.Flags().BoolVarP(&p.yes, "yes", "y", false, "post all without asking")
	p.cmd.Flags().BoolVar(&p.rejectAll, "reject", false, "turn all down, so that no later apply posts them")
	p.cmd.MarkFlagsMutuallyExclusive("yes", "reject")
	if kind == api.Batch {
		p.cmd.Flags().StringArrayVar(&p.keys, "key", nil, "take only the ticket with this `KEY`; may be repeated")
	}
	return p.cmd
}

func (a *app) runWrites() *cobra.Command {
	return a.dataVerb(&cobra.Command{
		Use:     "writes",
		Short:   "List the comments, labels and changes that wait to be applied, in all runs",
		Example: "  agentfleet run writes",
	}, func(cmd *cobra.Command, _ []string) error {
		return showLong(a, cmd, func(ctx context.Context, s *local.Session) (*writeList, error) {
			return spool.Collect(s.OpenWrites(ctx))
		}, a.out.Writes, "Nothing is staged.")
	})
}

// offerApply prints the command that posts the work's staged writes, if it has any.
func (a *app) offerApply(r result) {
	kind, open, triedBefore := api.Batch, 0, 0
	if r.run != nil {
		kind = api.Run
	}
	for t := range r.asBatch().Tickets.All() {
		if t.Write != nil && t.Write.Status.Open() {
			if open++; t.Write.Status.WentWrong() {
				triedBefore++
			}
		}
	}
	if open == 0 {
		return
	}
	note := ""
	if triedBefore > 0 {
		note = fmt.Sprintf(" (%d tried before)", triedBefore)
	}
	a.err.Say("\nWrites are staged for %s%s. To review and post them:\n  %s",
		humanize.Count(open, "ticket"), note, a.program.With(string(kind), "apply", r.progress().ID))
}

// apply closes its session while a person reads, since an open session may lock the workspace's store.
func (p *applying) apply(id string) error {
	writes, err := fetch(p.app, p.cmd, local.Records, func(ctx context.Context, s *local.Session) (*writeList, error) {
		// A person who may not decide is told so before being asked about each write.
		if p.yes || p.rejectAll || canAsk() {
			about, err := s.About(ctx)
			if err := cmp.Or(err, about.Caller.Require(protocol.Approver)); err != nil {
				return nil, err
			}
		}
		return s.Writes(ctx, p.kind, id)
	})
	if err != nil {
		return err
	}
	defer writes.Close()
	if len(p.keys) > 0 {
		if writes, err = p.choose(id, writes); err != nil {
			return err
		}
	}
	verdicts, outcomes := p.review(writes), &writeList{}
	defer outcomes.Close()
	if slices.ContainsFunc(verdicts, func(v verdict) bool { return v != leave }) {
		_, err = fetch(p.app, p.cmd, local.Posting, func(ctx context.Context, s *local.Session) (struct{}, error) {
			return struct{}{}, p.execute(ctx, s, writes, verdicts, outcomes)
		})
	}
	for place := outcomes.Len(); place < writes.Len() && outcomes.Err() == nil; place++ {
		outcomes.Add(writes.At(place))
	}
	if lost := cmp.Or(writes.Err(), outcomes.Err()); lost != nil {
		return exitError{exitFailed, lost}
	}
	p.summarize(id, outcomes)
	if p.json {
		err = errors.Join(err, terminal.JSONList(p.out, outcomes))
	}
	if _, coded := errors.AsType[exitError](err); !coded && (err != nil || p.unsettled) {
		return exitError{exitFailed, err}
	}
	return err
}

// choose keeps the writes of the tickets that --key names.
func (p *applying) choose(id string, writes *writeList) (*writeList, error) {
	wanted, found, chosen := map[string]bool{}, map[string]bool{}, &writeList{}
	for _, key := range p.keys {
		wanted[ticket.Fold(key)] = true
	}
	var known []string
	for w := range writes.All() {
		if known = append(known, w.Key); wanted[ticket.Fold(w.Key)] {
			found[ticket.Fold(w.Key)] = true
			chosen.Add(w)
		}
	}
	if err := cmp.Or(writes.Err(), chosen.Err()); err != nil {
		return nil, err
	}
	for _, key := range p.keys {
		if !found[ticket.Fold(key)] {
			return nil, fmt.Errorf("%s has no write for %.80q%s", id, key, suggest.Hint(key, known))
		}
	}
	return chosen, nil
}

// review shows each open write, and gives a verdict for every write.
func (p *applying) review(writes *writeList) []verdict {
	verdicts, forAll := make([]verdict, writes.Len()), leave
	if p.yes {
		forAll = approve
	} else if p.rejectAll {
		forAll = reject
	}
	asking := forAll == leave && canAsk()
	answers, screen := bufio.NewScanner(os.Stdin), p.out
	if asking || p.json {
		screen = p.err
	}
	for i := range verdicts {
		w := writes.At(i)
		if !w.Status.Open() {
			continue
		}
		if asking || !p.json && !p.rejectAll {
			screen.Preview(w, p.program)
		}
		if verdicts[i] = forAll; !asking {
			continue
		}
		switch p.ask(answers, w) {
		case "y":
			verdicts[i] = approve
		case "r":
			verdicts[i] = reject
		case "a":
			verdicts[i], forAll, asking = approve, approve, false
		case "q":
			return verdicts
		}
	}
	return verdicts
}

func (p *applying) ask(answers *bufio.Scanner, w protocol.Write) string {
	action := "Post to " + w.Key
	if w.Change != nil {
		action = "Push " + w.Change.Branch
	}
	for {
		fmt.Fprintf(p.err, "%s? [y]es, [N]ot now, [r]eject, [a]ll from here, [q]uit asking: ", sanitize.Line(action, 0))
		if !answers.Scan() {
			p.err.Say("")
			return "q"
		}
		answer := strings.ToLower(strings.TrimSpace(answers.Text()))
		for _, word := range []string{"not now", "yes", "reject", "all", "quit"} {
			if strings.HasPrefix(word, answer) {
				p.err.Say("")
				return word[:1]
			}
		}
	}
}

// execute posts or rejects the writes, and adds each to outcomes as it stands afterwards. Ctrl-C stops it between two writes.
func (p *applying) execute(ctx context.Context, s *local.Session, writes *writeList, verdicts []verdict, outcomes *writeList) error {
	interrupted, release := p.onInterrupt(func() { os.Exit(exitLeft) })
	defer release()
	// A client reconnects only to a fleet that has answered it once. This request lets it survive the exit of the fleet's host.
	if _, err := s.About(ctx); err != nil {
		return err
	}
	by, printed, halted := userName(), map[string]bool{}, map[protocol.WriteKind]bool{}
	for i := range verdicts {
		w := writes.At(i)
		if err := cmp.Or(writes.Err(), outcomes.Err()); err != nil {
			return err
		}
		if verdicts[i] == leave || halted[w.Kind] {
			outcomes.Add(w)
			continue
		}
		if interrupted.Err() != nil {
			return exitError{code: exitLeft}
		}
		var outcome protocol.Applied
		var err error
		if decision := (protocol.WriteDecision{Digest: w.Digest, By: by}); verdicts[i] == reject {
			outcome.Write, err = s.RejectWrite(ctx, w.Run, decision)
		} else {
			outcome, err = p.post(ctx, interrupted, s, w.Run, decision)
		}
		p.unsettled = p.unsettled || err != nil || outcome.Status.Open()
		if protocol.IsRefusal(err, protocol.Conflict) {
			if !printed[err.Error()] {
				p.err.Say("%s  left as it is: %s", sanitize.Line(cmp.Or(w.Key, w.Run), 0), p.program.Respell(err.Error()))
			}
			printed[err.Error()] = true
			outcomes.Add(w)
			continue
		}
		if err != nil {
			return err
		}
		outcomes.Add(outcome.Write)
		if p.err.WriteOutcome(outcome.Write); outcome.Halt || outcome.WaitMS > 0 {
			p.err.Say("Stopped, since any other write of its kind would fare the same.")
			halted[w.Kind] = true
		}
	}
	return nil
}

func (p *applying) post(ctx, interrupted context.Context, s *local.Session, run string, decision protocol.WriteDecision) (protocol.Applied, error) {
	for waits := 0; ; waits++ {
		outcome, err := s.ApplyWrite(ctx, run, decision)
		if err != nil || outcome.WaitMS == 0 || waits == maxWaits {
			return outcome, err
		}
		wait := time.Duration(outcome.WaitMS) * time.Millisecond
		p.err.Say("Waiting %s for %s.", max(wait.Round(time.Second), time.Second), outcome.Waiting)
		select {
		case <-interrupted.Done():
			return outcome, exitError{code: exitLeft}
		case <-time.After(wait):
		}
	}
}

func (p *applying) summarize(id string, writes *writeList) {
	if writes.Len() == 0 {
		p.err.Say("%s has nothing staged. --comment stages each ticket's result, except in a dry run. A change is staged once its check passes.", id)
		return
	}
	counts := map[protocol.WriteStatus]int{}
	for w := range writes.All() {
		counts[w.Status]++
	}
	p.err.Say("Writes of %s: %s.", id, terminal.WriteCounts(counts))
	if counts[protocol.WriteSuperseded] > 0 {
		p.err.Say("To see the newer writes that wait:\n  %s", p.program.With("run", "writes"))
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(counts)), protocol.WriteStatus.Open) {
		again := p.program.With(string(p.kind), "apply", id)
		for _, key := range p.keys {
			again = again.With("--key", key)
		}
		p.err.Say("To post what is left:\n  %s", again.With("--yes"))
	}
}
