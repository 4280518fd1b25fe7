package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"agentfleet/internal/output/spool"
	"agentfleet/internal/output/terminal"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/local"
)

// result is the state of a run, a batch or an evaluation when a command ends.
type result struct {
	run        *protocol.RunView
	batch      *spool.Batch
	evaluation *protocol.EvaluationView
	// prompts is set only for a dry run.
	prompts []terminal.Prompt
	// questions are the approvals that wait for a person.
	questions *spool.List[protocol.Approval]
}

func (r result) close() {
	r.batch.Close()
	r.questions.Close()
}

func getResult(ctx context.Context, s *local.Session, kind api.Kind, id string) (result, error) {
	if kind == api.Evaluation {
		view, err := s.Evaluation(ctx, id)
		return result{evaluation: &view}, err
	}
	if kind == api.Batch {
		batch, err := s.SpoolBatch(ctx, id)
		if err != nil {
			return result{}, err
		}
		questions, err := questionsOf(ctx, s, batch)
		return result{batch: batch, questions: questions}, err
	}
	run, err := s.Run(ctx, id)
	return result{run: &run, questions: spool.Of(run.Approvals...)}, err
}

func (r result) progress() protocol.Progress {
	if r.batch != nil {
		return protocol.Progress{Summary: r.batch.Summary, Counts: r.batch.Counts}
	}
	return protocol.Progress{Summary: r.run.Summary}
}

// asBatch gives a run as a batch of one, so that the same code can check both.
func (r result) asBatch() *spool.Batch {
	if r.batch != nil {
		return r.batch
	}
	run := r.run
	ticket := protocol.TicketView{
		Key: run.Key, Run: run.ID, Status: run.Status, Output: run.Output, AgentSummary: run.AgentSummary, Vars: run.Vars, Error: run.Error,
		Cost: run.Cost, ReusedFrom: run.ReusedFrom, Write: run.Write,
	}
	if run.DryRun && !ticket.Reused() {
		ticket.Placeholders = slices.Collect(maps.Keys(run.Vars))
	}
	return spool.BatchOf(protocol.BatchView{Summary: run.Summary, Tickets: []protocol.TicketView{ticket}})
}

func (r result) printJSON(out terminal.Screen) error {
	if r.evaluation != nil {
		return terminal.JSON(out, r.evaluation)
	}
	if r.batch != nil {
		outline := struct {
			protocol.BatchView
			Prompts   []terminal.Prompt   `json:"prompts,omitzero"`
			Approvals []protocol.Approval `json:"approvals,omitzero"`
		}{BatchView: r.batch.Outline(), Prompts: r.prompts}
		if r.questions.Len() > 0 {
			outline.Approvals = []protocol.Approval{}
		}
		return terminal.JSONInParts(out, outline, func(d *spool.Document) {
			r.batch.Fill(d, r.batch.Tickets.All())
			spool.Fill(d, r.questions, "approvals")
		})
	}
	return terminal.JSON(out, struct {
		*protocol.RunView
		Prompts []terminal.Prompt `json:"prompts,omitzero"`
	}{r.run, r.prompts})
}

// maxTriedForPrompts bounds the search for a ticket whose route reached a model.
const maxTriedForPrompts = 20

// collect gets the result, and for a dry run the prompts of one ticket.
func (j *job) collect(ctx context.Context, s *local.Session, id string) (result, error) {
	r, err := getResult(ctx, s, j.kind, id)
	if err == nil && r.evaluation == nil && r.progress().DryRun && !j.detach {
		r.prompts, err = promptsOf(ctx, s, r.asBatch())
	}
	if err != nil {
		return r, exitError{exitFailed, fmt.Errorf("%w\nTo get the result, run: %s", err, j.command("wait", id))}
	}
	return r, nil
}

func promptsOf(ctx context.Context, s *local.Session, batch *spool.Batch) (prompts []terminal.Prompt, _ error) {
	tried := 0
	for t := range batch.Tickets.All() {
		if t.Reused() || t.Unreadable || !t.Status.Answered() && t.Status != protocol.Failed {
			continue
		}
		transcripts, err := s.Transcripts(ctx, t.Run)
		if prompts, tried = terminal.Prompts(t.Key, transcripts), tried+1; err != nil || len(prompts) > 0 || tried == maxTriedForPrompts {
			return prompts, err
		}
	}
	return prompts, batch.Err()
}
