package trigger

import (
	"context"
	"errors"
	"net/url"
	"os"
	"slices"

	"agentfleet/config"
	"agentfleet/internal/language/condition"
	"agentfleet/internal/ticket/tracker"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// Validate checks every trigger, enabled or not. A problem that depends on where the fleet runs is only a notice.
func (c Config) Validate(ctx context.Context, defaultModel string) (problems, notices config.Problems) {
	file := config.LoadTriggers(c.Dir)
	problems = file.Problems
	for _, notify := range file.Notify {
		problems, notices = append(problems, notify.Problems...), append(notices, c.notifyProblems(notify)...)
	}
	for _, t := range file.All {
		// The pipelines are compiled as for a dry run, so that no provider key is needed.
		problems = slices.Concat(problems, definitionProblems(t), c.pipelineProblems(ctx, t, defaultModel, true))
		if t.Enabled {
			notices = slices.Concat(notices, c.environmentProblems(t, c.Settings.Budgets.Over(nil)), ticketFileProblems(t))
		}
	}
	return problems.Sorted(), notices.Sorted()
}

// obstacles lists the problems that keep a trigger from firing.
func (c Config) obstacles(t config.Trigger, budgets protocol.Budgets) config.Problems {
	return append(definitionProblems(t), c.environmentProblems(t, budgets)...).Sorted()
}

// definitionProblems checks how a trigger is written. It does not check the pipelines that the trigger names.
func definitionProblems(t config.Trigger) config.Problems {
	problems := slices.Concat(t.Problems, inputProblems(t))
	if t.Condition.Given() {
		if _, err := condition.OnEvent(t.Condition.Value); err != nil {
			problems.AddError(t.Condition.Position, err)
		}
	}
	if t.Batch != nil && t.Batch.Skip.Given() {
		if _, err := condition.OnTicket(t.Batch.Skip.Value); err != nil {
			problems.AddError(t.Batch.Skip.Position, err)
		}
	}
	if t.Batch == nil && t.Comment && !bringsTicket(t) {
		problems.Add(t.Position, "trigger %q has no ticket to comment on; take out comment, or give it a batch", t.Name)
	}
	return problems
}

func bringsTicket(t config.Trigger) bool {
	return !t.Input.Given() && (t.Kind == config.OnGitHub || t.Kind == config.OnJira || t.Kind == config.OnNATS)
}

// environmentProblems lists the settings and variables that a trigger needs and this process lacks.
func (c Config) environmentProblems(t config.Trigger, budgets protocol.Budgets) (problems config.Problems) {
	if !budgets.BoundDaily(t.Team) {
		problems.Add(config.Position{File: t.File}, "no trigger fires without a daily budget; set budget.daily_usd for serve or a dispatcher")
	}
	if t.SecretEnv != "" && c.variable(t.SecretEnv) == "" {
		problems.Add(t.Position, "trigger %q needs its signing secret in %s, which is not set", t.Name, t.SecretEnv)
	}
	if t.Kind == config.OnNATS && c.Settings.Embedded() {
		problems.Add(t.Position, "trigger %q needs a NATS server, as nothing can publish to the embedded one; set nats.url and redis.url", t.Name)
	}
	return problems
}

func ticketFileProblems(t config.Trigger) (problems config.Problems) {
	if b := t.Batch; b != nil && b.Tickets.Given() && !tracker.IsLive(b.Tickets.Value) {
		if _, err := os.Stat(b.Path); err != nil {
			problems.Add(b.Tickets.Position, "%v", withoutFolder(ticketInput(b), err))
		}
	}
	return problems
}

func (c Config) notifyProblems(notify config.Notify) (problems config.Problems) {
	for _, name := range []string{notify.URLEnv, notify.SecretEnv} {
		if name != "" && c.variable(name) == "" {
			problems.Add(notify.Position, "notify needs %s, which is not set", name)
		}
	}
	if text := c.variable(notify.URLEnv); text != "" {
		if address, err := url.Parse(text); err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
			problems.Add(notify.Position, "%s must hold an address that starts with https:// or http://", notify.URLEnv)
		}
	}
	return problems
}

// pipelineProblems compiles the pipelines that a trigger names.
func (c Config) pipelineProblems(ctx context.Context, t config.Trigger, defaultModel string, dryRun bool) (problems config.Problems) {
	if t.Follows.Given() {
		_, problems = c.compile(ctx, t.Follows, protocol.Submission{Model: defaultModel, DryRun: true})
	}
	if !t.Pipeline.Given() {
		return problems
	}
	compiled, failures := c.compile(ctx, t.Pipeline, protocol.Submission{Model: t.Model, DryRun: dryRun, Economy: t.Economy})
	if compiled.NeedsTicket && t.Batch == nil && !bringsTicket(t) {
		problems.Add(t.Pipeline.Position, "%s reads a ticket, and trigger %q brings none; give it a batch with tickets", t.Pipeline.Value, t.Name)
	}
	return append(problems, failures...)
}

// compile gives a problem that has no file the position of the name in triggers.yaml.
func (c Config) compile(ctx context.Context, name config.Text, asked protocol.Submission) (protocol.Plan, config.Problems) {
	asked.Name = name.Value
	compiled, err := c.Service.Compile(ctx, service.Process, asked)
	problems, _ := errors.AsType[config.Problems](err)
	for i, problem := range problems {
		if problem.File == "" {
			problems[i].Position = name.Position
		}
	}
	return compiled, problems
}
