package service

import (
	"cmp"
	"context"
	"time"

	"agentfleet/dispatcher/plan"
	"agentfleet/internal/policy/landmark"
	"agentfleet/internal/repository"
	"agentfleet/internal/store"
	"agentfleet/internal/store/ledger"
	"agentfleet/internal/text/option"
	"agentfleet/internal/ticket/screen"
	"agentfleet/protocol"
	"agentfleet/server/service/estimate"
	"agentfleet/server/service/fingerprint"
)

// accepted is a submission that has been checked and compiled.
type accepted struct {
	store.Submission
	origin  protocol.Origin
	notices []string
	// names is how the sender knows the options that a message names.
	names option.Names
	// since is when the request arrived.
	since time.Time
	// estimate is the sum over the runs passed to addToEstimate. It is nil unless this is a dry run.
	estimate  *protocol.Estimate
	estimator estimate.Estimator
	selector  plan.Selector
	requested plan.Requested
	// quotesRelated says whether a placeholder reads the related tickets, which are otherwise not stored.
	quotesRelated bool
	// screen removes secrets and restricted text. Every ticket passes through it before it is stored.
	screen screen.Pass
	// recall and recalledBytes are set for a chat's turn with its agent.
	recall        *protocol.Recall
	recalledBytes int
}

func (s *Service) accept(ctx context.Context, owner protocol.Owner, request protocol.Submission, attach plan.Requested) (*accepted, error) {
	since, named := time.Now(), 0
	for _, name := range []string{request.Name, request.Pipeline, request.Agent} {
		if name != "" {
			named++
		}
	}
	trigger := cmp.Or(request.Trigger, protocol.TriggerAPI)
	switch {
	case named != 1:
		return nil, protocol.Refuse(protocol.Invalid, "say what to run with exactly one of name, pipeline and agent")
	case trigger != protocol.TriggerAPI && trigger != protocol.TriggerCLI && trigger != protocol.TriggerUI:
		return nil, protocol.Refuse(protocol.Invalid, "trigger must be api, cli or ui, not %.40q", trigger)
	case len(request.TriggeredBy) > maxLabelBytes:
		return nil, protocol.Refuse(protocol.TooLarge, "triggered_by is over the limit of %d bytes", maxLabelBytes)
	}
	options := s.planOptions(request.Model, request.DryRun)
	options.Attach, options.Economy = attach, request.Economy
	if trigger == protocol.TriggerUI {
		options.Names = option.Fields
	}
	compiled, err := plan.Compile(s.config.Workspace(), plan.Target{Name: request.Name, Pipeline: request.Pipeline, Agent: request.Agent}, options)
	if err != nil {
		return nil, protocol.Refuse(protocol.Invalid, "%v", err)
	}
	if err := plan.CheckVars(compiled.Snapshot.Plan, request.NeedsVars); err != nil {
		return nil, protocol.Refuse(protocol.Invalid, "%v", err)
	}
	if err := s.pin(ctx, compiled.Snapshot.Toolbox.Resources); err != nil {
		return nil, err
	}
	work := &accepted{
		Submission: store.Submission{Snapshot: &compiled.Snapshot, Cap: protocol.DefaultCap, Budgets: s.dispatcher.Budgets()},
		origin: protocol.Origin{
			Pipeline: compiled.Snapshot.Plan.Name, DryRun: request.DryRun, Trigger: trigger, TriggeredBy: request.TriggeredBy,
			Owner: owner, Comment: request.Comment, Economy: request.Economy,
		},
		since: since, notices: append(compiled.Notices, request.Fired.Notices...), requested: attach, names: options.Names,
		quotesRelated: fingerprint.QuotesRelated(compiled.Snapshot.Plan),
		screen:        screen.Pass{Screen: screen.New(s.config.Redact), IncludeRestricted: request.IncludeRestricted},
	}
	work.origin.Trigger, work.origin.Chain = cmp.Or(request.Fired.Trigger, trigger), request.Fired.Chain
	if work.selector, err = plan.NewSelector(compiled.Snapshot.Plan); err != nil {
		return nil, err
	}
	if request.MaxCost != nil {
		work.Cap = *request.MaxCost
	}
	if request.DryRun {
		work.estimate, work.estimator = &protocol.Estimate{}, estimate.Estimator{Snapshot: work.Snapshot, Economy: request.Economy}
		work.estimator.History, err = ledger.History(ctx, s.store.DB, work.Snapshot)
	}
	return work, err
}

// pin records what each resource is now: a repository's commit, or the landmarks by which a worker knows a folder.
func (s *Service) pin(ctx context.Context, resources map[string]protocol.Resource) error {
	for name, resource := range resources {
		if resource.Git == nil {
			resource.Landmarks = landmark.Of(ctx, resource.Path)
		} else {
			// The workspace's own entry stays as it is, since other submissions read it.
			resource.Git = new(*resource.Git)
			remote, err := repository.NewRemote(resource.Git, s.config.Getenv)
			if err == nil {
				resource.Git.Base, err = remote.Pin(ctx)
			}
			if err != nil {
				return protocol.Refuse(protocol.Invalid, "the resource %s: %v", name, err)
			}
		}
		resources[name] = resource
	}
	return nil
}

// attachments returns the ids of the attached agents that apply to one run.
func (a *accepted) attachments(subject *protocol.Ticket) ([]int, error) {
	attached, err := a.selector.Select(subject)
	if err != nil {
		return nil, protocol.Refuse(protocol.Invalid, "%v", err)
	}
	return attached, nil
}

// addToEstimate adds one run to a dry run's estimate.
func (a *accepted) addToEstimate(input string, subject *protocol.Ticket, attached []int) {
	if a.estimate != nil {
		*a.estimate = a.estimate.Plus(a.estimator.Run(input, subject, attached...))
	}
}

// estimateWithOverview completes a batch's estimate, after its last ticket.
func (a *accepted) estimateWithOverview(facts protocol.Facts) *protocol.Estimate {
	if a.estimate != nil {
		*a.estimate = a.estimate.Plus(a.estimator.Overview(facts))
	}
	return a.estimate
}

func (s *Service) planOptions(model string, dryRun bool) plan.Options {
	return plan.Options{Model: model, DryRun: dryRun, Getenv: s.config.Getenv, KeysElsewhere: s.config.KeysElsewhere}
}
