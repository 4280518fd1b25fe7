package main

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"agentfleet/internal/output/spool"
	"agentfleet/protocol"
	"agentfleet/server/local"
)

func (a *app) spend() *cobra.Command {
	var query protocol.SpendQuery
	var asCSV, calls bool
	cmd := a.dataVerb(&cobra.Command{
		Use:   "spend",
		Short: "Total what was spent on models, or list every call",
		Example: `  agentfleet spend
  agentfleet spend --from 2026-12-01 --to 2026-12-31 --by project --csv
  agentfleet spend --calls --json`,
	}, func(cmd *cobra.Command, _ []string) error {
		switch {
		case asCSV && a.json:
			return errors.New("give --csv or --json, not both")
		case calls && cmd.Flags().Changed("by"):
			return errors.New("--calls lists every call, so it takes no --by")
		case calls:
			return a.spendCalls(cmd, query, asCSV)
		}
		report, err := fetch(a, cmd, local.Records, func(ctx context.Context, s *local.Session) (protocol.SpendReport, error) {
			return s.Spend(ctx, query)
		})
		switch {
		case err != nil:
			return err
		case asCSV:
			return a.out.SpendCSV(report)
		}
		return present(a, report, a.out.Spend)
	})
	flags := cmd.Flags()
	flags.StringVar(&query.From, "from", "", "the first UTC `DAY`, such as 2026-12-01")
	flags.StringVar(&query.To, "to", "", "the last UTC `DAY`, which is included")
	flags.StringVar((*string)(&query.By), "by", string(protocol.ByModel), "total by `WHAT`: pipeline, batch, project, agent, model, day, team or user")
	flags.BoolVar(&calls, "calls", false, "list the ledger's lines instead of totals")
	flags.BoolVar(&asCSV, "csv", false, "print CSV")
	var dimensions []cobra.Completion
	for _, dimension := range protocol.Dimensions() {
		dimensions = append(dimensions, string(dimension))
	}
	must(cmd.RegisterFlagCompletionFunc("by", cobra.FixedCompletions(dimensions, cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

func (a *app) spendCalls(cmd *cobra.Command, query protocol.SpendQuery, asCSV bool) error {
	get := func(ctx context.Context, s *local.Session) (*spool.List[protocol.Call], error) {
		return spool.Collect(s.EachCall(ctx, query))
	}
	if !asCSV {
		return showLong(a, cmd, get, a.out.Calls, "No calls.")
	}
	calls, err := fetch(a, cmd, local.Records, get)
	if err != nil {
		return err
	}
	defer calls.Close()
	return cmp.Or(a.out.CallsCSV(calls.All()), calls.Err())
}
