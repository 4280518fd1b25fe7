package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"agentfleet/protocol"
	"agentfleet/server/local"
)

func (a *app) doctor() *cobra.Command {
	request := protocol.DoctorRequest{TimeoutSeconds: protocol.DefaultDoctorSeconds, Trigger: protocol.TriggerCLI}
	cmd := a.dataVerb(&cobra.Command{
		Use:   "doctor",
		Short: "Try what a first run needs, where it will run, with one tiny paid call to each model",
		Long: `Try the definitions, each model, the trackers, the entries of tools.yaml, the
sandbox, Redis and NATS, in the process that will use them. Each model gets one
tiny paid call. Everything else is only read.

Exit codes: 0 all is well; 1 a check failed; 2 there is no fleet to reach.`,
		Example: "  agentfleet doctor\n  agentfleet doctor --model ollama/MODEL --timeout 90",
	}, func(cmd *cobra.Command, _ []string) error {
		if request.TimeoutSeconds > protocol.MostDoctorSeconds {
			return fmt.Errorf("--timeout is at most %d seconds", protocol.MostDoctorSeconds)
		}
		options, err := a.options(cmd, slog.LevelWarn)
		if err != nil {
			return err
		}
		interrupted, release := a.onInterrupt(func() { os.Exit(exitLeft) })
		defer release()
		diagnosis, noFleet := local.Doctor(interrupted, options, request, a.err.DoctorCalls)
		if interrupted.Err() != nil {
			return exitError{exitLeft, errors.New("interrupted; the checks are cancelled, and `agentfleet spend` shows any call that was made")}
		}
		a.err.Notices(diagnosis.Notices)
		switch err := present(a, diagnosis, a.out.Diagnosis); {
		case err != nil || diagnosis.Failures() == 0:
			return errors.Join(err, noFleet)
		case noFleet != nil:
			return exitError{code: exitUsage}
		}
		return exitError{code: exitFailed}
	})
	cmd.Flags().StringVar(&request.Model, "model", "", modelHelp)
	cmd.Flags().Var(countFlag{&request.TimeoutSeconds}, "timeout", "give each check `N` seconds")
	return cmd
}
