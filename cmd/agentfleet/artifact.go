package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/local"
)

func (a *app) runArtifact() *cobra.Command {
	var file string
	cmd := a.dataVerb(&cobra.Command{
		Use:               "artifact ID NAME",
		Short:             "Print or save a file that a run has kept",
		Long:              `Print or save a file that a run has kept. "run show" lists them.`,
		Example:           "  agentfleet run artifact r-7k2m9xq4 notes.md\n  agentfleet run artifact r-7k2m9xq4 fix.patch --output fix.patch",
		ValidArgsFunction: a.completeID(api.Run),
	}, func(cmd *cobra.Command, args []string) error {
		artifact, err := fetch(a, cmd, local.Records, func(ctx context.Context, s *local.Session) (protocol.Artifact, error) {
			return s.Artifact(ctx, args[0], args[1])
		})
		if err != nil {
			return err
		}
		if file == "" {
			return present(a, artifact, func(artifact protocol.Artifact) {
				a.out.Say("%s", strings.TrimSuffix(sanitize.Terminal(artifact.Content), "\n"))
			})
		}
		if err := writeNew(file, artifact.Content); err != nil {
			return err
		}
		a.err.Say("Wrote %s", file)
		artifact.Content = ""
		return present(a, artifact, func(protocol.Artifact) {})
	})
	cmd.Flags().StringVarP(&file, "output", "o", "", "write the exact content to a new `FILE`; printing spells out control characters")
	return cmd
}

func (a *app) offerArtifacts(run protocol.RunView) {
	if kept := run.Artifacts; len(kept) > 0 {
		a.err.Say("It kept %s. To read one:\n  %s", humanize.Count(len(kept), "artifact"), a.program.With("run", "artifact", run.ID, kept[0].Name))
	}
}

// writeNew neither replaces a file nor follows a link, since a model wrote the content.
func writeNew(path, content string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and an artifact replaces nothing; give --output a new file's name", path)
	}
	if err != nil {
		return fmt.Errorf("cannot save the artifact: %w", err)
	}
	_, err = file.WriteString(content)
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(path)
		return fmt.Errorf("cannot save the artifact: %w", err)
	}
	return nil
}
