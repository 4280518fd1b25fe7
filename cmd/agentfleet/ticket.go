package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"agentfleet/config"
	"agentfleet/internal/output/terminal"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/ticket/screen"
	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/source"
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
		file, tickets, err := a.readTickets(cmd, &choice)
		if err != nil {
			return err
		}
		pass := screen.Pass{Screen: screen.New(config.Redaction{}), IncludeRestricted: choice.filter.IncludeRestricted}
		for i, next := range tickets {
			tickets[i] = pass.Ticket(next)
		}
		a.err.Notices(humanize.Screening(pass.Counts))
		return present(a, tickets, func(tickets []protocol.BatchTicket) {
			a.err.TicketFile(choice.name(), file)
			a.out.Tickets(tickets)
		})
	})
	choice.addFlags(list)
	return group(&cobra.Command{Use: "ticket", Aliases: []string{"tickets"}, Short: "See how a ticket file is read"}, list)
}

// ticketChoice is the flags that name a source of tickets and choose among them.
type ticketChoice struct {
	source  string
	options source.Options
	filter  selection.Filter
}

func (c *ticketChoice) addSourceFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&c.source, "tickets", "", "`SOURCE` of tickets: an export, - for standard input, jira:JQL or github:OWNER/REPO")
	cmd.Flags().StringArrayVar(&c.options.Map, "map", nil, "read a ticket field from another column, as `FIELD=COLUMN`")
	cmd.Flags().BoolVar(&c.filter.IncludeRestricted, "include-restricted", false,
		"also use confidential tickets, those with a security level, and restricted or internal comments")
}

// addFlags takes each value whole, since sprints and people have commas in their names.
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

// String describes the choice for reports, which travel further than the file's folder should.
func (c *ticketChoice) String() string {
	name := c.name()
	if !tracker.IsLive(name) {
		name = filepath.Base(name)
	}
	if filter := c.filter.String(); filter != "" {
		return name + ", " + filter
	}
	return name
}

// readTickets applies the redact setting here, since a server that the tickets go to has its own settings.
func (a *app) readTickets(cmd *cobra.Command, choice *ticketChoice) (source.File, []protocol.BatchTicket, error) {
	options, err := a.options(cmd, slog.LevelWarn)
	if err != nil {
		return source.File{}, nil, err
	}
	file, tickets, err := choice.read(cmd.Context(), a.err)
	if err != nil || !options.Settings.Redact.Given() {
		return file, tickets, err
	}
	own := screen.New(options.Settings.Redact)
	if unmatched := own.Unmatched(file.Tickets); len(unmatched) > 0 {
		a.err.Notices([]string{fmt.Sprintf("redact.fields names fields that no ticket has, so check their spelling: %q", unmatched)})
	}
	for i := range tickets {
		tickets[i].Ticket = own.Redact(tickets[i].Ticket)
	}
	return file, tickets, nil
}

func (c *ticketChoice) read(ctx context.Context, progress terminal.Screen) (source.File, []protocol.BatchTicket, error) {
	input := os.Stdin
	switch {
	case c.source == "":
		return source.File{}, nil, errors.New("--tickets is missing; name an export, - for standard input, jira:JQL or github:OWNER/REPO")
	case tracker.IsLive(c.source):
		return c.readLive(ctx, progress)
	case c.source != "-":
		opened, err := os.Open(c.source)
		if err != nil {
			return source.File{}, nil, fmt.Errorf("cannot read the tickets: %w", err)
		}
		defer opened.Close()
		input = opened
	case term.IsTerminal(int(input.Fd())):
		progress.Say("Reading tickets from the terminal; end them with Ctrl-D.")
	}
	file, err := source.Read(input, c.name(), c.options)
	if err != nil {
		return file, nil, err
	}
	progress.Notices(file.Notices)
	tickets, err := c.filter.Apply(file.Tickets)
	return file, tickets, err
}

// livePatience covers a limit on bursts. For a quota that is spent for the hour, an error says more than a wait.
const livePatience = 5 * time.Minute

func (c *ticketChoice) readLive(ctx context.Context, progress terminal.Screen) (source.File, []protocol.BatchTicket, error) {
	if len(c.options.Map) > 0 {
		return source.File{}, nil, errors.New("--map names the columns of a file; a tracker's fields need none")
	}
	file, tickets, err := tracker.New(os.Getenv, tracker.Options{Patience: livePatience, Waiting: func(site string, wait time.Duration) {
		progress.Say("Waiting %s for the rate limit of %s.", max(wait.Round(time.Second), time.Second), site)
	}}).Read(ctx, c.source, c.filter)
	progress.Notices(file.Notices)
	return file, tickets, err
}
