package trigger

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"slices"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
	"agentfleet/internal/language/condition"
	"agentfleet/internal/ticket/tracker"
	"agentfleet/protocol"
)

// Validate checks every trigger, enabled or not. What depends on where the fleet runs is only a notice.
func (s Setup) Validate() (problems, notices config.Problems) {
	file := config.LoadTriggers(s.Dir)
	problems = file.Problems
	if file.Notify != nil {
		problems, notices = append(problems, file.Notify.Problems...), s.notifyLacks(file.Notify)
	}
	for _, t := range file.All {
		// As a dry run it needs no key.
		problems = slices.Concat(problems, faults(t), s.workFaults(t, true))
		if t.Enabled {
			notices = slices.Concat(notices, s.lacks(t, s.Settings.DailyBudget.Limit != nil), sourceLacks(t))
		}
	}
	return problems.Sorted(), notices.Sorted()
}

// obstacles are all that keeps a trigger from being set off.
func (s Setup) obstacles(t config.Trigger, budgeted bool) config.Problems {
	return append(faults(t), s.lacks(t, budgeted)...).Sorted()
}

// faults are what is wrong with how a trigger is written, but for the pipelines that it names.
func faults(t config.Trigger) config.Problems {
	problems := slices.Concat(t.Problems, inputFaults(t))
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

// lacks is what a trigger needs of the place where it runs, and does not find.
func (s Setup) lacks(t config.Trigger, budgeted bool) (problems config.Problems) {
	if !budgeted {
		problems.Add(config.Position{File: t.File}, "no trigger fires without a daily budget; set budget.daily_usd for serve or a dispatcher")
	}
	if t.SecretEnv != "" && s.variable(t.SecretEnv) == "" {
		problems.Add(t.Position, "trigger %q needs its signing secret in %s, which is not set", t.Name, t.SecretEnv)
	}
	if t.Kind == config.OnNATS && s.Settings.Embedded() {
		problems.Add(t.Position, "trigger %q needs a NATS server, as nothing can publish to the embedded one; set nats.url and redis.url", t.Name)
	}
	return problems
}

func sourceLacks(t config.Trigger) (problems config.Problems) {
	if b := t.Batch; b != nil && b.Tickets.Given() && !tracker.IsLive(b.Tickets.Value) {
		if _, err := os.Stat(b.Path); err != nil {
			problems.Add(b.Tickets.Position, "%v", unreadable(b, err))
		}
	}
	return problems
}

func (s Setup) notifyLacks(notify *config.Notify) (problems config.Problems) {
	for _, name := range []string{notify.URLEnv, notify.SecretEnv} {
		if name != "" && s.variable(name) == "" {
			problems.Add(notify.Position, "notify needs %s, which is not set", name)
		}
	}
	if text := s.variable(notify.URLEnv); text != "" {
		if address, err := url.Parse(text); err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" {
			problems.Add(notify.Position, "%s must hold an address that starts with https:// or http://", notify.URLEnv)
		}
	}
	return problems
}

// workFaults compiles the pipelines that a trigger names.
func (s Setup) workFaults(t config.Trigger, dryRun bool) (problems config.Problems) {
	workspace, options := s.Workspace(), s.Plan
	if t.Follows.Given() {
		_, unknown := s.followed(t, workspace)
		problems = append(problems, unknown...)
	}
	if !t.Pipeline.Given() {
		return problems
	}
	options.Model, options.DryRun = t.Model, dryRun
	compiled, failures := compile(workspace, t.Pipeline, options)
	if compiled.NeedsTicket && t.Batch == nil && !bringsTicket(t) {
		problems.Add(t.Pipeline.Position, "%s reads a ticket, and trigger %q brings none; give it a batch with tickets", t.Pipeline.Value, t.Name)
	}
	return append(problems, failures...)
}

// followed gives the name that the batches of the pipeline which a trigger follows go by.
func (s Setup) followed(t config.Trigger, workspace *config.Workspace) (string, config.Problems) {
	options := s.Plan
	options.DryRun = true
	compiled, problems := compile(workspace, t.Follows, options)
	return cmp.Or(compiled.Name, t.Follows.Value), problems
}

// compile puts the problems that stand in no file at the name.
func compile(workspace *config.Workspace, name config.Text, options plan.Options) (protocol.Plan, config.Problems) {
	// A worker's programs and variables are not this check's concern.
	options.KeysElsewhere = options.KeysElsewhere || options.DryRun
	compiled, err := plan.Compile(workspace, plan.Target{Name: name.Value}, options)
	problems, _ := errors.AsType[config.Problems](err)
	for i, problem := range problems {
		if problem.File == "" {
			problems[i].Position = name.Position
		}
	}
	return compiled.Snapshot.Plan, problems
}
