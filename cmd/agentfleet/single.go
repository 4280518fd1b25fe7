package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/local"
)

// single is "pipeline run" or "agent run".
type single struct {
	request      protocol.RunRequest
	choice       ticketChoice
	stdin        stdin
	waitForStdin bool
}

// singleRun makes the command; target says which field the name goes in.
func (a *app) singleRun(cmd *cobra.Command, target func(*protocol.Submission) *string) *cobra.Command {
	r := &single{choice: ticketChoice{relate: true}, stdin: stdin{file: os.Stdin, progress: a.err, timeout: stdinTimeout}}
	request := &r.request
	a.jobVerb(api.Run, local.Work, cmd, func(j *job, args []string) error {
		if err := j.requireVars(&request.Submission, false); err != nil {
			return err
		}
		if err := r.readSubject(j, args[1:]); err != nil {
			return err
		}
		*target(&request.Submission), j.fresh = args[0], true
		request.Trigger, request.TriggeredBy = protocol.TriggerCLI, userName()
		return r.stdin.missed(j.follow(local.Work, func(ctx context.Context, s *local.Session) (string, error) {
			if err := a.checkShared(ctx, s, request.Submission); err != nil {
				return "", err
			}
			run, err := s.SubmitRun(ctx, *request)
			if err == nil {
				a.err.Started("run", protocol.Progress{Summary: run.Summary})
			}
			return run.ID, err
		}))
	})
	r.choice.addSourceFlags(cmd)
	cmd.Flags().StringArrayVar(&r.choice.filter.Keys, "key", nil, "run on the ticket with this `KEY`")
	cmd.Flags().BoolVar(&r.waitForStdin, "stdin", false, "wait for standard input however long it takes, and send it after INPUT")
	addSubmissionFlags(cmd, &request.Submission)
	a.addServerFilesFlag(cmd)
	return cmd
}

// readSubject gives the request its ticket or its input.
func (r *single) readSubject(j *job, input []string) (err error) {
	switch onTicket := r.choice.source != "" || len(r.choice.filter.Keys) > 0; {
	case onTicket && len(input) > 0:
		return errors.New("give INPUT or --tickets, not both")
	case onTicket && r.waitForStdin:
		return errors.New("give --stdin or --tickets, not both; --tickets - reads the tickets from standard input")
	case onTicket:
		return r.readTicket(j)
	case len(input) > 0 && input[0] != "-":
		r.request.Input, err = r.stdin.after(input[0], r.waitForStdin)
	case len(input) == 0 && !r.waitForStdin && isTerminal(r.stdin.file):
		return errors.New("there is no input: give INPUT, pipe it in, or choose a ticket with --tickets FILE --key KEY")
	default:
		if r.request.Input, err = r.stdin.read(); err == nil && r.request.Input == "" {
			r.stdin.progress.Notices([]string{"standard input is empty, so the run has no input"})
		}
	}
	return err
}

func (r *single) readTicket(j *job) error {
	_, chosen, err := j.readTickets(j.cmd, &r.choice)
	switch {
	case err != nil:
		return err
	case len(chosen.Tickets) != 1:
		return fmt.Errorf("a run takes one ticket, not %d; choose it with --key, or use \"agentfleet batch run\"", len(chosen.Tickets))
	case !r.stdin.is(r.choice.source) && r.stdin.hasText():
		return fmt.Errorf("there is text on standard input, and a run takes that or --tickets, not both; "+
			"to leave standard input alone, as a loop that reads it must, add < %s", os.DevNull)
	}
	r.request.Ticket, r.request.IncludeRestricted = &chosen.Tickets[0].Ticket, r.choice.filter.IncludeRestricted
	return nil
}
