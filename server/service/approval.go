package service

import (
	"context"
	"slices"

	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// maxReasonBytes bounds the reason for a decision, since the reason may be sent to a model.
const maxReasonBytes = 4 << 10

var awaitingApproval = protocol.Pause{Cause: protocol.PauseApproval, Reason: "It waits for approval."}

// Approvals returns a page of the questions that wait for a person, oldest first.
func (s *Service) Approvals(ctx context.Context, who Principal, page protocol.Page) ([]protocol.Approval, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return nil, err
	}
	return s.store.Approvals(ctx, who.Scope(), page)
}

// Decide answers the question that a decision names, or else all the run's open questions. It returns
// the questions that were answered.
func (s *Service) Decide(ctx context.Context, who Principal, id string, decision protocol.Decision) (answered []protocol.Approval, err error) {
	if err := s.allow(ctx, who, protocol.Approver, id, protocol.NoSuchRun); err != nil {
		return nil, err
	}
	if len(decision.By) > maxLabelBytes || len(decision.Reason) > maxReasonBytes {
		return nil, protocol.Refuse(protocol.TooLarge, "by is limited to %d bytes, and reason to %d", maxLabelBytes, maxReasonBytes)
	}
	decision.By = who.signature(decision.By)
	// The questions are chosen on the first try, so that a retry after a conflict cannot answer newer ones.
	var meant []string
	err = txn.Retrying(func() error {
		run, _, err := s.dispatcher.Load(ctx, id)
		if err != nil {
			return err
		}
		open := run.Approvals()
		for i := 0; answered == nil && i < len(open); i++ {
			if decision.Approval == "" || decision.Approval == open[i].ID {
				meant = append(meant, open[i].ID)
			}
		}
		answered = slices.DeleteFunc(open, func(question protocol.Approval) bool { return !slices.Contains(meant, question.ID) })
		if len(answered) == 0 || run.Work.Lifecycle == protocol.WorkCancelled {
			wanted := "approval"
			if decision.Approval != "" {
				wanted = "that approval"
			}
			return protocol.Refuse(protocol.Conflict, "run %s is not waiting for %s; `agentfleet run show %[1]s` has its state", id, wanted)
		}
		return s.store.Decide(ctx, run, answered, decision)
	})
	if err != nil {
		return nil, err
	}
	s.dispatcher.SweepSoon()
	return answered, nil
}
