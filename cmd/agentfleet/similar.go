package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/screen"
	"agentfleet/internal/ticket/similar"
	"agentfleet/protocol"
)

func (a *app) similarTickets() *cobra.Command {
	var choice ticketChoice
	top := 5
	cmd := a.dataVerb(&cobra.Command{
		Use:   "similar",
		Short: "List the tickets that are most like each chosen ticket, with no model",
		Long:  "The filters choose the tickets to ask about. Their matches come from the whole file, except for its restricted tickets.",
		Example: `  agentfleet ticket similar --tickets Jira.csv --sprint "Sprint 12"
  agentfleet ticket similar --tickets Jira.csv --key APP-7 --top 10 --json`,
	}, func(cmd *cobra.Command, _ []string) error {
		options, err := a.options(cmd, slog.LevelWarn)
		if err != nil {
			return err
		}
		file, batch, err := a.readTickets(cmd, &choice)
		if err != nil {
			return err
		}
		places := make(map[string]int, len(file.Tickets))
		for place, t := range file.Tickets {
			places[t.Key] = place
		}
		var queries []int
		restricted := 0
		for _, next := range batch.Tickets {
			if ticket.Restriction(next.Ticket) != "" {
				restricted++
			} else if next.Skip {
				continue
			}
			queries = append(queries, places[next.Key])
		}
		if restricted > 0 {
			a.err.Say("Left out of the comparison: %s.", humanize.Count(restricted, "restricted ticket"))
		}
		search, results := similar.New(file.Tickets, queries), make([]protocol.Similar, len(queries))
		for i, matches := range search.Find(top) {
			results[i] = protocol.Similar{Key: file.Tickets[queries[i]].Key, Similar: matches}
		}
		return present(a, results, func(results []protocol.Similar) {
			pass := screen.Pass{Screen: screen.New(options.Settings.Redact)}
			a.err.TicketFile(choice.name(), file)
			a.out.Similar(results, search.Twins(), func(key string) protocol.Ticket {
				t := file.Tickets[places[key]]
				shown := protocol.Ticket{Key: key, Title: t.Title, Status: t.Status, Restricted: ticket.Restriction(t) != ""}
				return pass.Ticket(protocol.BatchTicket{Ticket: shown}).Ticket
			})
		})
	})
	choice.addFlags(cmd)
	cmd.Flags().Var(countFlag{&top}, "top", "list this many matches for each ticket")
	return cmd
}
