package service

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"agentfleet/dispatcher"
	"agentfleet/internal/store"
	"agentfleet/internal/store/corrections"
	"agentfleet/internal/store/registry"
	"agentfleet/protocol"
	"agentfleet/server/service/fingerprint"
)

// batchLoader stores a batch's tickets. If changed is set, a ticket whose last result is still valid reuses it.
type batchLoader struct {
	work    *intake
	store   *store.Store
	load    *store.Load
	changed bool
	hasher  fingerprint.Hasher
	skills  map[string]protocol.SkillRecord
	enums   map[string]bool
	// pending buffers tickets, so that their last results can be read in one request.
	pending []arrival
}

func (s *Service) newBatchLoader(ctx context.Context, work *accepted, batch protocol.Batch, request protocol.BatchRequest) (l *batchLoader, err error) {
	var skills []string
	for _, skill := range cmp.Or(work.Snapshot.Library, &protocol.Library{}).Skills {
		skills = append(skills, skill.Name)
	}
	l = &batchLoader{store: s.store, changed: request.Changed, enums: enumVars(work.Snapshot.Plan)}
	if l.skills, err = registry.Skills(ctx, s.store.DB, skills); err != nil {
		return nil, err
	}
	if l.hasher, err = fingerprint.New(s.config.Version, work.Snapshot, l.skills); err != nil {
		return nil, err
	}
	batch.AfterBatch = l.hasher.AfterBatch()
	if l.load, err = s.store.LoadBatch(ctx, batch, work.Submission); err != nil {
		return nil, err
	}
	l.work, err = newIntake(work, request, l.load.CreatedAt().Local())
	return l, err
}

func (l *batchLoader) addAll(ctx context.Context, tickets iter.Seq2[protocol.BatchTicket, error]) error {
	for next, err := range tickets {
		if err != nil {
			return err
		}
		taken, err := l.work.take(next)
		if err != nil {
			return err
		}
		if err := l.add(ctx, taken); err != nil {
			return err
		}
	}
	return l.flush(ctx)
}

func (l *batchLoader) add(ctx context.Context, next arrival) error {
	if l.pending = append(l.pending, next); l.changed && len(l.pending) < store.RunsPerRead {
		return nil
	}
	return l.flush(ctx)
}

func (l *batchLoader) flush(ctx context.Context) error {
	scans := make([]*protocol.Scan, len(l.pending))
	var subjects, skipped []string
	for i, next := range l.pending {
		if next.Skip {
			if l.changed {
				skipped = append(skipped, next.Key)
			}
			continue
		}
		if scans[i] = l.hasher.Scan(next.Ticket); l.changed {
			scans[i].Cause, subjects = protocol.RerunFirst, append(subjects, scans[i].Subject)
		}
	}
	corrected, err := corrections.Read(ctx, l.store.DB, l.work.origin.Team, subjects)
	if err != nil {
		return err
	}
	lastRuns, err := l.store.LastRuns(ctx, l.work.origin.Team, skipped)
	if err != nil {
		return err
	}
	last, err := l.store.LastResults(ctx, l.work.origin.Team, subjects, l.hasher.Definitions())
	for i := 0; i < len(l.pending) && err == nil; i++ {
		if next, scan := l.pending[i], scans[i]; next.Skip {
			err = l.load.Skip(ctx, next.Ticket, next.skipReason, lastRuns[next.Key])
		} else {
			err = l.storeTicket(ctx, next, scan, last[scan.Subject], corrected[scan.Subject])
		}
	}
	l.pending = l.pending[:0]
	return err
}

// storeTicket takes the ticket's last result, which may be nil, and the corrections that were last made to the ticket.
func (l *batchLoader) storeTicket(ctx context.Context, next arrival, scan *protocol.Scan, earlier *store.Run, standing corrections.Record) error {
	attached, err := l.work.attachments(&next.Ticket)
	if err != nil {
		return err
	}
	if standing.Content != "" && standing.Content != fingerprint.Corrected(next.Ticket) {
		standing.Corrections = nil
	}
	if earlier != nil {
		snapshot, err := l.store.Snapshot(ctx, earlier.Snapshot)
		if err != nil {
			return err
		}
		scan.Previous = earlier.Ref()
		scan.Before, scan.Cause = marksOf(earlier, snapshot.Plan.Of(earlier.Run), l.enums), rerunCause(scan, earlier, snapshot)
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
			if l.work.estimate != nil {
				result, _ := protocol.PlainJSON(dispatcher.StateOf(earlier).Result(snapshot.Plan.Of(earlier.Run))) // Stored JSON always encodes.
				l.work.estimator.Reuse(len(result))
			}
			return l.load.Reuse(ctx, next.Ticket, scan, earlier, standing.Corrections)
		}
	}
	l.work.addToEstimate("", &next.Ticket, attached)
	return l.load.Add(ctx, next.Ticket, scan, standing.Corrections, attached...)
}
