package main

import (
	"context"

	"github.com/spf13/cobra"

	"agentfleet/internal/text/sanitize"
	"agentfleet/server/api"
	"agentfleet/server/local"
)

// candidates gives what may be typed at some point of a command line.
type candidates func(context.Context, *local.Session) ([]cobra.Completion, error)

// maxCompletedIDs limits shell completion to the latest work.
const maxCompletedIDs = 20

func candidate(word, about string) cobra.Completion {
	return cobra.CompletionWithDesc(word, sanitize.Line(about, 60))
}

func pipelineNames(ctx context.Context, s *local.Session) (names []cobra.Completion, _ error) {
	pipelines, err := s.Pipelines(ctx)
	for _, pipeline := range pipelines {
		names = append(names, candidate(pipeline.Name, pipeline.Description))
	}
	return names, err
}

func agentNames(ctx context.Context, s *local.Session) (names []cobra.Completion, _ error) {
	agents, err := s.Agents(ctx)
	for _, agent := range agents {
		names = append(names, candidate(agent.Name, agent.Description))
	}
	return names, err
}

func batchIDs(ctx context.Context, s *local.Session) (ids []cobra.Completion, _ error) {
	batches, err := s.Batches(ctx, maxCompletedIDs)
	for _, batch := range batches {
		ids = append(ids, candidate(batch.ID, batch.Pipeline+", "+string(batch.Status)))
	}
	return ids, err
}

func runIDs(ctx context.Context, s *local.Session) (ids []cobra.Completion, _ error) {
	runs, err := s.Runs(ctx, maxCompletedIDs)
	for _, run := range runs {
		ids = append(ids, candidate(run.ID, run.Pipeline+", "+string(run.Status)))
	}
	return ids, err
}

func (a *app) completeName(sources ...candidates) cobra.CompletionFunc {
	return a.completeFirst(local.Definitions, sources...)
}

func (a *app) completeID(kind api.Kind) cobra.CompletionFunc {
	if kind == api.Batch {
		return a.completeFirst(local.Records, batchIDs)
	}
	return a.completeFirst(local.Records, runIDs)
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
