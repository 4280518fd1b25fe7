package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"agentfleet/internal/output/report"
	"agentfleet/internal/output/spool"
	"agentfleet/internal/output/terminal"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/local"
)

func (a *app) batch() *cobra.Command {
	return group(&cobra.Command{
		Use:     "batch",
		Aliases: []string{"batches"},
		Short:   "Run a pipeline over many tickets, and look after it",
	}, append(a.controlVerbs(api.Batch, "b-7k2m9xq4"), a.batchRun(), a.batchList(), a.batchShow(), a.batchReport(), a.batchCompare(), a.batchRetry(), a.batchDelete())...)
}

func (a *app) batchRun() *cobra.Command {
	var request protocol.BatchRequest
	choice := ticketChoice{relate: true}
	cmd := a.jobVerb(api.Batch, local.Work, &cobra.Command{
		Use:   "run NAME",
		Short: "Run a pipeline or an agent on each ticket",
		Example: `  agentfleet batch run sprint-scan --tickets Jira.csv --dry-run
  agentfleet batch run sprint-scan --tickets Jira.csv --sprint "Sprint 12" --report report.md
  agentfleet batch run sprint-scan --tickets Jira.csv --changed --fail-on 'size(changes.new) > 0'
  agentfleet batch run triage --tickets bugs.jsonl --limit 5 --max-cost 0.50 --json`,
		ValidArgsFunction: a.completeName(pipelineNames, agentNames),
	}, func(j *job, args []string) error {
		if err := j.requireVars(&request.Submission, request.Changed); err != nil {
			return err
		}
		if sameFile(choice.source, j.reportFile) {
			return errors.New("--report would overwrite the tickets; give it another name")
		}
		if choice.filter.Limit > 0 && !request.NoSkip {
			choice.filter.PipelineSkip = a.pipelineSkip(j.cmd, args[0])
		}
		file, chosen, err := a.loadTickets(j.cmd, &choice)
		// A batch that starts has the file's notices among its own, and prints them with those.
		unsaid := file.Notices
		defer func() { a.err.Notices(unsaid) }()
		if err != nil {
			return err
		}
		request.Name, j.fresh = args[0], true
		request.Trigger, request.TriggeredBy = protocol.TriggerCLI, userName()
		return j.follow(local.Work, func(ctx context.Context, s *local.Session) (string, error) {
			if err := a.checkShared(ctx, s, request.Submission); err != nil {
				return "", err
			}
			batch, err := s.SubmitBatch(ctx, chosen.Describe(request), chosen.Tickets)
			// The command may watch for hours, so it frees the tickets now that they are stored.
			chosen.Tickets = nil
			if err == nil {
				unsaid = nil
				a.err.Started("batch", protocol.Progress{Summary: batch.Summary, Counts: batch.Counts})
			}
			return batch.ID, err
		})
	})
	choice.addFlags(cmd)
	addSubmissionFlags(cmd, &request.Submission)
	a.addServerFilesFlag(cmd)
	cmd.Flags().BoolVar(&request.Changed, "changed", false, "reuse the last result of each ticket that is unchanged, and report what is new, fixed and still open")
	cmd.Flags().BoolVar(&request.NoSkip, "no-skip", false, "also run the tickets that the pipeline skips, such as finished ones")
	cmd.Flags().Var(countFlag{&request.Concurrency}, "concurrency", "run this many tickets at once (default: the batch.concurrency setting)")
	return cmd
}

// pipelineSkip gives the skip of the pipeline with a name. An agent has none, and any other failure is left for the submission to report.
func (a *app) pipelineSkip(cmd *cobra.Command, name string) string {
	detail, _ := fetch(a, cmd, local.Definitions, func(ctx context.Context, s *local.Session) (protocol.PipelineDetail, error) {
		return s.Pipeline(ctx, name)
	})
	return detail.Skip
}

func sameFile(one, other string) bool {
	first, err := os.Stat(one)
	if err != nil {
		return false
	}
	second, err := os.Stat(other)
	return err == nil && os.SameFile(first, second)
}

func (a *app) batchList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List batches, the latest first", Example: "  agentfleet batch list --limit 5"}
	return latest(a, cmd, (*local.Session).Batches, a.out.Batches, `No batches yet; "agentfleet batch run" starts one.`).verb(a, cmd)
}

func (a *app) batchShow() *cobra.Command {
	return a.dataVerb(&cobra.Command{
		Use:               "show ID",
		Short:             "Show a batch's state, and each ticket's status and run",
		Example:           "  agentfleet batch show b-7k2m9xq4\n  agentfleet batch show b-7k2m9xq4 --json | jq .counts",
		ValidArgsFunction: a.completeID(api.Batch),
	}, func(cmd *cobra.Command, args []string) error {
		r, err := fetch(a, cmd, local.Records, func(ctx context.Context, s *local.Session) (result, error) {
			return getResult(ctx, s, api.Batch, args[0])
		})
		defer r.close()
		if err != nil {
			return err
		}
		if a.json {
			return r.printJSON(a.out)
		}
		a.out.Batch(r.batch.BatchView, r.batch.Tickets.All())
		a.offerApply(r)
		a.explainPause(cmd, r, nil)
		return r.batch.Err()
	})
}

func (a *app) batchReport() *cobra.Command {
	var wanted outcome
	cmd := a.dataVerb(&cobra.Command{
		Use:               "report ID",
		Short:             "Print a batch's report as Markdown, or write it to a file",
		Example:           "  agentfleet batch report b-7k2m9xq4\n  agentfleet batch report b-7k2m9xq4 --report report.md",
		ValidArgsFunction: a.completeID(api.Batch),
	}, func(cmd *cobra.Command, args []string) error {
		if err := wanted.prepare(); err != nil {
			return err
		}
		batch, err := fetch(a, cmd, local.Records, func(ctx context.Context, s *local.Session) (*spool.Batch, error) {
			return s.SpoolBatch(ctx, args[0])
		})
		if err != nil {
			return err
		}
		defer batch.Close()
		return a.printReport(batch, &wanted)
	})
	wanted.addReportFlag(cmd)
	return cmd
}

func (a *app) printReport(batch *spool.Batch, wanted *outcome) (err error) {
	r := report.New(batch, a.program.String())
	if wanted.reportFile != "" {
		err = wanted.writeReport(a.err, r)
	}
	switch {
	case err == nil && a.json:
		err = terminal.JSONInParts(a.out, batch.Outline(), func(d *spool.Document) { batch.Fill(d, batch.Tickets.All()) })
	case err == nil && wanted.reportFile == "":
		err = r.Markdown(a.out)
	}
	if keys := r.Unreadable(); err == nil && keys != nil {
		return exitError{exitFailed, fmt.Errorf("the store is damaged, so the report lacks %s: %s", humanize.Count(len(keys), "ticket"), sanitize.List(keys, 10))}
	}
	return err
}

func (a *app) batchCompare() *cobra.Command {
	return a.dataVerb(&cobra.Command{
		Use:     "compare A B",
		Short:   "List the tickets whose results differ between two batches",
		Example: "  agentfleet batch compare b-7k2m9xq4 b-3fq6w2ha",
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return a.completeID(api.Batch)(cmd, args[min(len(args), 1):], typed)
		},
	}, func(cmd *cobra.Command, args []string) error {
		return show(a, cmd, local.Records, func(ctx context.Context, s *local.Session) (protocol.BatchComparison, error) {
			return s.CompareBatches(ctx, args[0], args[1])
		}, a.out.BatchComparison)
	})
}
