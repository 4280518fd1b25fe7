package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/local"
)

func (a *app) runRetry() *cobra.Command {
	var request protocol.RetryRequest
	cmd := a.jobVerb(api.Run, local.Work, &cobra.Command{
		Use:               "retry ID",
		Short:             "Run a run again from where it stopped, or from a step",
		Example:           "  agentfleet run retry r-7k2m9xq4\n  agentfleet run retry r-7k2m9xq4 --from verdict",
		ValidArgsFunction: a.completeID(api.Run),
	}, func(j *job, args []string) error {
		return j.retry(&request, func(ctx context.Context, s *local.Session) (string, error) {
			_, err := s.Retry(ctx, api.Run, args[0], request)
			return args[0], err
		})
	})
	cmd.Flags().StringVar(&request.From, "from", "", "start again at this `STEP`, keeping those before it")
	addRepeatFlag(cmd, &request)
	return cmd
}

func (a *app) batchRetry() *cobra.Command {
	var request protocol.RetryRequest
	cmd := a.jobVerb(api.Batch, local.Work, &cobra.Command{
		Use:               "retry ID",
		Short:             "Run a batch's failed tickets or overview again, keeping the steps and turns that finished",
		Example:           "  agentfleet batch retry b-7k2m9xq4\n  agentfleet batch retry b-7k2m9xq4 --key OPS-7",
		ValidArgsFunction: a.completeID(api.Batch),
	}, func(j *job, args []string) error {
		return j.retry(&request, func(ctx context.Context, s *local.Session) (string, error) {
			reply, err := s.Retry(ctx, api.Batch, args[0], request)
			switch {
			case err != nil:
			case reply.Retried == 0 && reply.Counts.Pending == 0 && !reply.Status.Ended():
				a.err.Say("Making the overview of %s", args[0])
			case reply.Retried == 0:
				a.err.Say("Nothing to retry: no ticket of %s has failed.", args[0])
			default:
				a.err.Say("Retrying %s of %s", humanize.Count(reply.Retried, "ticket"), args[0])
			}
			return args[0], err
		})
	})
	cmd.Flags().StringArrayVar(&request.Keys, "key", nil, "retry only the ticket with this `KEY`; may be repeated")
	addRepeatFlag(cmd, &request)
	return cmd
}

func addRepeatFlag(cmd *cobra.Command, request *protocol.RetryRequest) {
	cmd.Flags().BoolVar(&request.RepeatWrites, "repeat-writes", false, "go back past writes that were made, and make them again")
}

// retry follows the work, and tries once more if it was refused for its writes and a person then agrees. No
// session is open while the person decides.
func (j *job) retry(request *protocol.RetryRequest, start begin) error {
	err := j.follow(local.Work, start)
	refusal, refused := errors.AsType[*protocol.Refusal](err)
	if !refused || len(refusal.Writes) == 0 || !canAsk() {
		return err
	}
	j.err.Say("This retry goes back past %s:\n%s", humanize.Count(refusal.WriteCount, "write"), humanize.Writes(refusal.Writes, refusal.WriteCount))
	fmt.Fprint(j.err, "Run the steps again, and repeat their writes? [y/N] ")
	answers := bufio.NewScanner(os.Stdin)
	if !answers.Scan() || !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answers.Text()))) {
		return errors.New("nothing was run")
	}
	request.RepeatWrites = true
	return j.follow(local.Work, start)
}

func (a *app) runSettle() *cobra.Command {
	var happened, didNotHappen bool
	answer := api.Settlement{By: userName(), Happened: &happened}
	cmd := a.jobVerb(api.Run, local.Work, &cobra.Command{
		Use:   "settle ID",
		Short: "Say whether a write with an unknown outcome happened, and go on",
		Long: `Say whether a write with an unknown outcome happened. Look at what it writes to first.
A run that failed at the write then goes on: past it if it happened, and by making it if it did not.`,
		Example: `  agentfleet run settle r-7k2m9xq4 --write post.1 --happened
  agentfleet run settle r-7k2m9xq4 --write post.1 --did-not-happen --reason "not in the channel"`,
		ValidArgsFunction: a.completeID(api.Run),
	}, func(j *job, args []string) error {
		if happened == didNotHappen {
			return errors.New("give either --happened or --did-not-happen")
		}
		return j.follow(local.Work, func(ctx context.Context, s *local.Session) (string, error) {
			settled, err := s.Settle(ctx, args[0], answer)
			if err == nil {
				a.err.Settled(settled, a.program)
			}
			return args[0], err
		})
	})
	flags := cmd.Flags()
	flags.StringVar(&answer.Write, "write", "", "the write's `ID`, which \"run show\" prints; needed if the run has had several")
	flags.BoolVar(&happened, "happened", false, "the write took effect, so it is not made again")
	flags.BoolVar(&didNotHappen, "did-not-happen", false, "the write took no effect, so it may be made")
	flags.StringVar(&answer.Output, "output", "", "with --happened, the `TEXT` or JSON that the tool would have answered")
	flags.StringVar(&answer.Reason, "reason", "", "how you know, as `TEXT` for the record")
	return cmd
}
