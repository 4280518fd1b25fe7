package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/local"
)

const afterDeleting = `Recorded spend stays. "agentfleet store compact" gives an embedded store's space back, and wipes the deleted text from its file.`

func (a *app) batchDelete() *cobra.Command {
	var yes bool
	cmd := a.dataVerb(&cobra.Command{
		Use:   "delete ID",
		Short: "Delete a batch that has ended, with its staged writes",
		Long: `Delete a batch that has ended, with its results, transcripts and staged writes.
A result that a later batch reuses stays until that batch is deleted too. Recorded spend stays.`,
		Example:           "  agentfleet batch delete b-7k2m9xq4",
		ValidArgsFunction: a.completeID(api.Batch),
	}, func(cmd *cobra.Command, args []string) error {
		if err := a.confirm(cmd.Context(), yes, fmt.Sprintf("delete batch %.40q with its staged writes", args[0])); err != nil {
			return err
		}
		deleted, err := fetch(a, cmd, local.Records, func(ctx context.Context, s *local.Session) (protocol.DeletedBatch, error) {
			return s.DeleteBatch(ctx, args[0])
		})
		if err != nil {
			return err
		}
		return present(a, deleted, func(d protocol.DeletedBatch) {
			a.out.Say("Deleted batch %s, of %s.", d.ID, humanize.Count(d.Tickets, "ticket"))
			if d.Kept > 0 {
				a.out.Say("What later batches reuse stays until they are deleted too: %s, counting an overview's.", humanize.Count(d.Kept, "run"))
			}
			a.out.Say(afterDeleting)
		})
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "delete without asking")
	return cmd
}

func (a *app) ticketDelete() *cobra.Command {
	var yes bool
	var project string
	cmd := a.dataVerb(&cobra.Command{
		Use:   "delete KEY",
		Short: "Delete all that is stored about a ticket, in every batch",
		Long: `Delete a ticket's text, results, transcripts, corrections and staged writes from the store, and erase its
text from related tickets' runs and from overviews. Nothing changes in the tracker, and recorded spend stays.`,
		Example: "  agentfleet ticket delete SHOP-412",
	}, func(cmd *cobra.Command, args []string) error {
		request := protocol.TicketDeletion{Key: args[0]}
		if cmd.Flags().Changed("project") {
			request.Project = &project
		}
		if err := a.confirm(cmd.Context(), yes, fmt.Sprintf("delete all that is stored about the ticket %.80q", args[0])); err != nil {
			return err
		}
		deleted, err := fetch(a, cmd, local.Records, func(ctx context.Context, s *local.Session) (protocol.DeletedTicket, error) {
			return s.DeleteTicket(ctx, request)
		})
		if err != nil {
			return err
		}
		return present(a, deleted, func(d protocol.DeletedTicket) {
			a.out.Say("Deleted %s and %s of %s. Its text is erased from the batches, and from %s of related tickets.", humanize.Count(d.Runs, "run"),
				humanize.Count(d.Corrections, "correction"), d.Key, humanize.Count(d.Related, "run"))
			a.out.Say(afterDeleting)
		})
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "delete without asking")
	cmd.Flags().StringVar(&project, "project", "", "the ticket's `PROJECT`, if several have its key")
	return cmd
}
