package service

import (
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

// changesOf compares a ticket's result with its previous one. A dry run's placeholders are left out.
func changesOf(run *store.Run, view protocol.TicketView, enums map[string]bool) *protocol.Changes {
	if run.Scan == nil {
		return nil
	}
	none := []protocol.Finding{}
	changes := &protocol.Changes{Cause: run.Scan.Cause, Previous: run.Scan.Previous, New: none, Fixed: none, Open: none, Other: none}
	changes.Redefined = run.Scan.Redefined || run.Scan.Cause == protocol.RerunDefinitions
	if view.Status == protocol.Completed {
		finding.Compare(changes, run.Scan.Before, view.RealVars(), enums)
	}
	return changes
}
