package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"

	"agentfleet/internal/policy/breaker"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// BatchedCall is a call that has its hold, and goes to the provider in a provider batch. It is stored apart from its job,
// since the provider may still answer and bill it after the job has been cancelled.
type BatchedCall struct {
	// ID is also what the provider knows the call by.
	ID      string `json:"id"`
	Hold    Hold   `json:"hold"`
	Attempt int    `json:"attempt"`
	// Entries is the length of the step's transcript, up to the call's prompt.
	Entries       int      `json:"entries"`
	TokenCounters []string `json:"token_counters,omitempty"`
}

// BatchedRequest is what a batched call asks of the model.
type BatchedRequest struct {
	Model      protocol.Model     `json:"model"`
	Messages   []protocol.Message `json:"messages"`
	Schema     json.RawMessage    `json:"schema,omitempty"`
	AnswerOnly bool               `json:"answer_only,omitempty"`
}

// Return tells a job that its batched call has been settled.
type Return struct {
	// Fault is nil if the call was answered, or is simply to be made again.
	Fault *breaker.Fault `json:"fault,omitempty"`
}

// leaveToCourier completes a reservation: it stores the call for the work's courier, and sets the job aside.
func (l *Lease) leaveToCourier(ctx context.Context, c *change, job Job, hold Hold, reservation Reservation) error {
	id, work := l.job.id, l.job.work
	hold.Call.Tier = protocol.TierBatch
	call := BatchedCall{
		ID: rand.Text(), Hold: hold, Attempt: job.Attempt, TokenCounters: l.tokenCounters(),
		Entries: len(l.Earlier) + len(l.Transcript) + len(reservation.Prompt),
	}
	c.appendToAttempt(id, job.Attempt, entriesOf(reservation.Prompt))
	txn.SetJSON(c.Change, batchedKey(work), call.ID, call)
	txn.SetJSON(c.Change, requestsKey(work), call.ID, reservation.Batched)
	c.Set(workKey(id.Run), batchedCallField+id.Step, call.ID)
	c.countBatched(call, 1)
	c.Write(engine.Raise{Key: courierKey(work), Field: joinedField, To: c.Now.UnixMicro()})
	c.summonCourier(work)
	job.Phase = Batched
	return l.setAside(ctx, c, c.putJob(l.job, job, 0))
}

func (c *change) countBatched(call BatchedCall, sign int64) {
	key := workKey(call.Hold.work())
	c.Count(key, batchedCallsField, sign)
	c.Count(key, batchedHeldField, sign*int64(call.Hold.Call.Cost))
}

// awaitEarlierCall sets a retried job aside until the batched call of the job before it is settled. Going on would buy
// the same turn again.
func (l *Lease) awaitEarlierCall(ctx context.Context, call string) error {
	c, job := l.change(), l.job.Job
	c.Expect(workKey(l.job.id.Run), batchedCallField+l.job.id.Step, call)
	job.Phase = Batched
	return l.setAside(ctx, c, c.putJob(l.job, job, 0))
}

// BatchedCalls reads the work's calls that are not settled, oldest first: those with the given ids, or else all.
func (s *Store) BatchedCalls(ctx context.Context, work string, ids ...string) ([]BatchedCall, error) {
	f, _, err := s.DB.Hash(ctx, batchedKey(work), ids...)
	var calls []BatchedCall
	for id := range f.Values {
		calls = append(calls, txn.Decode[BatchedCall](f, id))
	}
	slices.SortFunc(calls, func(a, b BatchedCall) int {
		return cmp.Or(a.Hold.Call.At.Compare(b.Hold.Call.At), cmp.Compare(a.ID, b.ID))
	})
	return calls, cmp.Or(err, f.Err)
}

// BatchedRequests reads what some calls ask, in their order. It returns txn.ErrConflict if one has been settled.
func (s *Store) BatchedRequests(ctx context.Context, calls ...BatchedCall) (requests []BatchedRequest, _ error) {
	for chunk := range slices.Chunk(calls, RunsPerRead) {
		var ids []string
		for _, call := range chunk {
			ids = append(ids, call.ID)
		}
		f, _, err := s.DB.Hash(ctx, requestsKey(chunk[0].Hold.work()), ids...)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			if requests = append(requests, txn.Decode[BatchedRequest](f, id)); f.Text(id) == "" || f.Err != nil {
				return nil, cmp.Or(f.Err, txn.ErrConflict)
			}
		}
	}
	return requests, nil
}

