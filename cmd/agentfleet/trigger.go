package main

import (
	"context"

	"github.com/spf13/cobra"

	"agentfleet/protocol"
	"agentfleet/server"
)

func (a *app) trigger() *cobra.Command {
	list := a.dataVerb(&cobra.Command{
		Use:     "list",
		Short:   "List the triggers with their last and next firing, and what keeps any from firing",
		Example: "  agentfleet trigger list\n  agentfleet trigger list --json",
	}, func(cmd *cobra.Command, _ []string) error {
		triggers, err := fetch(a, cmd, server.Records, func(ctx context.Context, s *server.Session) ([]protocol.TriggerInfo, error) {
			return s.Triggers(ctx)
		})
		if err != nil {
			return err
		}
		return presentList(a, triggers, a.out.Triggers, "There are no triggers. They are written in triggers.yaml.")
	})
	return group(&cobra.Command{Use: "trigger", Aliases: []string{"triggers"}, Short: "See what starts work by itself"}, list)
}
