package service

import (
	"context"

	"agentfleet/internal/store"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// ResumeRun lifts a single run's pause, and sets its cap if the request names one.
func (s *Service) ResumeRun(ctx context.Context, who Principal, id string, request protocol.ResumeRequest) error {
	if err := s.allow(ctx, who, protocol.Member, id, protocol.NoSuchRun); err != nil {
		return err
	}
	return txn.Retrying(func() error {
		run, err := s.store.Run(ctx, id)
		switch {
		case err != nil:
			return err
		case run.Batch != "":
			return protocol.Refuse(protocol.Conflict,
				"run %s pauses and resumes with its batch%s", id, protocol.Advice(": agentfleet batch resume %s", run.Batch))
		case run.State.Status == protocol.Failed || run.State.Status == protocol.Cancelled:
			return protocol.Refuse(protocol.Conflict,
				"run %s is %s, not paused; to go on from where it stopped%s", id, run.State.Status, retryAdvice("run", id))
		}
		return s.resume(ctx, who, run.Work, request)
	})
}

// ResumeBatch lifts a batch's pause, and sets its cap if the request names one.
func (s *Service) ResumeBatch(ctx context.Context, who Principal, id string, request protocol.ResumeRequest) error {
	if err := s.allow(ctx, who, protocol.Member, id, protocol.NoSuchBatch); err != nil {
		return err
	}
	return txn.Retrying(func() error {
		batch, err := s.store.Batch(ctx, id)
		switch {
		case err != nil:
			return err
		case batch.Work.Lifecycle == protocol.WorkCancelled:
			return protocol.Refuse(protocol.Conflict,
				"batch %s is cancelled, not paused; to run the tickets that are left%s", id, retryAdvice("batch", id))
		}
		return s.resume(ctx, who, batch.Work, request)
	})
}

func (s *Service) resume(ctx context.Context, who Principal, work store.Work, request protocol.ResumeRequest) error {
	maxCost := work.Cap
	if request.MaxCost != nil {
		maxCost = *request.MaxCost
	}
	switch committed := work.Spent + work.Held; {
	case work.Lifecycle == protocol.WorkEnded, work.Lifecycle == protocol.WorkRunning && maxCost == work.Cap:
		return nil
	case maxCost != work.Cap && maxCost < committed:
		return belowSpend(committed)
	}
	defer s.dispatcher.SweepSoon()
	return s.store.Resume(ctx, work, maxCost, who.User)
}

func belowSpend(committed protocol.Money) error {
	return protocol.Refuse(protocol.Invalid, "%s is the new total, and %s is already spent or reserved; give more than that",
		protocol.Phrase{Full: "--max-cost", Page: "the cap"}, committed)
}

func retryAdvice(noun, id string) protocol.Phrase {
	return protocol.Phrase{Full: ": agentfleet " + noun + " retry " + id, Page: ", retry it"}
}

// CancelRun ends a single run or a ticket's run. Cancelling a run that has ended changes nothing.
func (s *Service) CancelRun(ctx context.Context, who Principal, id string) error {
	if err := s.allow(ctx, who, protocol.Member, id, protocol.NoSuchRun); err != nil {
		return err
	}
	return s.dispatcher.CancelRun(ctx, id)
}

// CancelBatch ends a batch. Cancelling a batch that has ended changes nothing.
func (s *Service) CancelBatch(ctx context.Context, who Principal, id string) error {
	if err := s.allow(ctx, who, protocol.Member, id, protocol.NoSuchBatch); err != nil {
		return err
	}
	return s.dispatcher.CancelBatch(ctx, id)
}

// ResumeTriggered resumes the work that a trigger started and that a budget paused in an earlier day or month.
func (s *Service) ResumeTriggered(ctx context.Context, who Principal) ([]string, error) {
	if err := who.Require(protocol.Admin); err != nil {
		return nil, err
	}
	return s.dispatcher.ResumeTriggered(ctx)
}
