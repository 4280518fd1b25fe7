package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"agentfleet/internal/condition"
	"agentfleet/internal/inert"
	"agentfleet/internal/report"
	"agentfleet/internal/terminal"
	"agentfleet/protocol"
	"agentfleet/server"
	"agentfleet/server/api"
)

// result is a run or a batch as a command leaves it.
type result struct {
	run   *protocol.RunView
	batch *protocol.BatchView
	// prompts are a dry run's.
	prompts []terminal.Prompt
	// questions are those that wait for a person.
	questions []protocol.Approval
}

func getResult(ctx context.Context, s *server.Session, kind api.Kind, id string) (result, error) {
	if kind == api.Batch {
		batch, err := s.Batch(ctx, id)
		if err != nil {
			return result{}, err
		}
		questions, err := questionsOf(ctx, s, batch)
		return result{batch: &batch, questions: questions}, err
	}
	run, err := s.Run(ctx, id)
	return result{run: &run, questions: run.Approvals}, err
}

func (r result) progress() protocol.Progress {
	if r.batch != nil {
		return protocol.Progress{Summary: r.batch.Summary, Counts: r.batch.Counts}
	}
	return protocol.Progress{Summary: r.run.Summary}
}

// asBatch gives a run as a batch of one, so that both are judged alike.
func (r result) asBatch() protocol.BatchView {
	if r.batch != nil {
		return *r.batch
	}
	run := r.run
	ticket := protocol.TicketView{Key: run.Key, Run: run.ID, Status: run.Status, Output: run.Output, Digest: run.Digest, Vars: run.Vars, Error: run.Error, Cost: run.Cost}
	if ticket.ReusedFrom = run.ReusedFrom; run.DryRun && !ticket.Reused() {
		for name := range run.Vars {
			ticket.Placeholders = append(ticket.Placeholders, name)
		}
	}
	ticket.Write = run.Write
	return protocol.BatchView{Summary: run.Summary, Tickets: []protocol.TicketView{ticket}}
}

func (r result) printJSON(out terminal.Screen) error {
	if r.batch != nil {
		return terminal.JSON(out, struct {
			*protocol.BatchView
			Prompts   []terminal.Prompt   `json:"prompts,omitzero"`
			Approvals []protocol.Approval `json:"approvals,omitempty"`
		}{r.batch, r.prompts, r.questions})
	}
	return terminal.JSON(out, struct {
		*protocol.RunView
		Prompts []terminal.Prompt `json:"prompts,omitzero"`
	}{r.run, r.prompts})
}

// mostTriedForPrompts bounds the search for a ticket whose route reached a model.
const mostTriedForPrompts = 20

// collect gets the result, and for a dry run the prompts of one ticket.
func (j *job) collect(ctx context.Context, s *server.Session, id string) (result, error) {
	r, err := getResult(ctx, s, j.kind, id)
	if err == nil && r.progress().DryRun && !j.detach {
		ran := slices.DeleteFunc(slices.Clone(r.asBatch().Tickets), func(t protocol.TicketView) bool {
			return t.Reused() || !t.Status.Answered() && t.Status != protocol.Failed
		})
		for i := 0; err == nil && len(r.prompts) == 0 && i < min(len(ran), mostTriedForPrompts); i++ {
			var transcripts []protocol.Transcript
			transcripts, err = s.Transcripts(ctx, ran[i].Run)
			r.prompts = terminal.Prompts(ran[i].Key, transcripts)
		}
	}
	if err != nil {
		return r, exitError{exitFailed, fmt.Errorf("%w\nTo get the result, run: %s", err, j.command("wait", id))}
	}
	return r, nil
}

// outcome is what the user wants done with a result.
type outcome struct {
	reportFile string
	format     report.Format
	failOnText string
	failOn     *condition.Condition[protocol.TicketView]
}

func (o *outcome) addFlags(cmd *cobra.Command, kind api.Kind) {
	cmd.Flags().StringVar(&o.failOnText, "fail-on", "", "exit 4 if a result meets this `CEL` condition, such as 'vars.ready == false'")
	if kind == api.Batch {
		o.addReportFlag(cmd)
	}
}

func (o *outcome) addReportFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.reportFile, "report", "", "write the report to `FILE`, which ends in .md, .html, .csv or .json")
}

