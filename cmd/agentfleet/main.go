// Command agentfleet runs LLM agents and YAML pipelines over a sprint's tickets.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"agentfleet/config"
	"agentfleet/internal/output/terminal"
	"agentfleet/protocol"
)

// version is set by the linker for a release.
var version string

// The exit codes. Scripts depend on them.
const (
	exitFailed  = 1
	exitUsage   = 2
	exitPaused  = 3
	exitMatched = 4
	// exitLeft is the shell's own code for Ctrl-C, for work that goes on without the command.
	exitLeft = 130
)

// exitError ends the command with a code. A nil cause means that the command has already printed the reason.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Error() string { return fmt.Sprintf("exit %d: %v", e.code, e.cause) }

func main() {
	paceCollector()
	a := &app{program: terminal.Command{"agentfleet"}}
	a.connected, a.disconnect = context.WithCancel(context.Background())
	stdout := newStream(os.Stdout, a.disconnect)
	a.out, a.err = stdout.screen(), newStream(os.Stderr, a.disconnect).screen()
	err := a.root().Execute()
	if err == nil {
		return
	}
	exit, ok := errors.AsType[exitError](err)
	if !ok {
		exit = exitError{code: exitUsage, cause: err}
	}
	if protocol.IsRefusal(exit.cause, protocol.Forbidden) || protocol.IsRefusal(exit.cause, protocol.Unauthorized) {
		exit.code = exitUsage
	}
	if exit.cause != nil {
		a.printError(exit.cause)
		// Standard output holds one JSON value, so no error follows a result that is already printed.
		if asksForJSON(os.Args[1:]) && !stdout.written.Load() {
			a.printErrorJSON(exit)
		}
	}
	os.Exit(exit.code)
}

func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}

func (a *app) root() *cobra.Command {
	root := group(&cobra.Command{
		Use:   "agentfleet",
		Short: "Run LLM agents and pipelines over a sprint's tickets",
		Long: `Run LLM agents and pipelines over a sprint's tickets, under a hard cap on cost.

Exit codes: 0 done; 1 some work failed or is partial; 2 bad usage, definitions,
input or token, nothing run; 3 paused; 4 --fail-on matched, or a score is below
--min-score.`,
		Example: `  # See what a scan would send and cost. This needs no key.
  agentfleet batch run sprint-scan --tickets Jira.csv --dry-run

  # Scan one sprint, with ANTHROPIC_API_KEY or OPENAI_API_KEY set.
  agentfleet batch run sprint-scan --tickets Jira.csv --sprint "Sprint 12" --report report.md`,
		Version:          buildVersion(),
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: a.rememberFleetFlags,
	})
	root.SetFlagErrorFunc(explainFlag)
	flags := root.PersistentFlags()
	flags.StringVarP(&a.dir, "workspace", "C", ".", "the workspace's `DIR`; other paths stay relative to the current folder")
	flags.BoolVar(&a.verbose, "verbose", false, "log what the fleet does to standard error")
	config.AddSettingFlags(flags, "server", "token")
	must(root.MarkPersistentFlagDirname("workspace"))

	for _, section := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Work:", []*cobra.Command{a.batch(), a.run(), a.eval(), a.chat(), a.ticket(), a.spend()}},
		{"Workspace:", []*cobra.Command{a.initialize(), a.validate(), a.doctor(), a.schema(), a.pipeline(), a.agent(), a.skill(), a.trigger()}},
		{"Fleet:", []*cobra.Command{a.serve(), a.dispatcher(), a.worker(), a.token(), a.store()}},
	} {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, command := range section.commands {
			command.GroupID = section.title
			root.AddCommand(command)
		}
	}
	return root
}
