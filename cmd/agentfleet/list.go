package main

import (
	"context"
	"iter"

	"github.com/spf13/cobra"

	"agentfleet/internal/output/spool"
	"agentfleet/internal/output/terminal"
	"agentfleet/server/local"
)

// listLimit keeps a list of work short in a fleet that has run a million tickets.
const listLimit = 100

// listing is a kind of thing that a command lists, and of which there are few.
type listing[T any] struct {
	need local.Need
	get  func(*local.Session, context.Context) ([]T, error)
	text func([]T)
	// none goes to standard error in place of an empty table.
	none string
}

// verb makes a command that takes no arguments and prints the list.
func (l listing[T]) verb(a *app, cmd *cobra.Command) *cobra.Command {
	return a.dataVerb(cmd, func(cmd *cobra.Command, _ []string) error { return l.show(a, cmd) })
}

func (l listing[T]) show(a *app, cmd *cobra.Command) error {
	items, err := fetch(a, cmd, l.need, func(ctx context.Context, s *local.Session) ([]T, error) { return l.get(s, ctx) })
	switch {
	case err != nil:
		return err
	case len(items) == 0 && !a.json:
		a.err.Say("%s", a.program.Respell(l.none))
		return nil
	}
	return present(a, items, l.text)
}

// latest adds --limit to the command, and lists that many of the latest items.
func latest[T any](a *app, cmd *cobra.Command, get func(*local.Session, context.Context, int) ([]T, error), text func([]T), none string) listing[T] {
	limit := addLimitFlag(cmd)
	return listing[T]{need: local.Records, text: text, none: none, get: func(s *local.Session, ctx context.Context) ([]T, error) {
		items, err := get(s, ctx, *limit)
		a.noteLimit(len(items), *limit)
		return items, err
	}}
}

func addLimitFlag(cmd *cobra.Command) *int {
	limit := new(listLimit)
	cmd.Flags().Var(countFlag{limit}, "limit", "list at most this many")
	return limit
}

func (a *app) noteLimit(listed, limit int) {
	if listed == limit {
		a.err.Say("These are the latest %d; a higher --limit lists any more.", limit)
	}
}

// showLong prints a list that grows with the store. none goes to standard error in place of an empty table.
func showLong[T any](
	a *app, cmd *cobra.Command, get func(context.Context, *local.Session) (*spool.List[T], error), text func(iter.Seq[T]), none string,
) error {
	items, err := fetch(a, cmd, local.Records, get)
	if err != nil {
		return err
	}
	defer items.Close()
	switch {
	case a.json:
		return terminal.JSONList(a.out, items)
	case items.Len() == 0:
		a.err.Say("%s", a.program.Respell(none))
	default:
		text(items.All())
	}
	return items.Err()
}
