package main

import (
	"context"

	"github.com/spf13/cobra"

	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/local"
)

func (a *app) runDiff() *cobra.Command {
	return a.dataVerb(&cobra.Command{
		Use:   "diff ID",
		Short: "Show a run's change to a repository, and the check's result for it",
		Long: `Show a run's change to a repository: its files, with flags on tests, build files and CI, the result of
the check on that very tree, and the diff. "run apply" pushes it.`,
		Example:           "  agentfleet run diff r-7k2m9xq4-12",
		ValidArgsFunction: a.completeID(api.Run),
	}, func(cmd *cobra.Command, args []string) error {
		return show(a, cmd, local.Records, func(ctx context.Context, s *local.Session) (protocol.ChangeView, error) {
			return s.Diff(ctx, args[0])
		}, a.out.Change)
	})
}

func (a *app) offerDiff(run protocol.RunView) {
	if run.Change != nil {
		a.err.Say("To read its change:\n  %s", a.program.With("run", "diff", run.ID))
	}
}