// prepare finds out now, and not once the money is spent, whether the wishes can be met.
func (o *outcome) prepare() (err error) {
	if o.failOnText != "" {
		if o.failOn, err = condition.OnResult(o.failOnText); err != nil {
			return fmt.Errorf("--fail-on: %w", err)
		}
	}
	if o.reportFile == "" {
		return nil
	}
	if o.format, err = report.ForFile(o.reportFile); err != nil {
		return err
	}
	_, absent := os.Lstat(o.reportFile)
	file, err := os.OpenFile(o.reportFile, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	file.Close()
	if errors.Is(absent, fs.ErrNotExist) {
		return os.Remove(o.reportFile)
	}
	return nil
}

// announce has a submission refused, before it spends, if --fail-on could not judge its results.
func (o *outcome) announce(submission *protocol.Submission, changed bool) error {
	if o.failOn == nil {
		return nil
	}
	if o.failOn.ReadsChanges() && !changed {
		return fmt.Errorf("--fail-on: %w", condition.ErrNotCompared)
	}
	submission.NeedsVars = o.failOn.Vars()
	return nil
}

func (o *outcome) writeReport(progress terminal.Screen, batch protocol.BatchView) error {
	var text bytes.Buffer
	if err := o.format(&text, batch); err != nil {
		return err
	}
	if err := os.WriteFile(o.reportFile, text.Bytes(), 0o644); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	progress.Say("Wrote %s", o.reportFile)
	return nil
}

func (j *job) printDetached(r result) error {
	id := r.progress().ID
	j.err.Say("To wait for it: %s", j.command("wait", id))
	if j.json {
		return r.printJSON(j.out)
	}
	j.out.Say("%s", id)
	return nil
}

// conclude prints the result and gives the exit code. The report goes first, as a closed pipe ends the process.
func (j *job) conclude(r result) error {
	var reportErr error
	if j.reportFile != "" {
		reportErr = j.writeReport(j.err, *r.batch)
	}
	if err := errors.Join(reportErr, j.print(r)); err != nil {
		return exitError{exitFailed, fmt.Errorf("%w\nThe result is kept; to get it, run: %s", err, j.command("wait", r.progress().ID))}
	}
	if r.progress().Status == protocol.Paused {
		j.offerApply(j.cmd, r)
		j.explainPause(j.cmd, r, given(j.cmd, "report", "fail-on"))
		return exitError{code: exitPaused}
	}
	if r.run != nil {
		j.err.RunEnded(*r.run)
		j.offerArtifacts(j.cmd, *r.run)
	} else if r.batch.Counts.Failed > 0 && j.json {
		// The text report has this advice in it.
		j.err.Say("To run the failed tickets again: %s", j.command("retry", r.batch.ID))
	}
	j.offerApply(j.cmd, r)
	return j.judge(r.asBatch())
}

func (j *job) print(r result) error {
	switch {
	case j.json:
		return r.printJSON(j.out)
	case r.progress().Status == protocol.Paused:
		// The pause is the one message; "batch report" has what there is so far.
	case r.batch != nil:
		j.out.Prompts(r.prompts)
		return report.Text(j.out, *r.batch, func(words ...string) string { return j.again(j.cmd, words...).String() })
	case r.run.DryRun:
		j.out.Prompts(r.prompts)
		j.out.Run(*r.run)
	default:
		if r.run.Output != "" {
			j.out.Say("%s", r.run.Output)
		}
		// Standard output holds the output alone, which may be JSON for another program.
		j.err.Digest(*r.run)
	}
	return nil
}

// explainPause prints nothing for work that neither is paused nor waits for approval.
func (a *app) explainPause(cmd *cobra.Command, r result, outcome []string) {
	if r.batch != nil {
		a.err.BatchPaused(*r.batch, r.questions, a.advisor(cmd, outcome))
	} else {
		a.err.RunPaused(*r.run, a.advisor(cmd, outcome))
	}
}

func (a *app) advisor(cmd *cobra.Command, outcome []string) terminal.Advisor {
	return terminal.Advisor{
		Command: func(words ...string) terminal.Command { return a.again(cmd, words...) },
		Kind:    cmd.Parent().Name(), Outcome: outcome,
	}
}

func (j *job) judge(batch protocol.BatchView) error {
	if j.failOn != nil {
		keys, err := condition.Matching(j.failOn, batch)
		switch {
		case err != nil:
			return exitError{exitFailed, fmt.Errorf("--fail-on: %w\nThe result is kept; to test it again, run: %s --fail-on CEL",
				err, j.command("wait", batch.ID))}
		case len(keys) > 0 && j.kind == api.Run:
			return exitError{exitMatched, errors.New("--fail-on matched the result")}
		case len(keys) > 0:
			return exitError{exitMatched, fmt.Errorf("--fail-on matched %s: %s", terminal.Count(len(keys), "ticket"), inert.List(keys, 10))}
		}
	}
	unfinished := func(t protocol.TicketView) bool {
		return t.Status != protocol.Completed && t.Status != protocol.Skipped
	}
	if slices.ContainsFunc(batch.Tickets, unfinished) {
		return exitError{code: exitFailed}
	}
	return nil
}
