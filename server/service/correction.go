package service

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"agentfleet/dispatcher"
	"agentfleet/dispatcher/plan"
	"agentfleet/internal/evaluation"
	"agentfleet/internal/store"
	"agentfleet/internal/store/corrections"
	"agentfleet/internal/store/txn"
	"agentfleet/internal/ticket/screen"
	"agentfleet/protocol"
	"agentfleet/server/service/fingerprint"
)

// CorrectRun records what a ticket's result should have been, or that it was right, and who said so.
func (s *Service) CorrectRun(ctx context.Context, who Principal, id string, request protocol.CorrectionRequest) error {
	if err := s.allow(ctx, who, protocol.Member, id, protocol.NoSuchRun); err != nil {
		return err
	}
	switch {
	case request.Withdraw == (len(request.Values) > 0):
		return protocol.Refuse(protocol.Invalid, "a correction takes values or withdraw, and not both")
	case len(request.By) > maxLabelBytes:
		return protocol.Refuse(protocol.TooLarge, "by is over the limit of %d bytes", maxLabelBytes)
	}
	if err := s.sign(ctx, who, &request.By); err != nil {
		return err
	}
	return txn.Retrying(func() error {
		run, plan, err := s.dispatcher.Load(ctx, id)
		if err != nil {
			return err
		}
		if reason := uncorrectable(run); reason != "" {
			return protocol.Refuse(protocol.Conflict, "run %s cannot be corrected, since %s", id, reason)
		}
		values, err := evaluation.FieldsOf(plan).Read(screen.New(s.config.Redact).Vars(request.Values))
		if err != nil {
			return protocol.Refuse(protocol.Invalid, "%v", err)
		}
		if err := s.detach(ctx, run, plan); err != nil {
			return err
		}
		answer, _ := dispatcher.StateOf(run).Vars(plan)
		about := corrections.About{
			Pipeline: bareName(run.Pipeline), Subject: fingerprint.Subject(plan.Name, *run.Ticket), Content: fingerprint.Corrected(*run.Ticket),
		}
		return corrections.Update(ctx, s.store, run, about, func(earlier protocol.Corrections, now time.Time) protocol.Corrections {
			kept := slices.DeleteFunc(slices.Clone(earlier), func(c protocol.Correction) bool { return request.Withdraw || values[c.Field] != nil })
			for field, value := range values {
				if evaluation.Same(value, answer[field]) {
					value = answer[field]
				}
				kept = append(kept, protocol.Correction{Field: field, Value: value, By: request.By, At: now})
			}
			slices.SortFunc(kept, func(a, b protocol.Correction) int { return cmp.Compare(a.Field, b.Field) })
			return kept
		})
	})
}

// uncorrectable completes the phrase "it cannot be corrected, since". It is empty for a run that can be.
func uncorrectable(run *store.Run) string {
	switch {
	case run.Ticket == nil:
		return "it has no ticket, and a correction becomes a ticket's test case"
	case run.DryRun:
		return "it is a dry run, so no model answered"
	case run.Evaluation != "":
		return "it is part of an evaluation; change what is expected in the file of cases"
	case !run.State.Status.Answered():
		return "it is " + string(runStatus(run)) + ", and has no result"
	}
	return ""
}

// CorrectionChoices lists the vars of a run's result that one click can correct. It is empty if the run cannot be corrected.
func (s *Service) CorrectionChoices(ctx context.Context, who Principal, id string) ([]evaluation.Choice, error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchRun); err != nil {
		return nil, err
	}
	run, plan, err := s.dispatcher.Load(ctx, id)
	if err != nil || uncorrectable(run) != "" {
		return nil, err
	}
	return evaluation.FieldsOf(plan).Choices(), nil
}

// Cases returns a page of the corrected tickets of a pipeline or an agent, each with its latest corrections.
func (s *Service) Cases(ctx context.Context, who Principal, name string, page protocol.Page) ([]protocol.Case, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return nil, err
	}
	cases, err := corrections.Cases(ctx, s.store.DB, who.Scope(), bareName(name), page)
	if err != nil || len(cases) > 0 || page.Offset > 0 {
		return cases, err
	}
	// Corrections outlive their pipeline's file, so the name is checked only to explain why there are none.
	if err := plan.CheckName(s.config.Workspace(), name); err != nil {
		return nil, protocol.Refuse(protocol.NotFound, "%v", err)
	}
	return cases, nil
}

// bareName takes the source off a name such as @builtin/sprint-scan, so that a built-in and its copy share their corrections.
func bareName(name string) string {
	if _, bare, qualified := strings.Cut(name, "/"); qualified && strings.HasPrefix(name, "@") {
		return bare
	}
	return name
}