// SplitByJob sorts calls by whether their step still has a job.
func (s *Store) SplitByJob(ctx context.Context, calls []BatchedCall) (awaited, abandoned []BatchedCall, _ error) {
	for chunk := range slices.Chunk(calls, RunsPerRead) {
		var ids []JobID
		for _, call := range chunk {
			ids = append(ids, call.Hold.job())
		}
		jobs, err := s.readJobs(ctx, ids)
		if err != nil {
			return nil, nil, err
		}
		for _, call := range chunk {
			if len(jobs) > 0 && jobs[0].id == call.Hold.job() {
				awaited, jobs = append(awaited, call), jobs[1:]
			} else {
				abandoned = append(abandoned, call)
			}
		}
	}
	return awaited, abandoned, nil
}

// SettleBatched turns a batched call's hold into real spend, saves the reply, and queues the job. The reply is saved even
// if the job is gone, so that a retry need not buy it again. Settling a call twice changes nothing.
func (s *Store) SettleBatched(ctx context.Context, call BatchedCall, settlement Settlement, fault *breaker.Fault) ([]protocol.Signal, error) {
	return s.endBatched(ctx, call, "", func(c *change, job Job, restarted bool) Job {
		paid := c.settleCall(call.Hold, call.TokenCounters, settlement)
		entry := protocol.Entry{Attempt: call.Attempt, Call: &paid}
		if !restarted {
			entry.Message = settlement.Reply
		}
		c.appendEntry(call.Hold.job(), entry)
		if job.Attempt == call.Attempt {
			job = job.after(settlement)
			job.Return = &Return{Fault: fault}
		}
		return job
	})
}

// Withdraw gives back the hold of a call that was never sent, and queues the job. Only the lease's holder can know
// that no provider batch has the call.
func (l *CourierLease) Withdraw(ctx context.Context, call BatchedCall) ([]protocol.Signal, error) {
	return l.store.endBatched(ctx, call, l.token, func(c *change, job Job, _ bool) Job {
		for _, account := range call.Hold.Accounts {
			account.Settle(c.Change, call.Hold.Call.Cost, 0)
		}
		return job
	})
}

// endBatched deletes a call, together with what end adds to the change. restarted says that a person has discarded the
// conversation which the call belongs to. If a courier's token is given, that courier must still have the lease.
func (s *Store) endBatched(
	ctx context.Context, call BatchedCall, token string, end func(c *change, job Job, restarted bool) Job,
) (signals []protocol.Signal, _ error) {
	id, work := call.Hold.job(), call.Hold.work()
	key, marker := workKey(id.Run), batchedCallField+id.Step
	err := txn.Retrying(func() error {
		reading, err := s.DB.Read(ctx,
			engine.Hash{Key: key, Fields: []string{marker, revisionField, jobField + id.Step}},
			engine.List{Key: transcriptKey(id), Start: call.Entries, Stop: -1},
			engine.Hash{Key: courierKey(work), Fields: []string{leaseField}})
		if err != nil {
			return err
		}
		run := txn.FieldsOf(reading.Answers[0])
		old := decodeJob(id, work, run)
		since, err := txn.DecodeList[protocol.Entry](reading.Answers[1].Items)
		if err := cmp.Or(err, run.Err); err != nil || run.Text(marker) != call.ID {
			return err
		}
		c := newChange(reading.Now)
		c.Replicated = true
		if token != "" {
			if txn.FieldsOf(reading.Answers[2]).Text(leaseField) != token {
				return ErrLeaseLost
			}
			c.Expect(courierKey(work), leaseField, token)
		}
		c.Expect(key, marker, call.ID)
		// A restart raises the revision.
		c.Expect(key, revisionField, run.Text(revisionField))
		c.Expect(key, jobField+id.Step, old.text)
		c.Unset(key, marker)
		c.Unset(batchedKey(work), call.ID)
		c.Unset(requestsKey(work), call.ID)
		c.countBatched(call, -1)
		job := end(c, old.Job, slices.ContainsFunc(since, func(entry protocol.Entry) bool { return entry.Restart }))
		if old.Phase == Batched {
			c.queueJob(old, job)
		}
		if err = s.commit(ctx, c); err == nil {
			signals = c.signals
		}
		return err
	})
	return signals, err
}
