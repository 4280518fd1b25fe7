package service

import (
	"context"
	"fmt"
	"slices"

	"agentfleet/internal/store"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// maxReasonBytes bounds the reason for a decision, since the reason may be sent to a model.
const maxReasonBytes = 4 << 10

// ViaPages signs the decisions of a browser that signed in with a shared token.
const ViaPages = "the web pages"

var awaitingApproval = protocol.Pause{Cause: protocol.PauseApproval, Reason: "It waits for approval."}

// Approvals returns a page of the questions that wait for a person, oldest first.
func (s *Service) Approvals(ctx context.Context, who Principal, page protocol.Page) ([]protocol.Approval, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return nil, err
	}
	open, err := s.store.Approvals(ctx, who.Scope(), page)
	if err != nil || len(open) == 0 {
		return open, err
	}
	ids := make([]string, len(open))
	for i, question := range open {
		ids[i] = question.Run
	}
	runs, err := s.store.RunsToList(ctx, ids)
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		if run.Damage() != nil {
			continue
		}
		snapshot, err := s.store.Snapshot(ctx, run.Snapshot)
		if err != nil {
			return nil, err
		}
		addBackground(open, run, snapshot)
	}
	return open, nil
}

// addBackground describes a run in those of the questions that are its own, and returns all the questions.
func addBackground(questions []protocol.Approval, run *store.Run, snapshot *protocol.Snapshot) []protocol.Approval {
	for i, question := range questions {
		if question.Run != run.ID {
			continue
		}
		task := run.Task(question.Step)
		background := &protocol.Background{Pipeline: run.Pipeline, Batch: run.Batch, Input: run.Input, Agent: task.Agent, Prompt: task.Input}
		if run.Ticket != nil {
			background.Title = run.Ticket.Title
		}
		if agent, ok := snapshot.Agents[task.Agent]; ok {
			background.Model, background.Instructions, background.Tools = agent.Model.Name(), agent.SystemPrompt, agent.Grant.Tools
		}
		questions[i].Background = background
	}
	return questions
}

// Decide answers the question that a decision names, or else all the run's open questions. It returns
// the questions that were answered.
func (s *Service) Decide(ctx context.Context, who Principal, id string, decision protocol.Decision) (answered []protocol.Approval, err error) {
	if err := s.allow(ctx, who, protocol.Approver, id, protocol.NoSuchRun); err != nil {
		return nil, err
	}
	if len(decision.By) > maxLabelBytes || len(decision.Reason) > maxReasonBytes {
		return nil, protocol.Refuse(protocol.TooLarge, "%s", protocol.Phrase{
			Full: fmt.Sprintf("by is limited to %d bytes, and reason to %d", maxLabelBytes, maxReasonBytes),
			Page: fmt.Sprintf("the reason is too long; keep it under %d KiB", maxReasonBytes>>10),
		})
	}
	if err := s.sign(ctx, who, &decision.By); err != nil {
		return nil, err
	}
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
			return protocol.Refuse(protocol.Conflict, "run %s is not waiting for %s%s", id, wanted,
				protocol.Advice("; `agentfleet run show %s` has its state", id))
		}
		return s.store.Decide(ctx, run, answered, decision)
	})
	if err != nil {
		return nil, err
	}
	s.dispatcher.SweepSoon()
	return answered, nil
}
