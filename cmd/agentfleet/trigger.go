package main

import (
	"github.com/spf13/cobra"

	"agentfleet/protocol"
	"agentfleet/server/local"
)

func (a *app) trigger() *cobra.Command {
	list := listing[protocol.TriggerInfo]{
		need: local.Records, get: (*local.Session).Triggers, text: func(triggers []protocol.TriggerInfo) { a.out.Triggers(triggers, a.program) },
		none: "There are no triggers. They are written in triggers.yaml.",
	}.verb(a, &cobra.Command{
		Use:     "list",
		Short:   "List the triggers with their last and next firing, and what keeps any from firing",
		Example: "  agentfleet trigger list\n  agentfleet trigger list --json",
	})
	return group(&cobra.Command{Use: "trigger", Aliases: []string{"triggers"}, Short: "See what starts work by itself"}, list)
}
