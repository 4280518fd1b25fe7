package service

import (
	"context"
	"slices"

	"agentfleet/dispatcher"
	"agentfleet/internal/language/schema"
	"agentfleet/internal/output/finding"
	"agentfleet/internal/store"
	"agentfleet/protocol"
)

// hadDisabledSkill reports whether an earlier run used a skill that is disabled now. The run's hash may not show
// this, because the hash covers the skills that were enabled at submission, and a skill can be enabled later.
func (l *batchLoader) hadDisabledSkill(earlier *store.Run) bool {
	for step := range earlier.Steps {
		if slices.ContainsFunc(earlier.Skills(step), func(name string) bool { return l.skills[name].Disabled }) {
			return true
		}
	}
	return false
}

// rerunCause says why a ticket must run again. It is empty if the earlier run's result is still valid.
func rerunCause(scan *protocol.Scan, earlier *store.Run, snapshot *protocol.Snapshot) protocol.RerunCause {
	switch {
	case scan.Content != earlier.Scan.Content:
		return protocol.RerunTicket
	case scan.Definitions != earlier.Scan.Definitions:
		return protocol.RerunDefinitions
	case scan.Commits != earlier.Scan.Commits:
		return protocol.RerunOutside
	}
	return dispatcher.StateOf(earlier).Staleness(snapshot, snapshot.Plan.Steps)
}

// enumVars names the vars that a schema limits to an enum, alone or as the items of a list.
func enumVars(plan protocol.Plan) map[string]bool {
	enums := map[string]bool{}
	for _, step := range plan.Steps {
		if step.Schema == nil || !step.IsMain() {
			continue
		}
		names, _ := schema.Fields(step.Schema)
		for _, name := range names {
			enums[name] = schema.Enum(step.Schema, name) != nil || schema.ItemEnum(step.Schema, name) != nil
		}
	}
	return enums
}

// marksOf gives the stable parts of a run's corrected result.
func marksOf(run *store.Run, plan protocol.Plan, enums map[string]bool) []protocol.Mark {
	vars, _ := dispatcher.StateOf(run).Vars(plan)
	vars, _ = run.Corrected(vars)
	return finding.Marks(vars, enums)
}

// detach lets a run that is stored as a reference be changed. It saves what the run's later results are compared with.
// If the run was a reference, detach returns txn.ErrConflict, since the run must be read again.
func (s *Service) detach(ctx context.Context, run *store.Run, plan protocol.Plan) error {
	if !run.IsReference() {
		return nil
	}
	if run.Scan != nil {
		run.Scan.Before = marksOf(run, plan, enumVars(plan))
	}
	return s.store.Detach(ctx, run)
}

// changesOf compares a ticket's result with its previous one. A dry run's placeholders are left out.
func changesOf(run *store.Run, view protocol.TicketView, enums map[string]bool) *protocol.Changes {
	if run.Scan == nil {
		return nil
	}
	none := []protocol.Finding{}
	changes := &protocol.Changes{Cause: run.Scan.Cause, Previous: run.Scan.Previous, New: none, Fixed: none, Open: none, Other: none}
	changes.Redefined = run.Scan.Redefined || run.Scan.Cause == protocol.RerunDefinitions
	before := run.Scan.Before
	if run.IsReference() {
		before = finding.Marks(view.Vars, enums)
	}
	if view.Status == protocol.Completed {
		finding.Compare(changes, before, view.RealVars(), enums)
	}
	return changes
}
