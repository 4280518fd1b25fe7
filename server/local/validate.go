package local

import (
	"context"
	"os"
	"slices"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
	"agentfleet/server"
	"agentfleet/server/service"
	"agentfleet/server/trigger"
)

// Validation is the result of checking a workspace.
type Validation plan.Report

// Validate checks every definition and trigger of a workspace, with a model as the default. It opens no store.
func Validate(ctx context.Context, options server.Options, model string) Validation {
	workspace := options.Workspace()
	report := plan.Validate(workspace, plan.Options{Model: model, Getenv: os.Getenv})
	definitions := service.New(service.Config{Workspace: func() *config.Workspace { return workspace }, Getenv: os.Getenv})
	problems, notices := trigger.Config{Dir: options.Dir, Service: definitions, Getenv: os.Getenv, Settings: options.Settings}.Validate(ctx, model)
	report.Problems, report.Notices = slices.Concat(report.Problems, problems), append([]string{}, report.Notices...)
	for _, notice := range notices {
		report.Notices = append(report.Notices, notice.String())
	}
	return Validation(report)
}
