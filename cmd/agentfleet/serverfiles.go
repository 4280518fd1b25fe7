package main

import (
	"context"

	"github.com/spf13/cobra"

	"agentfleet/config"
	"agentfleet/protocol"
	"agentfleet/server/local"
)

func (a *app) addServerFilesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&a.useServerFiles, "use-server-files", false, "run with the server's definitions and repository, though those here differ")
}

// checkShared keeps work from starting on a server that would ignore the user's files or repository.
func (a *app) checkShared(ctx context.Context, s *local.Session, work protocol.Submission) error {
	if a.useServerFiles {
		return nil
	}
	return s.CheckShared(ctx, work)
}

// compareWithServer is the part of validate that needs the server. An unreachable server is only a notice, so
// that files can be checked anywhere.
func (a *app) compareWithServer(cmd *cobra.Command, model string) (problems config.Problems, notices []string) {
	difference, err := fetch(a, cmd, local.Definitions, func(ctx context.Context, s *local.Session) (local.Difference, error) {
		return s.Compare(ctx, protocol.Submission{Model: model})
	})
	if err != nil {
		return nil, []string{"the files were not compared with the server's: " + a.explain(err)}
	}
	if len(difference.Files) > 0 {
		notices = append(notices, `work runs with the server's files, so copy those below to its workspace; --server "" checks and runs without it`)
	}
	if difference.Repository != "" {
		notices = append(notices, difference.Repository)
	}
	return difference.Files, notices
}
