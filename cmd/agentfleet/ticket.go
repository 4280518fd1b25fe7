package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"agentfleet/config"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/option"
	"agentfleet/internal/ticket/screen"
	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/source"
	"agentfleet/internal/ticket/submit"
	"agentfleet/internal/ticket/tracker"
	"agentfleet/protocol"
)

func (a *app) ticket() *cobra.Command {
	var choice ticketChoice
	list := a.dataVerb(&cobra.Command{
		Use:   "list",
		Short: "List the tickets that a file and filters give, with counts",
		Example: `  agentfleet ticket list --tickets Jira.csv
  agentfleet ticket list --tickets Jira.csv --sprint "Sprint 12" --type Bug --json
  agentfleet ticket list --tickets "jira:project = OPS AND sprint in openSprints()"
  agentfleet ticket list --tickets export.csv --map key=Ref --map title=Subject`,
	}, func(cmd *cobra.Command, _ []string) error {
		file, batch, err := a.readTickets(cmd, &choice)
		if err != nil {
			return err
		}
		pass := screen.Pass{Screen: screen.New(config.Redaction{}), IncludeRestricted: choice.filter.IncludeRestricted}
		for i, next := range batch.Tickets {
			batch.Tickets[i] = pass.Ticket(next)
		}
		a.err.Notices(humanize.Screening(pass.Counts, option.Flags))
		return present(a, batch.Tickets, func(tickets []protocol.BatchTicket) {
			a.err.TicketFile(choice.name(), file)
			a.out.Tickets(tickets)
		})
	})
	choice.addFlags(list)
	return group(&cobra.Command{Use: "ticket", Aliases: []string{"tickets"}, Short: "See how a ticket file is read, find duplicates, or delete a ticket"},
		list, a.similarTickets(), a.ticketDelete())
}

// ticketChoice is the flags that name a source of tickets and choose among them.
type ticketChoice struct {
	source  string
	options source.Options
	filter  selection.Filter
	// relate is set by the commands that run the tickets.
	relate bool
	// ofCases is set for an evaluation, whose source has its own flag.
	ofCases bool
}

// sourceFlag gives the name of the flag that names the source, and what it takes.
func (c *ticketChoice) sourceFlag() (name, takes string) {
	const usual = "an export, - for standard input, jira:JQL or github:OWNER/REPO"
	if c.ofCases {
		return "cases", `a file from "eval export" or, with --expect, ` + usual
	}
	return "tickets", usual
}

func (c *ticketChoice) addSourceFlags(cmd *cobra.Command) {
	name, takes := c.sourceFlag()
	cmd.Flags().StringVar(&c.source, name, "", "`SOURCE` of "+name+": "+takes)
	cmd.Flags().StringArrayVar(&c.options.Map, "map", nil, "read a ticket field from another column, as `FIELD=COLUMN`")
	cmd.Flags().BoolVar(&c.filter.IncludeRestricted, "include-restricted", false,
		"also use confidential tickets, those with a security level, and restricted or internal comments")
}

// addFlags does not split values at commas, since the names of sprints and people contain them.
func (c *ticketChoice) addFlags(cmd *cobra.Command) {
	c.addSourceFlags(cmd)
	f := &c.filter
	for name, values := range map[string]*[]string{
		"project": &f.Projects, "status": &f.Statuses, "type": &f.Types, "sprint": &f.Sprints,
		"assignee": &f.Assignees, "label": &f.Labels, "key": &f.Keys,
	} {
		cmd.Flags().StringArrayVar(values, name, nil, fmt.Sprintf("keep tickets with this `%s`; repeat it for any of several", strings.ToUpper(name)))
	}
	cmd.Flags().StringVar(&f.Skip, "skip", "", "skip tickets that meet this `CEL` condition, such as 'ticket.status == \"Done\"'")
	cmd.Flags().Var(countFlag{&f.Limit}, "limit", "take only the first few tickets")
}

func (c *ticketChoice) name() string {
	if c.source == "-" {
		return "standard input"
	}
	return c.source
}

// trackerMaxWait covers a limit on bursts. For a quota that is spent for the hour, an error says more than a wait.
const trackerMaxWait = 5 * time.Minute

// readTickets is loadTickets, and prints the notices about the tickets.
func (a *app) readTickets(cmd *cobra.Command, choice *ticketChoice) (source.File, submit.Batch, error) {
	file, batch, err := a.loadTickets(cmd, choice)
	a.err.Notices(file.Notices)
	return file, batch, err
}

// loadTickets reads the tickets on this machine.
func (a *app) loadTickets(cmd *cobra.Command, choice *ticketChoice) (source.File, submit.Batch, error) {
	input, err := a.ticketInput(cmd, choice)
	if err != nil {
		return source.File{}, submit.Batch{}, err
	}
	return input.Read(cmd.Context())
}

func (a *app) ticketInput(cmd *cobra.Command, choice *ticketChoice) (submit.Input, error) {
	options, err := a.options(cmd, slog.LevelWarn)
	if err != nil {
		return submit.Input{}, err
	}
	input := submit.Input{Location: choice.name(), Options: choice.options, Filter: choice.filter, Redact: options.Settings.Redact, Relate: choice.relate}
	input.Trackers = tracker.New(os.Getenv, tracker.Options{MaxWait: trackerMaxWait, Waiting: func(site string, wait time.Duration) {
		a.err.Say("Waiting %s for the rate limit of %s.", max(wait.Round(time.Second), time.Second), site)
	}})
	switch {
	case choice.source == "":
		name, takes := choice.sourceFlag()
		return input, fmt.Errorf("--%s is missing; name %s", name, takes)
	case input.IsSearch() && len(choice.options.Map) > 0:
		return input, errors.New("--map names the columns of a file; a tracker's fields need none")
	case choice.source == "-":
		input.Content = os.Stdin
		if isTerminal(os.Stdin) {
			a.err.Say("Reading tickets from the terminal; end them with Ctrl-D.")
		}
	}
	return input, nil
}
