package service

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"agentfleet/dispatcher"
	"agentfleet/internal/output/finding"
	"agentfleet/internal/store"
	"agentfleet/internal/store/registry"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
	"agentfleet/server/service/fingerprint"
)

// batchLoader stores a batch's tickets. If changed is set, a ticket whose last result is still valid reuses it.
type batchLoader struct {
	work    *accepted
	store   *store.Store
	load    *store.Load
	changed bool
	hasher  fingerprint.Hasher
	skills  map[string]protocol.SkillRecord
	enums   map[string]bool
	// pending buffers tickets, so that their last results can be read in one request.
	pending []protocol.BatchTicket
}

func (s *Service) newBatchLoader(ctx context.Context, work *accepted, load *store.Load, changed bool) (*batchLoader, error) {
	var skills []string
	for _, skill := range cmp.Or(work.Snapshot.Library, &protocol.Library{}).Skills {
		skills = append(skills, skill.Name)
	}
	records, err := registry.Skills(ctx, s.store.DB, skills)
	if err != nil {
		return nil, err
	}
	hasher, err := fingerprint.New(s.config.Version, work.Snapshot, records)
	return &batchLoader{
		work: work, store: s.store, load: load, changed: changed, hasher: hasher, skills: records, enums: enumVars(work.Snapshot.Plan),
	}, err
}

func (l *batchLoader) addAll(ctx context.Context, tickets iter.Seq2[protocol.BatchTicket, error]) error {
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
		if err := l.add(ctx, l.work.screen.Ticket(next)); err != nil {
			return err
		}
	}
	if len(seen) == 0 {
		return protocol.Refuse(protocol.Invalid, "a batch needs at least one ticket")
	}
	for key := range l.work.requested {
		if !seen[ticket.Fold(key)] {
			return protocol.Refuse(protocol.Invalid, "attach names %.80q, which is not a ticket of the batch", key)
		}
	}
	return l.flush(ctx)
}

func (l *batchLoader) add(ctx context.Context, next protocol.BatchTicket) error {
	if l.pending = append(l.pending, next); l.changed && len(l.pending) < runsPerRead {
		return nil
	}
	return l.flush(ctx)
}

func (l *batchLoader) flush(ctx context.Context) error {
	scans := make([]*protocol.Scan, len(l.pending))
	var subjects []string
	for i, next := range l.pending {
		if next.Skip {
			continue
		}
		if scans[i] = l.hasher.Scan(next.Ticket); l.changed {
			scans[i].Cause, subjects = protocol.RerunFirst, append(subjects, scans[i].Subject)
		}
	}
	last, err := l.store.LastResults(ctx, subjects, l.hasher.Definitions())
	for i := 0; i < len(l.pending) && err == nil; i++ {
		err = l.storeTicket(ctx, l.pending[i], scans[i], last)
	}
	l.pending = l.pending[:0]
	return err
}

func (l *batchLoader) storeTicket(ctx context.Context, next protocol.BatchTicket, scan *protocol.Scan, last map[string]*store.Run) error {
	if next.Skip {
		return l.load.Add(ctx, next, nil)
	}
	attached, err := l.work.attachments(&next.Ticket)
	if err != nil {
		return err
	}
	if earlier := last[scan.Subject]; earlier != nil {
		snapshot, err := l.store.Snapshot(ctx, earlier.Snapshot)
		if err != nil {
			return err
		}
		vars, _ := dispatcher.StateOf(earlier).Vars(snapshot.Plan.For(earlier.Attached))
		scan.Previous = protocol.ResultRef{Batch: earlier.Batch, Run: earlier.ID, At: earlier.CreatedAt}
		scan.Before, scan.Cause = finding.Marks(vars, l.enums), rerunCause(scan, earlier, snapshot)
		scan.Redefined = scan.Definitions != earlier.Scan.Definitions || l.hadDisabledSkill(earlier)
		// The content's hash covers the fields that placeholders quote, so a change of definitions can change that hash too.
		if scan.Redefined && (scan.Cause != protocol.RerunTicket || l.hasher.Scan(*earlier.Ticket).Content == scan.Content) {
			scan.Cause = protocol.RerunDefinitions
		}
		// A condition may read what a ticket's fingerprint leaves out.
		if scan.Cause == "" && !slices.Equal(attached, earlier.Attached) {
			scan.Cause = protocol.RerunTicket
		}
		if scan.Cause == "" {
			return l.load.Reuse(ctx, next.Ticket, scan, earlier)
		}
	}
	l.work.addToEstimate("", &next.Ticket, attached)
	return l.load.Add(ctx, next, scan, attached...)
}
