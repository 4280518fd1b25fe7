package main

import (
	"context"
	"iter"

	"github.com/spf13/cobra"

	"agentfleet/config"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/local"
)

// candidates gives what may be typed at some point of a command line.
type candidates func(context.Context, *local.Session) ([]cobra.Completion, error)

// maxCompletedIDs limits shell completion to the latest work.
const maxCompletedIDs = 20

// completing makes candidates of the items of a list. describe gives an item's word, and a text about it.
func completing[T any](list func(*local.Session, context.Context) ([]T, error), describe func(T) (word, about string)) candidates {
	return func(ctx context.Context, s *local.Session) (all []cobra.Completion, _ error) {
		items, err := list(s, ctx)
		for _, item := range items {
			word, about := describe(item)
			all = append(all, cobra.CompletionWithDesc(word, sanitize.Line(about, 60)))
		}
		return all, err
	}
}

var (
	pipelineNames = completing((*local.Session).Pipelines, func(p protocol.PipelineInfo) (string, string) { return p.Name, p.Description })
	agentNames    = completing((*local.Session).Agents, func(a protocol.AgentInfo) (string, string) { return a.Name, a.Description })
	skillNames    = completing((*local.Session).Skills, func(s protocol.SkillInfo) (string, string) { return s.Name, s.Description })

	batchIDs = completing(func(s *local.Session, ctx context.Context) ([]protocol.BatchView, error) {
		return s.Batches(ctx, maxCompletedIDs)
	}, func(b protocol.BatchView) (string, string) { return b.ID, b.Pipeline + ", " + string(b.Status) })
	runIDs = completing(func(s *local.Session, ctx context.Context) ([]protocol.RunView, error) {
		return toComplete(s.Runs(ctx, maxCompletedIDs))
	}, func(r protocol.RunView) (string, string) { return r.ID, r.Pipeline + ", " + string(r.Status) })
	askingRunIDs = completing(func(s *local.Session, ctx context.Context) ([]protocol.Approval, error) {
		return toComplete(s.Approvals(ctx))
	}, func(q protocol.Approval) (string, string) { return q.Run, q.Key + " " + q.Step + " " + q.Tool })
)

// toComplete takes as many of a list's first items as shell completion offers.
func toComplete[T any](items iter.Seq2[T, error]) (first []T, _ error) {
	for item, err := range items {
		if err != nil || len(first) == maxCompletedIDs {
			return first, err
		}
		first = append(first, item)
	}
	return first, nil
}

func (a *app) completeName(sources ...candidates) cobra.CompletionFunc {
	return a.completeFirst(local.Definitions, sources...)
}

func (a *app) completeID(kind api.Kind) cobra.CompletionFunc {
	if kind != api.Run {
		return a.completeFirst(local.Records, batchIDs)
	}
	return a.completeFirst(local.Records, runIDs)
}

// completeBuiltin completes a command's first argument with the names of built-ins, for which it needs no fleet.
func completeBuiltin(list func() []*config.Definition) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, _ string) (all []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) == 0 {
			for _, builtin := range list() {
				all = append(all, cobra.CompletionWithDesc(builtin.Name, sanitize.Line(builtin.Description, 60)))
			}
		}
		return all, cobra.ShellCompDirectiveNoFileComp
	}
}

func completeFileKind(_ *cobra.Command, args []string, _ string) (all []cobra.Completion, _ cobra.ShellCompDirective) {
	if len(args) == 0 {
		for _, kind := range config.FileKinds {
			all = append(all, cobra.CompletionWithDesc(kind.Name, kind.Path))
		}
	}
	return all, cobra.ShellCompDirectiveNoFileComp
}

// completeFirst completes a command's first argument.
func (a *app) completeFirst(need local.Need, sources ...candidates) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (all []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		for _, source := range sources {
			found, err := fetch(a, cmd, need, source)
			if err != nil {
				return nil, cobra.ShellCompDirectiveError
			}
			all = append(all, found...)
		}
		return all, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}
