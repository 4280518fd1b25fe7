package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentfleet/internal/terminal"
	"agentfleet/protocol"
	"agentfleet/server"
	"agentfleet/server/api"
)

func (a *app) run() *cobra.Command {
	return group(&cobra.Command{
		Use:     "run",
		Aliases: []string{"runs"},
		Short:   "Look after one run: a ticket of a batch, or a single run",
		Long:    `Look after one run. "pipeline run" and "agent run" start one, and "batch run" one for each ticket.`,
	}, append(a.controlVerbs(api.Run, "r-7k2m9xq4"), a.runList(), a.runShow(), a.runRetry(), a.runApprovals(), a.runWrites(), a.runArtifact())...)
}

func (a *app) runList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List runs, the latest first", Example: "  agentfleet run list --limit 5"}
	return latest(a, cmd, (*server.Session).Runs, a.out.Runs, `No runs yet; "agentfleet pipeline run" starts one.`).verb(a, cmd)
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
		run, err := fetch(a, cmd, server.Records, func(ctx context.Context, s *server.Session) (run runWithTranscripts, err error) {
			if run.RunView, err = s.Run(ctx, args[0]); err == nil {
				run.Transcripts, err = s.Transcripts(ctx, args[0])
			}
			return run, err
		})
		if err != nil {
			return err
		}
		run.Audit = protocol.Audit(run.Transcripts)
		return present(a, run, func(run runWithTranscripts) {
			a.out.Run(run.RunView)
			a.out.Artifacts(run.Artifacts)
			if withTranscripts {
				a.out.Transcripts(run.Transcripts)
			} else {
				a.out.Timeline(run.RunView, run.Transcripts)
				a.err.Say("\nFor every prompt, reply and call, add --transcripts.")
			}
			a.offerArtifacts(run.RunView)
			a.offerApply(result{run: &run.RunView})
			a.explainPause(cmd, result{run: &run.RunView}, nil)
		})
	})
	cmd.Flags().BoolVar(&withTranscripts, "transcripts", false, "print every prompt, reply and call; --json always has them")
	return cmd
}

func (a *app) runRetry() *cobra.Command {
	var request protocol.RetryRequest
	cmd := a.jobVerb(api.Run, server.Work, &cobra.Command{
		Use:               "retry ID",
		Short:             "Run a run again from where it stopped, or from a step",
		Example:           "  agentfleet run retry r-7k2m9xq4\n  agentfleet run retry r-7k2m9xq4 --from verdict",
		ValidArgsFunction: a.completeID(api.Run),
	}, func(j *job, args []string) error {
		return j.follow(server.Work, func(ctx context.Context, s *server.Session) (string, error) {
			_, err := s.Retry(ctx, api.Run, args[0], request)
			return args[0], err
		})
	})
	cmd.Flags().StringVar(&request.From, "from", "", "start again at this `STEP`, keeping those before it")
	return cmd
}

// singleRun is "pipeline run" or "agent run"; target says which field the name goes in.
func (a *app) singleRun(cmd *cobra.Command, target func(*protocol.Submission) *string) *cobra.Command {
	var request protocol.RunRequest
	var choice ticketChoice
	a.jobVerb(api.Run, server.Work, cmd, func(j *job, args []string) (err error) {
		if err := j.announce(&request.Submission, false); err != nil {
			return err
		}
		switch onTicket := choice.source != "" || len(choice.filter.Keys) > 0; {
		case onTicket && len(args) > 1:
			return errors.New("give INPUT or --tickets, not both")
		case onTicket:
			request.Ticket, err = choice.readOne(j.cmd.Context(), a.err)
		case len(args) > 1 && args[1] != "-":
			request.Input = args[1]
		case len(args) == 1 && term.IsTerminal(int(os.Stdin.Fd())):
			return errors.New("there is no input: give INPUT, pipe it in, or choose a ticket with --tickets FILE --key KEY")
		default:
			if request.Input, err = readInput(); err == nil && request.Input == "" {
				a.err.Notices([]string{"standard input is empty, so the run has no input"})
			}
		}
		if err != nil {
			return err
		}
		*target(&request.Submission), j.fresh = args[0], true
		request.Trigger, request.TriggeredBy = protocol.TriggerCLI, userName()
		return j.follow(server.Work, func(ctx context.Context, s *server.Session) (string, error) {
			run, err := s.SubmitRun(ctx, request)
			if err == nil {
				a.err.Started("run", protocol.Progress{Summary: run.Summary})
			}
			return run.ID, err
		})
	})
	choice.addSourceFlags(cmd)
	cmd.Flags().StringArrayVar(&choice.filter.Keys, "key", nil, "run on the ticket with this `KEY`")
	addSubmissionFlags(cmd, &request.Submission)
	return cmd
}

func readInput() (string, error) {
	input, err := io.ReadAll(io.LimitReader(os.Stdin, protocol.MaxInputBytes+1))
	if len(input) > protocol.MaxInputBytes {
		return "", fmt.Errorf("the input is larger than the limit of %d MiB", protocol.MaxInputBytes>>20)
	}
	return string(input), err
}

func (c *ticketChoice) readOne(ctx context.Context, progress terminal.Screen) (*protocol.Ticket, error) {
	_, tickets, err := c.read(ctx, progress)
	if err != nil {
		return nil, err
	}
	if len(tickets) != 1 {
		return nil, fmt.Errorf("a run takes one ticket, not %d; choose it with --key, or use \"agentfleet batch run\"", len(tickets))
	}
	return &tickets[0].Ticket, nil
}
