package trigger

import (
	"context"
	"errors"
	"sync"
	"time"

	"agentfleet/internal/store/outbox"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/ticket/screen"
	"agentfleet/protocol"
)

const (
	errandGap = 250 * time.Millisecond
	// errandSlots is how many errands one process works on at once.
	errandSlots = 32
	// The gaps between attempts double from firstRetry up to longestRetry.
	firstRetry   = 2 * time.Second
	longestRetry = 10 * time.Minute
)

func (s *Service) runErrands(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	slots := make(chan struct{}, errandSlots)
	for failing := false; ctx.Err() == nil; wait(ctx, errandGap, s.errandsNow) {
		free := errandSlots - len(slots)
		if free == 0 {
			continue
		}
		taken, err := (outbox.Outbox{DB: s.Store.DB}).Claim(ctx, free, s.Settings.WorkerLease)
		if err != nil && !failing && ctx.Err() == nil {
			s.Log.Warn("cannot read the triggers' outbox now", "error", err)
		}
		failing = err != nil
		for _, errand := range taken {
			slots <- struct{}{}
			running.Go(func() {
				s.hold(ctx, errand)
				<-slots
				s.nudge()
			})
		}
	}
}

// hold keeps an errand's lease while it is worked on. After an error it is due again when the lease runs out.
func (s *Service) hold(ctx context.Context, errand *outbox.Task) {
	var renewing sync.WaitGroup
	defer renewing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	renewing.Go(func() {
		lease := s.Settings.WorkerLease
		for wait(ctx, lease/3, nil); ctx.Err() == nil; wait(ctx, lease/3, nil) {
			if errors.Is(errand.Renew(ctx, lease), txn.ErrConflict) {
				cancel()
			}
		}
	})
	var err error
	switch {
	case errand.BatchEvent != nil:
		err = s.spread(ctx, errand)
	case errand.Notification != nil:
		err = s.notify(ctx, errand)
	case errand.Firing != nil:
		err = s.fire(ctx, errand)
	case errand.Reply != nil:
		err = s.reply(ctx, errand)
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, txn.ErrConflict) {
		s.Log.Warn("a trigger's errand is left for later", "errand", errand.ID, "error", err)
	}
}

// retry hands an errand back for longer each time. The record may be nil.
func retry(ctx context.Context, errand *outbox.Task, record *protocol.FiringRecord) error {
	const doublings = 10
	gap := min(firstRetry<<min(errand.Failures, doublings), longestRetry)
	errand.Failures++
	return errand.Later(ctx, gap, record)
}

// failure logs and gives the record of an attempt that failed.
func (s *Service) failure(name string, again bool, cause error) *protocol.FiringRecord {
	// The error for a file that cannot be read quotes a part of it.
	detail := screen.New(s.Settings.Redact).Text(cause.Error())
	record := protocol.FiringRecord{Trigger: name, Outcome: protocol.FiringFailed, Detail: shorten(detail, maxDetail)}
	if again {
		record.Outcome = protocol.FiringRetrying
	}
	s.log(record)
	return &record
}

func (s *Service) log(record protocol.FiringRecord) {
	switch record.Outcome {
	case protocol.FiringStarted:
		s.Log.Info("a trigger fired", "trigger", record.Trigger, "work", record.Work)
	case protocol.FiringSkipped:
		s.Log.Warn("a firing was skipped", "trigger", record.Trigger, "reason", record.Detail)
	default:
		s.Log.Error("a trigger failed", "trigger", record.Trigger, "outcome", record.Outcome, "error", record.Detail)
	}
}
