package service

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"agentfleet/dispatcher"
	"agentfleet/internal/output/finding"
	"agentfleet/internal/store"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
	"agentfleet/server/service/fingerprint"
)

// intake stores a batch's tickets, and with changed set gives each its last result if that still holds.
type intake struct {
	work    *accepted
	store   *store.Store
	load    *store.Load
	changed bool
	hasher  fingerprint.Hasher
	skills  map[string]protocol.SkillRecord
	enums   map[string]bool
	// held are the tickets whose last results will be read together.
	held []protocol.BatchTicket
}

func (s *Service) newIntake(ctx context.Context, work *accepted, load *store.Load, changed bool) (*intake, error) {
	var skills []string
	for _, skill := range cmp.Or(work.Snapshot.Library, &protocol.Library{}).Skills {
		skills = append(skills, skill.Name)
	}
	records, err := s.store.SkillRecords(ctx, skills)
	if err != nil {
		return nil, err
	}
	hasher, err := fingerprint.New(s.config.Version, work.Snapshot, records)
	return &intake{
		work: work, store: s.store, load: load, changed: changed, hasher: hasher, skills: records, enums: enumVars(work.Snapshot.Plan),
	}, err
}

func (in *intake) addAll(ctx context.Context, tickets iter.Seq2[protocol.BatchTicket, error]) error {
	seen := map[string]bool{}
	for next, err := range tickets {
		if err != nil {
			return err
		}
		if err := ticket.Check(next.Ticket); err != nil {
			return protocol.Refuse(protocol.Invalid, "ticket %d: %v", len(seen)+1, err)
		}
		key := ticket.Fold(next.Key)
		switch {
		case seen[key]:
			return protocol.Refuse(protocol.Invalid, "the key %.80q is given twice; a batch takes each ticket once", next.Key)
		case len(seen) == protocol.MaxBatchTickets:
			return protocol.Refuse(protocol.TooLarge, "a batch takes at most %d tickets; split it", protocol.MaxBatchTickets)
		}
		seen[key] = true
		if err := in.add(ctx, in.work.screen.Ticket(next)); err != nil {
			return err
		}
	}
	if len(seen) == 0 {
		return protocol.Refuse(protocol.Invalid, "a batch needs at least one ticket")
	}
	for key := range in.work.requested {
		if !seen[ticket.Fold(key)] {
			return protocol.Refuse(protocol.Invalid, "attach names %.80q, which is not a ticket of the batch", key)
		}
	}
	return in.flush(ctx)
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
	last, err := in.store.LastResults(ctx, subjects, in.hasher.Definitions())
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
		vars, _ := dispatcher.StateOf(earlier).Vars(snapshot.Plan.For(earlier.Attached))
		scan.Previous = protocol.ResultRef{Batch: earlier.Batch, Run: earlier.ID, At: earlier.CreatedAt}
		scan.Before, scan.Cause = finding.Marks(vars, in.enums), rerunCause(scan, earlier, snapshot)
		scan.Redefined = scan.Definitions != earlier.Scan.Definitions || in.hadDisabledSkill(earlier)
		// The content's hash covers the fields that placeholders quote, so other definitions can change it too.
		if scan.Redefined && (scan.Cause != protocol.RerunTicket || in.hasher.Scan(*earlier.Ticket).Content == scan.Content) {
			scan.Cause = protocol.RerunDefinitions
		}
		// A condition may read what a ticket's fingerprint leaves out.
		if scan.Cause == "" && !slices.Equal(attached, earlier.Attached) {
			scan.Cause = protocol.RerunTicket
		}
		if scan.Cause == "" {
			return in.load.Reuse(ctx, next.Ticket, scan, earlier)
		}
	}
	in.work.count("", &next.Ticket, attached)
	return in.load.Add(ctx, next, scan, attached...)
}
