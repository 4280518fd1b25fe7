package main

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/spf13/cobra"

	"agentfleet/internal/output/spool"
	"agentfleet/protocol"
	"agentfleet/server/api"
	"agentfleet/server/local"
)

func (a *app) runApprovals() *cobra.Command {
	return a.dataVerb(&cobra.Command{
		Use:               "approvals [ID]",
		Short:             "List what waits for approval: everywhere, or in one run or batch",
		Example:           "  agentfleet run approvals\n  agentfleet run approvals b-7k2m9xq4 --json",
		ValidArgsFunction: a.completeFirst(local.Records, askingRunIDs),
	}, func(cmd *cobra.Command, args []string) error {
		return showLong(a, cmd, func(ctx context.Context, s *local.Session) (*spool.List[protocol.Approval], error) {
			if len(args) == 0 {
				return spool.Collect(s.Approvals(ctx))
			}
			kind := api.Run
			if protocol.IsBatch(args[0]) {
				kind = api.Batch
			}
			r, err := getResult(ctx, s, kind, args[0])
			r.batch.Close()
			return r.questions, err
		}, func(open iter.Seq[protocol.Approval]) { a.out.Questions(open, a.advisor(cmd, nil)) }, "Nothing waits for approval.")
	})
}

// questionsOf lists a batch's open questions.
func questionsOf(ctx context.Context, s *local.Session, batch *spool.Batch) (*spool.List[protocol.Approval], error) {
	runs := make(map[string]bool, batch.Counts.Pending)
	if batch.Counts.Pending > 0 {
		for ticket := range batch.Tickets.All() {
			if !ticket.Status.Ended() {
				runs[ticket.Run] = true
			}
		}
	}
	if overview := batch.Overview; overview != nil && overview.Run != "" && !overview.Status.Ended() {
		runs[overview.Run] = true
	}
	if err := batch.Err(); err != nil || len(runs) == 0 {
		return spool.Of[protocol.Approval](), err
	}
	return spool.Collect(func(yield func(protocol.Approval, error) bool) {
		for question, err := range s.Approvals(ctx) {
			if (err != nil || runs[question.Run]) && !yield(question, err) {
				return
			}
		}
	})
}

// decisionVerb is "approve" or "reject", for a run or for all the runs of a batch.
func (a *app) decisionVerb(kind api.Kind, example string, approved bool) *cobra.Command {
	word, title := "reject", "Reject"
	if approved {
		word, title = "approve", "Approve"
	}
	cmd := &cobra.Command{
		Use:               word + " ID",
		Short:             fmt.Sprintf("%s what a %s waits for, and follow it", title, kind),
		Example:           fmt.Sprintf("  agentfleet run approvals %[3]s\n  agentfleet %[1]s %[2]s %[3]s --reason \"see the release plan\"", kind, word, example),
		ValidArgsFunction: a.completeID(kind),
	}
	answer, decide := api.Answer{By: userName()}, decideBatch
	cmd.Flags().StringVar(&answer.Reason, "reason", "", "why, as `TEXT` for the record; an agent is told the reason for a rejection")
	if kind == api.Run {
		decide, cmd.ValidArgsFunction = decideRun, a.completeFirst(local.Records, askingRunIDs)
		cmd.Flags().StringVar(&answer.Approval, "question", "", "answer only the question with this `ID`, and not all that are open")
	}
	return a.jobVerb(kind, local.Work, cmd, func(j *job, args []string) error {
		// A script's unset variable must not turn one answer into all.
		if cmd.Flags().Changed("question") && answer.Approval == "" {
			return errors.New("--question is empty; give a question's id, or leave the flag out to answer all")
		}
		return j.follow(local.Decision, func(ctx context.Context, s *local.Session) (string, error) {
			answered, err := decide(ctx, s, args[0], approved, answer)
			a.err.Decided(approved, answered)
			return args[0], err
		})
	})
}

func decideRun(ctx context.Context, s *local.Session, id string, approved bool, answer api.Answer) ([]protocol.Approval, error) {
	return s.Decide(ctx, id, approved, answer)
}

// decideBatch answers the questions that are open now, and none that an approved ticket goes on to ask.
func decideBatch(ctx context.Context, s *local.Session, id string, approved bool, answer api.Answer) (answered []protocol.Approval, _ error) {
	r, err := getResult(ctx, s, api.Batch, id)
	defer r.close()
	if err != nil {
		return nil, err
	}
	for question := range r.questions.All() {
		answer.Approval = question.ID
		one, err := s.Decide(ctx, question.Run, approved, answer)
		// A conflict means that somebody else has answered the question meanwhile.
		if err != nil && !protocol.IsRefusal(err, protocol.Conflict) {
			return answered, err
		}
		answered = append(answered, one...)
	}
	if err := r.questions.Err(); err != nil {
		return answered, err
	}
	if len(answered) == 0 {
		return nil, fmt.Errorf("batch %s is %s, and nothing in it waits for approval", id, r.batch.Status)
	}
	return answered, nil
}
