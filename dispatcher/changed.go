package dispatcher

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"agentfleet/dispatcher/flow"
	"agentfleet/dispatcher/sameness"
	"agentfleet/internal/finding"
	"agentfleet/internal/schema"
	"agentfleet/internal/store"
	"agentfleet/protocol"
)

// intake stores a batch's tickets, and with changed set gives each its last result if that still holds.
type intake struct {
	work    *accepted
	store   *store.Store
	load    *store.Load
	changed bool
	hasher  sameness.Hasher
	skills  map[string]protocol.SkillRecord
	enums   map[string]bool
	// held are the tickets whose last results will be read together.
	held []protocol.BatchTicket
}

func (d *Dispatcher) newIntake(ctx context.Context, work *accepted, load *store.Load, changed bool) (*intake, error) {
	var skills []string
	for _, skill := range cmp.Or(work.Snapshot.Library, &protocol.Library{}).Skills {
		skills = append(skills, skill.Name)
	}
	records, err := d.store.SkillRecords(ctx, skills)
	if err != nil {
		return nil, err
	}
	hasher, err := sameness.New(d.config.Version, work.Snapshot, records)
	return &intake{
		work: work, store: d.store, load: load, changed: changed, hasher: hasher, skills: records, enums: enumVars(work.Snapshot.Plan),
	}, err
}

func (in *intake) add(ctx context.Context, next protocol.BatchTicket) error {
	if in.held = append(in.held, next); in.changed && len(in.held) < runsPerRead {
		return nil
	}
	return in.flush(ctx)
}

func (in *intake) flush(ctx context.Context) error {
	scans := make([]*protocol.Scan, len(in.held))
	var subjects []string
	for i, next := range in.held {
		if next.Skip {
			continue
		}
		if scans[i] = in.hasher.Scan(next.Ticket); in.changed {
			scans[i].Cause, subjects = protocol.RerunFirst, append(subjects, scans[i].Subject)
		}
	}
	last, err := in.store.LastResults(ctx, subjects)
	for i := 0; i < len(in.held) && err == nil; i++ {
		err = in.place(ctx, in.held[i], scans[i], last)
	}
	in.held = in.held[:0]
	return err
}

func (in *intake) place(ctx context.Context, next protocol.BatchTicket, scan *protocol.Scan, last map[string]*store.Run) error {
	if next.Skip {
		return in.load.Add(ctx, next, nil)
	}
	attached, err := in.work.attachments(&next.Ticket)
	if err != nil {
		return err
	}
	if earlier := last[scan.Subject]; earlier != nil {
		snapshot, err := in.store.Snapshot(ctx, earlier.Snapshot)
		if err != nil {
			return err
		}
		vars, _ := flow.State{Run: earlier.State, Steps: earlier.Steps}.Vars(snapshot.Plan.For(earlier.Attached))
		scan.Previous = protocol.ResultRef{Batch: earlier.Batch, Run: earlier.ID, At: earlier.CreatedAt}
		scan.Before, scan.Cause = finding.Marks(vars, in.enums), rerunCause(scan, earlier, snapshot)
		// A condition may read what a ticket's fingerprint leaves out.
		if scan.Cause == "" && !slices.Equal(attached, earlier.Attached) {
			scan.Cause = protocol.RerunTicket
		}
		if scan.Cause == "" && in.hadDisabledSkill(earlier) {
			scan.Cause = protocol.RerunDefinitions
		}
		if scan.Cause == "" {
			return in.load.Reuse(ctx, next.Ticket, scan, earlier)
		}
	}
	in.work.count("", &next.Ticket, attached)
	return in.load.Add(ctx, next, scan, attached...)
}

// hadDisabledSkill catches a skill that was on only while the earlier batch ran. Its hash has the switches
// as they were when it was submitted.
func (in *intake) hadDisabledSkill(earlier *store.Run) bool {
	for step := range earlier.Steps {
		if slices.ContainsFunc(earlier.Skills(step), func(name string) bool { return in.skills[name].Disabled }) {
			return true
		}
	}
	return false
}

// rerunCause is empty if an earlier run's result holds for a scan.
func rerunCause(scan *protocol.Scan, earlier *store.Run, snapshot *protocol.Snapshot) protocol.RerunCause {
	switch {
	case scan.Content != earlier.Scan.Content:
		return protocol.RerunTicket
	case scan.Definitions != earlier.Scan.Definitions:
		return protocol.RerunDefinitions
	}
	for step := range protocol.Walk(snapshot.Plan.Steps) {
		state, agent := earlier.Steps[step.Name], step.Agent
		if state.InFallback {
			agent = step.Fallback.Agent
		}
		switch {
		case state.Outside, state.Attempts > 0 && hasServerTools(snapshot, agent):
			return protocol.RerunOutside
		case state.Status != "" && state.Status != protocol.Completed && state.Status != protocol.Skipped:
			return protocol.RerunIncomplete
		}
	}
	return ""
}

// hasServerTools reports whether an MCP server describes tools to an agent. The descriptions are in no
// snapshot, and reach the model whether or not it calls the tools.
func hasServerTools(snapshot *protocol.Snapshot, agent string) bool {
	return slices.ContainsFunc(snapshot.Agents[agent].Grant.Tools, func(tool string) bool {
		server, _, _ := strings.Cut(tool, ".")
		_, ok := snapshot.Toolbox.Servers[server]
		return ok
	})
}

// enumVars names the vars that a schema holds to a few values, alone or as the items of a list.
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

// changesOf compares a ticket's result with its previous one. A dry run's placeholders have no say.
func changesOf(run *store.Run, view protocol.TicketView, enums map[string]bool) *protocol.Changes {
	if run.Scan == nil {
		return nil
	}
	none := []protocol.Finding{}
	changes := &protocol.Changes{Cause: run.Scan.Cause, Previous: run.Scan.Previous, New: none, Fixed: none, Open: none, Other: none}
	if view.Status == protocol.Completed {
		finding.Compare(changes, run.Scan.Before, view.RealVars(), enums)
	}
	return changes
}
