package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"agentfleet/config"
	"agentfleet/internal/output/terminal"
	"agentfleet/server"
	"agentfleet/server/local"
)

// app holds what all commands share.
type app struct {
	out, err terminal.Screen
	dir      string
	verbose  bool
	json     bool
	// useServerFiles lets work start on a server whose files differ from the workspace's.
	useServerFiles bool
	// program is the start of a command line that reaches the same fleet as this one.
	program terminal.Command
	// connected is cancelled, by disconnect, when the terminal closes or the output has no reader.
	connected  context.Context
	disconnect context.CancelFunc
}

// verb makes a command check its arguments against its Use line, and then call run.
func verb(cmd *cobra.Command, run func(cmd *cobra.Command, args []string) error) *cobra.Command {
	cmd.Args, cmd.RunE = positional, run
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	return cmd
}

// dataVerb is a verb that prints data, and so takes --json.
func (a *app) dataVerb(cmd *cobra.Command, run func(cmd *cobra.Command, args []string) error) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print JSON")
	return verb(cmd, run)
}

func (a *app) checkWorkspace() error {
	if info, err := os.Stat(a.dir); err != nil || !info.IsDir() {
		return fmt.Errorf("the workspace %q is not a folder; \"agentfleet init\" makes one", a.dir)
	}
	return nil
}

// options reads the settings. Logs below the level are shown only with --verbose.
func (a *app) options(cmd *cobra.Command, level slog.Level) (server.Options, error) {
	if err := a.checkWorkspace(); err != nil {
		return server.Options{}, err
	}
	settings, err := config.LoadSettings(cmd.Flags(), a.dir, config.PersonalDir())
	if a.verbose {
		level = slog.LevelDebug
	} else if settings.LogLevel != nil {
		level = *settings.LogLevel
	}
	var handler slog.Handler = slog.NewTextHandler(a.err, &slog.HandlerOptions{Level: level})
	if settings.LogJSON {
		handler = slog.NewJSONHandler(a.err, &slog.HandlerOptions{Level: level})
	}
	return server.Options{Dir: a.dir, Settings: settings, Version: buildVersion(), Log: slog.New(handler)}, err
}

func (a *app) open(cmd *cobra.Command, need local.Need) (*local.Session, error) {
	options, err := a.options(cmd, slog.LevelWarn)
	if err != nil {
		return nil, err
	}
	return local.Open(cmd.Context(), need, options)
}

// fetch gets something from the fleet, and closes the session before anything is printed.
func fetch[T any](a *app, cmd *cobra.Command, need local.Need, get func(context.Context, *local.Session) (T, error)) (T, error) {
	session, err := a.open(cmd, need)
	if err != nil {
		var none T
		return none, err
	}
	value, err := get(cmd.Context(), session)
	closeErr := session.Close()
	if errors.Is(closeErr, local.ErrBroken) {
		return value, closeErr
	}
	return value, errors.Join(err, closeErr)
}

// show fetches a value and prints it.
func show[T any](a *app, cmd *cobra.Command, need local.Need, get func(context.Context, *local.Session) (T, error), text func(T)) error {
	value, err := fetch(a, cmd, need, get)
	if err != nil {
		return err
	}
	return present(a, value, text)
}

// present prints a value as JSON with --json, and as text otherwise.
func present[T any](a *app, value T, text func(T)) error {
	if a.json {
		return terminal.JSON(a.out, value)
	}
	text(value)
	return nil
}

// rememberFleetFlags keeps the flags that chose the fleet, for the commands that messages suggest.
func (a *app) rememberFleetFlags(cmd *cobra.Command, _ []string) {
	if cmd.Flags().Changed("workspace") {
		a.program = a.program.With("-C", a.dir)
	}
	a.program = a.program.With(given(cmd, "server")...)
}

// given repeats those of the named flags that the user set.
func given(cmd *cobra.Command, names ...string) []string {
	var words []string
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			words = append(words, "--"+name, cmd.Flags().Lookup(name).Value.String())
		}
	}
	return words
}
