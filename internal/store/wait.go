package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/ledger"
	"agentfleet/internal/store/ratelimit"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

const (
	// recheck is how long a job stays in its wait queue unwoken, before it tries its reservation again anyway.
	// Economy work may have a thousand jobs that wait hours for money.
	recheck, economyRecheck = 30 * time.Second, 5 * time.Minute
	// batchPriority is added to the priority of a batch's jobs, which puts all single runs before them.
	batchPriority = 1 << 51
	// Wake reads firstLook jobs at the head of a wait queue, and more only while all that it has read fit.
	firstLook, longestLook = 4, 256
)

// Wait is what a job waits for: money in an Account, the rate limit of an Endpoint or, with neither, the breaker's ruling or a time.
type Wait struct {
	Queue string `json:"line"`
	// Priority orders the wait queue, lowest first.
	Priority int64 `json:"place"`
	// Reason completes the sentence "waiting for …".
	Reason string `json:"reason"`

	Account *accounts.Account `json:"account,omitempty"`
	Money   protocol.Money    `json:"money,omitempty"`
	// Lasting is as in budget.Ask.
	Lasting bool `json:"lasting,omitempty"`

	Endpoint string              `json:"model,omitempty"`
	Limits   protocol.RateLimits `json:"limits,omitzero"`
	Tokens   int64               `json:"tokens,omitempty"`
	// Unlearned is the key of the agent's history, if that history was empty. Tokens is then the worst case.
	Unlearned string `json:"unlearned,omitempty"`
}

// priority is kept by a job that was woken too early.
func (l *Lease) priority(now time.Time) int64 {
	switch job := l.job.Job; {
	case job.Wait != nil:
		return job.Wait.Priority
	case job.Refusals > 0:
		// A throttled job is tried first. If the provider refuses every call, that job soon reaches the limit of refusals.
		return -int64(job.Refusals)
	case l.Run.Batch != "":
		return now.UnixMicro() + batchPriority
	}
	return now.UnixMicro()
}

// enqueue ends the lease and puts the job in a wait queue.
func (l *Lease) enqueue(ctx context.Context, c *change, wait Wait) error {
	job := l.job.Job
	wait.Priority = l.priority(c.Now)
	job.Phase, job.Wait = Waiting, &wait
	if l.Run.Economy && wait.Account != nil {
		return l.setAside(ctx, c, c.putJob(l.job, job, economyRecheck))
	}
	return l.setAside(ctx, c, c.putJob(l.job, job, recheck))
}

// Delay sets the job aside for a time, and returns ErrSetAside. The reason is as in Wait.
func (l *Lease) Delay(ctx context.Context, reason string, delay time.Duration) error {
	defer l.lock()()
	return l.delay(ctx, l.change(), reason, delay)
}

func (l *Lease) delay(ctx context.Context, c *change, reason string, delay time.Duration) error {
	job := l.job.Job
	job.Phase, job.Wait = Waiting, &Wait{Queue: timedQueue, Priority: l.priority(c.Now), Reason: reason}
	return l.setAside(ctx, c, c.putJob(l.job, job, delay))
}

// Wakeup is the outcome of one look at the wait queues.
type Wakeup struct {
	Signals []protocol.Signal
	// Waiting reports whether any jobs wait for money or a rate limit.
	Waiting bool
	// Suspended names the batches that have jobs for the breaker to rule on.
	Suspended []string
}

// Wake queues as many jobs at the head of each wait queue as now fit. A woken job must still make its own reservation.
func (s *Store) Wake(ctx context.Context) (wakeup Wakeup, failures error) {
	queues, now, failures := s.DB.Hash(ctx, waitQueuesKey)
	for _, queue := range slices.Sorted(maps.Keys(queues.Values)) {
		c, err := newChange(now), error(nil)
		switch batch, ofSuspects := strings.CutPrefix(queue, suspectsQueue); {
		case queues.Int(queue) == 0:
			c.Expect(waitQueuesKey, queue, queues.Text(queue))
			c.Unset(waitQueuesKey, queue)
		case queue == timedQueue:
		case ofSuspects:
			wakeup.Suspended = append(wakeup.Suspended, batch)
		default:
			wakeup.Waiting = true
			c, err = s.wakeQueue(ctx, queue)
		}
		if err == nil && len(c.Writes) > 0 {
			err = s.commit(ctx, c)
		}
		if err == nil {
			wakeup.Signals = append(wakeup.Signals, c.signals...)
		}
		failures = errors.Join(failures, txn.IgnoreConflict(err))
	}
	return wakeup, failures
}

func (s *Store) wakeQueue(ctx context.Context, queue string) (*change, error) {
	for look := firstLook; ; look *= 4 {
		jobs, err := s.readJobsIn(ctx, engine.Range{Key: waitQueueKey(queue), Limit: look})
		jobs = slices.DeleteFunc(jobs, func(job storedJob) bool { return !job.enqueued() || job.Wait.Queue != queue })
		if err != nil || len(jobs) == 0 {
			return newChange(time.Time{}), err
		}
		fits, now, err := s.readRoom(ctx, *jobs[0].Wait)
		if err != nil {
			return nil, err
		}
		c := newChange(now)
		for _, job := range jobs {
			if !fits(*job.Wait) {
				return c, nil
			}
			c.queueJob(job, job.Job)
		}
		if len(jobs) < look || look >= longestLook {
			return c, nil
		}
	}
}

// readRoom reads what a wait queue waits for. Each call of fits that reports true uses up some of the room.
func (s *Store) readRoom(ctx context.Context, head Wait) (fits func(Wait) bool, now time.Time, err error) {
	if head.Account == nil {
		return s.readModelRoom(ctx, head)
	}
	reading, err := s.DB.Read(ctx, accounts.Queries(*head.Account)...)
	if err != nil {
		return nil, now, err
	}
	balance := accounts.Balances(reading.Answers, *head.Account)[0]
	return func(wait Wait) bool {
		// A call that would not fit even with no other holds is woken, so that it lowers its output limit, fails or pauses.
		if wait.Money > balance.Limit-balance.Spent {
			return true
		}
		fits := balance.Held <= balance.MostHeld(wait.Money, wait.Lasting)
		balance.Held += wait.Money
		return fits
	}, reading.Now, nil
}

func (s *Store) readModelRoom(ctx context.Context, head Wait) (fits func(Wait) bool, now time.Time, err error) {
	queries := []engine.Query{engine.Hash{Key: ratelimit.Key(head.Endpoint)}}
	if head.Unlearned != "" {
		queries = append(queries, engine.Hash{Key: head.Unlearned})
	}
	reading, err := s.DB.Read(ctx, queries...)
	if err != nil {
		return nil, now, err
	}
	traffic := ratelimit.Decode(head.Endpoint, txn.FieldsOf(reading.Answers[0]), reading.Now).Current
	learned := head.Unlearned != "" && ledger.DecodeHistory(txn.FieldsOf(reading.Answers[1])).Calls > 0
	return func(wait Wait) (admitted bool) {
		// The worst case may never fit where the agent's usual call does, so the job is woken to estimate its tokens again.
		if learned && wait.Unlearned == head.Unlearned {
			return true
		}
		traffic, admitted = traffic.Admit(wait.Limits, wait.Tokens, reading.Now)
		return admitted
	}, reading.Now, nil
}
