package main

import (
	"context"

	"github.com/spf13/cobra"

	"agentfleet/internal/output/spool"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/local"
)

func (a *app) run() *cobra.Command {
	return group(&cobra.Command{
		Use:     "run",
		Aliases: []string{"runs"},
		Short:   "Look after one run: a ticket of a batch, or a single run",
		Long:    `Look after one run. "pipeline run" and "agent run" start one, and "batch run" one for each ticket.`,
	}, append(a.controlVerbs(api.Run, "r-7k2m9xq4"),
		a.runList(), a.runShow(), a.runCorrect(), a.runDiff(), a.runRetry(), a.runSettle(), a.runApprovals(), a.runWrites(), a.runArtifact())...)
}

func (a *app) runList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List runs, the latest first", Example: "  agentfleet run list --limit 5"}
	limit := addLimitFlag(cmd)
	return a.dataVerb(cmd, func(cmd *cobra.Command, _ []string) error {
		return showLong(a, cmd, func(ctx context.Context, s *local.Session) (*spool.List[protocol.RunView], error) {
			runs, err := spool.Collect(s.Runs(ctx, *limit))
			if err == nil {
				a.noteLimit(runs.Len(), *limit)
			}
			return runs, err
		}, a.out.Runs, `No runs yet; "agentfleet pipeline run" starts one.`)
	})
}

type runWithTranscripts struct {
	protocol.RunView
	Transcripts []protocol.Transcript  `json:"transcripts"`
	Audit       []protocol.AuditRecord `json:"audit"`
}

func (a *app) runShow() *cobra.Command {
	var withTranscripts bool
	cmd := a.dataVerb(&cobra.Command{
		Use:               "show ID",
		Short:             "Show a run's steps, output, artifacts, and a timeline of its turns and tool calls",
		Example:           "  agentfleet run show r-7k2m9xq4-12\n  agentfleet run show r-7k2m9xq4-12 --transcripts",
		ValidArgsFunction: a.completeID(api.Run),
	}, func(cmd *cobra.Command, args []string) error {
		return show(a, cmd, local.Records, func(ctx context.Context, s *local.Session) (run runWithTranscripts, err error) {
			if run.RunView, err = s.Run(ctx, args[0]); err == nil {
				run.Transcripts, err = s.Transcripts(ctx, args[0])
			}
			run.Audit = protocol.Audit(run.Transcripts)
			return run, err
		}, func(run runWithTranscripts) {
			run.Error = a.program.Respell(run.Error)
			a.out.Run(run.RunView)
			a.out.Artifacts(run.Artifacts)
			switch {
			case run.ReusedFrom.Run != "":
				a.out.Say("\nFor the prompts and replies, show the run that was reused:\n  %s", a.program.With("run", "show", run.ReusedFrom.Run, "--transcripts"))
			case withTranscripts:
				a.out.Transcripts(run.Transcripts)
			default:
				a.out.Timeline(run.RunView, run.Transcripts)
				a.err.Say("\nFor every prompt, reply and call, add --transcripts.")
			}
			a.out.UnknownWrites(run.RunView, run.Transcripts, a.program)
			a.offerArtifacts(run.RunView)
			a.offerDiff(run.RunView)
			a.offerApply(result{run: &run.RunView})
			a.explainPause(cmd, result{run: &run.RunView}, nil)
		})
	})
	cmd.Flags().BoolVar(&withTranscripts, "transcripts", false, "print every prompt, reply and call; --json always has them")
	return cmd
}
