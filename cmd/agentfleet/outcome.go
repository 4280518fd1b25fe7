package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/spf13/cobra"

	"agentfleet/internal/language/condition"
	"agentfleet/internal/output/report"
	"agentfleet/internal/output/spool"
	"agentfleet/internal/output/terminal"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
	"agentfleet/server/api"
)

// outcome is what the user wants done with a result.
type outcome struct {
	reportFile string
	format     report.Format
	failOnText string
	failOn     *condition.Condition[protocol.TicketView]
	minScore   *float64
}

// givenOutcome repeats the flags that say what becomes of the result, for a command that waits for it later.
func givenOutcome(cmd *cobra.Command) []string { return given(cmd, "report", "fail-on", "min-score") }

func (o *outcome) addFlags(cmd *cobra.Command, kind api.Kind) {
	if kind == api.Evaluation {
		cmd.Flags().Var(shareFlag{&o.minScore}, "min-score", "exit 4 if a variant's score is lower than this, such as 0.9")
		return
	}
	cmd.Flags().StringVar(&o.failOnText, "fail-on", "", "exit 4 if a result meets this `CEL` condition, such as 'vars.ready == false'")
	if kind == api.Batch {
		o.addReportFlag(cmd)
	}
}

func (o *outcome) addReportFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.reportFile, "report", "", "write the report to `FILE`, which ends in .md, .html, .csv or .json")
}

// prepare checks --fail-on and --report before any money is spent.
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
	if err := checkReplaceable(o.reportFile); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	return nil
}

// requireVars makes the fleet refuse a submission whose results would lack what --fail-on reads.
func (o *outcome) requireVars(submission *protocol.Submission, changed bool) error {
	if o.failOn == nil {
		return nil
	}
	if o.failOn.ReadsChanges() && !changed {
		return fmt.Errorf("--fail-on: %w", condition.ErrNotCompared)
	}
	submission.NeedsVars = o.failOn.Vars()
	return nil
}

func (o *outcome) writeReport(progress terminal.Screen, r report.Report) error {
	if err := replaceFile(o.reportFile, func(file io.Writer) error { return o.format(r, file) }); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	progress.Say("Wrote %s", o.reportFile)
	return nil
}

// conclude prints the result and gives the exit code. The report goes first, as printing may wait on a pager.
func (j *job) conclude(r result) error {
	if r.evaluation != nil {
		return j.concludeEvaluation(*r.evaluation)
	}
	batchReport := sync.OnceValue(func() report.Report { return report.New(r.batch, j.program.String()) })
	var reportErr error
	if j.reportFile != "" {
		reportErr = j.writeReport(j.err, batchReport())
	}
	if err := errors.Join(reportErr, j.print(r, batchReport)); err != nil {
		return j.undelivered(r.progress().ID, err)
	}
	j.err.Notices(r.asBatch().OverrunNotices())
	if r.progress().Status == protocol.Paused {
		j.offerApply(r)
		j.explainAwaited(j.err, j.kind, r.progress().Summary)
		j.explainPause(j.cmd, r, givenOutcome(j.cmd))
		return exitError{code: exitPaused}
	}
	if r.run != nil {
		r.run.Error = j.program.Respell(r.run.Error)
		j.err.RunEnded(*r.run)
		j.offerArtifacts(*r.run)
	} else if r.batch.Counts.Failed > 0 && j.json {
		// The text report has this advice in it.
		j.err.Say("To run the failed tickets again: %s", j.command("retry", r.batch.ID))
	}
	j.offerApply(r)
	return j.exitCode(r.asBatch())
}

// undelivered is the error for a result that could not be printed or written.
func (j *job) undelivered(id string, err error) error {
	return exitError{exitFailed, fmt.Errorf("%w\nThe result is kept; to get it, run: %s", err, j.command("wait", id))}
}

func (j *job) print(r result, batchReport func() report.Report) error {
	switch {
	case j.json:
		return r.printJSON(j.out)
	case r.progress().Status == protocol.Paused:
		// Only the pause is explained. "batch report" prints the results so far.
	case r.batch != nil:
		j.out.Prompts(r.prompts)
		return batchReport().Text(j.out)
	case r.run.DryRun:
		j.out.Prompts(r.prompts)
		j.out.Run(*r.run)
	default:
		if r.run.Output != "" {
			j.out.Say("%s", r.run.Output)
		}
		// Standard output holds the output alone, which may be JSON for another program.
		j.err.AgentSummary(*r.run)
	}
	return nil
}

// explainPause prints nothing for work that neither is paused nor waits for approval.
func (a *app) explainPause(cmd *cobra.Command, r result, outcome []string) {
	if r.batch != nil {
		a.err.BatchPaused(r.batch.BatchView, r.questions, a.advisor(cmd, outcome))
	} else {
		a.err.RunPaused(*r.run, a.advisor(cmd, outcome))
	}
}

func (a *app) advisor(cmd *cobra.Command, outcome []string) terminal.Advisor {
	return terminal.Advisor{Program: a.program, Kind: cmd.Parent().Name(), Outcome: outcome}
}

func (j *job) exitCode(batch *spool.Batch) error {
	if j.failOn != nil {
		keys, err := condition.Matching(j.failOn, batch.BatchView, batch.Tickets.All())
		switch err := cmp.Or(batch.Err(), err); {
		case err != nil:
			return exitError{exitFailed, fmt.Errorf("--fail-on: %w\nThe result is kept; to test it again, run: %s --fail-on CEL",
				err, j.command("wait", batch.ID))}
		case len(keys) > 0 && j.kind == api.Run:
			return exitError{exitMatched, errors.New("--fail-on matched the result")}
		case len(keys) > 0:
			return exitError{exitMatched, fmt.Errorf("--fail-on matched %s: %s", humanize.Count(len(keys), "ticket"), sanitize.List(keys, 10))}
		}
	}
	lacksOverview := batch.Overview != nil && !batch.Overview.Status.Succeeded()
	for t := range batch.Tickets.All() {
		if !t.Status.Succeeded() {
			return exitError{code: exitFailed}
		}
	}
	if err := batch.Err(); err != nil || lacksOverview || batch.BilledPastCap() {
		return exitError{exitFailed, err}
	}
	return nil
}
