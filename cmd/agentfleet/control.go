package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/local"
)

// controlVerbs are the verbs that runs, batches and evaluations share.
func (a *app) controlVerbs(kind api.Kind, example string) []*cobra.Command {
	noun := string(kind)
	wait := a.jobVerb(kind, local.Records, &cobra.Command{
		Use:               "wait ID",
		Short:             "Wait until the " + kind.Noun() + " ends or pauses, and print its result",
		Example:           fmt.Sprintf("  agentfleet %s wait %s", noun, example),
		ValidArgsFunction: a.completeID(kind),
	}, func(j *job, args []string) error {
		return j.follow(local.Records, func(context.Context, *local.Session) (string, error) { return args[0], nil })
	})

	var request protocol.ResumeRequest
	resume := a.jobVerb(kind, local.Work, &cobra.Command{
		Use:               "resume ID",
		Short:             "Go on with a paused " + kind.Noun() + ", paying for nothing twice",
		Example:           fmt.Sprintf("  agentfleet %[1]s resume %[2]s\n  agentfleet %[1]s resume %[2]s --max-cost 25", noun, example),
		ValidArgsFunction: a.completeID(kind),
	}, func(j *job, args []string) error {
		return j.follow(local.Work, func(ctx context.Context, s *local.Session) (string, error) {
			return args[0], s.Resume(ctx, kind, args[0], request)
		})
	})
	resume.Flags().Var(moneyFlag{&request.MaxCost}, "max-cost", "a new cap, which includes what is already spent")

	cancel := a.dataVerb(&cobra.Command{
		Use:               "cancel ID",
		Short:             "Stop the " + kind.Noun() + ", calls in flight included",
		Example:           fmt.Sprintf("  agentfleet %s cancel %s", noun, example),
		ValidArgsFunction: a.completeID(kind),
	}, func(cmd *cobra.Command, args []string) error { return a.cancel(cmd, kind, args[0]) })
	if kind == api.Evaluation {
		// An evaluation stages no write, and asks for no approval.
		return []*cobra.Command{wait, resume, cancel}
	}
	return []*cobra.Command{wait, resume, cancel, a.applyVerb(kind, example), a.decisionVerb(kind, example, true), a.decisionVerb(kind, example, false)}
}

// cancel reads the whole result only for --json, since a batch may have many tickets.
func (a *app) cancel(cmd *cobra.Command, kind api.Kind, id string) error {
	var reached protocol.Progress
	cancelled, err := fetch(a, cmd, local.Records, func(ctx context.Context, s *local.Session) (_ result, err error) {
		if err := s.Cancel(ctx, kind, id); err != nil {
			return result{}, err
		}
		if reached, err = s.Progress(ctx, kind, id); err == nil && awaitsOwnCalls(kind, reached.Summary) {
			// Only a worker can reach the provider, and a command that only reads the store has none.
			if err := s.Reconnect(ctx, local.Decision); err != nil {
				return result{}, err
			}
			a.linger(ctx, s, kind, id)
			reached, err = s.Progress(ctx, kind, id)
		}
		if err != nil || !a.json {
			return result{}, err
		}
		return getResult(ctx, s, kind, id)
	})
	defer cancelled.close()
	switch {
	case err != nil:
		return err
	case a.json:
		return cancelled.printJSON(a.out)
	}
	a.out.Cancelled(kind.Noun(), reached)
	a.explainAwaited(a.out, kind, reached.Summary)
	return nil
}
