package main

import (
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"agentfleet/config"
	"agentfleet/server"
	"agentfleet/server/local"
	"agentfleet/server/web"
)

func (a *app) serve() *cobra.Command {
	return a.service(server.Serve, &cobra.Command{
		Short: "Run the API, the web pages, a dispatcher and a worker in one process",
		Long: `Run the API, the web pages, a dispatcher and a worker in one process. It needs nothing else installed,
and uses Redis and NATS if they are set. Commands in the same workspace find it by themselves.`,
		Example: "  agentfleet serve\n  agentfleet serve --listen 127.0.0.1:8080 --budget-daily-usd 50",
	}, "listen", "public_url", "read_token", "batch.", "budget.", "retention", "worker.")
}

func (a *app) dispatcher() *cobra.Command {
	return a.service(server.Dispatcher, &cobra.Command{
		Short:   "Run the API and the web pages, and decide what runs next, on Redis and NATS",
		Example: "  agentfleet dispatcher --redis-url redis://localhost:6379 --nats-url nats://localhost:4222",
	}, "listen", "public_url", "read_token", "batch.", "budget.", "retention")
}

func (a *app) worker() *cobra.Command {
	return a.service(server.Worker, &cobra.Command{
		Short: "Run steps, on Redis and NATS",
		Long: `Run steps, on Redis and NATS. A worker needs the providers' keys and no workspace.
At SIGTERM it finishes its calls in flight, hands the rest back and exits 0.`,
		Example: "  agentfleet worker --redis-url redis://localhost:6379 --nats-url nats://localhost:4222",
	}, "worker.")
}

// service makes the command of a role, with flags for the servers and for the settings that it reads.
func (a *app) service(role server.Role, cmd *cobra.Command, settings ...string) *cobra.Command {
	cmd.Use = string(role)
	config.AddSettingFlags(cmd.Flags(), append(settings, "nats.", "redis.", "metrics.", "log.")...)
	return verb(cmd, func(cmd *cobra.Command, _ []string) error {
		options, err := a.options(cmd, slog.LevelInfo)
		if err != nil {
			return err
		}
		ctx, release := a.onInterrupt(func() { os.Exit(exitFailed) })
		defer release()
		process, err := local.Start(ctx, role, options)
		if err != nil {
			if ctx.Err() != nil {
				return nil // The user asked to stop before the process was ready, which is no failure.
			}
			return err
		}
		if link := process.SignInLink(isTerminal(os.Stdout)); link != "" {
			a.out.Say("Open the web pages with this link, which works once, for %.0f minutes:\n  %s", web.LinkLife.Minutes(), link)
		}
		if err := process.Run(ctx); err != nil {
			return exitError{exitFailed, err}
		}
		return nil
	})
}
