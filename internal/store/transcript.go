package store

import (
	"context"
	"errors"
	"time"

	"agentfleet/internal/store/counters"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// Transcript returns all that a step said and paid for.
func (s *Store) Transcript(ctx context.Context, job JobID) ([]protocol.Entry, error) {
	reading, err := s.DB.Read(ctx, engine.List{Key: transcriptKey(job), Stop: -1})
	if err != nil {
		return nil, err
	}
	return txn.DecodeList[protocol.Entry](reading.Answers[0].Items)
}

func (c *change) appendEntry(job JobID, entry protocol.Entry) {
	c.Write(engine.Append{Key: transcriptKey(job), Item: txn.Encode(c.Change, entry)})
}

// appendToAttempt marks entries as an attempt's, in place, and appends them.
func (c *change) appendToAttempt(job JobID, attempt int, entries []protocol.Entry) {
	for i := range entries {
		entries[i].Attempt = attempt
		c.appendEntry(job, entries[i])
	}
}

// readSharedWrites reads what other steps wrote towards the same task. Those steps have all stopped,
// so their transcripts are final.
func (l *Lease) readSharedWrites(ctx context.Context) error {
	for _, step := range l.Task.SharesWrites {
		reading, err := l.store.DB.Read(ctx, engine.List{Key: transcriptKey(JobID{Run: l.Run.ID, Step: step}), Stop: -1})
		if err != nil {
			return err
		}
		entries, err := txn.DecodeList[protocol.Entry](reading.Answers[0].Items)
		l.Damage = errors.Join(l.Damage, err)
		l.Shared = append(l.Shared, protocol.Transcript{Step: step, Entries: entries}.Writes()...)
	}
	return nil
}

// record commits a change that keeps the job leased, and adds entries to this attempt's transcript.
func (l *Lease) record(ctx context.Context, c *change, job Job, entries ...protocol.Entry) error {
	c.appendToAttempt(l.job.id, job.Attempt, entries)
	if err := l.commit(ctx, c, c.putJob(l.job, job, l.term)); err != nil {
		return err
	}
	l.Transcript = append(l.Transcript, entries...)
	return nil
}

// Save adds messages that cost nothing to the transcript.
func (l *Lease) Save(ctx context.Context, messages ...protocol.Message) error {
	defer l.lock()()
	return l.record(ctx, l.change(), l.job.Job, entriesOf(messages)...)
}

func entriesOf(messages []protocol.Message) []protocol.Entry {
	entries := make([]protocol.Entry, len(messages))
	for i := range messages {
		entries[i].Message = &messages[i]
	}
	return entries
}

// Note adds an entry that is not a message, a call or a use of a tool.
func (l *Lease) Note(ctx context.Context, entry protocol.Entry) error {
	defer l.lock()()
	job := l.job.Job
	if entry.Rewind != nil {
		// The verdict and the returned call were about the turns that the rewind withdraws.
		job = job.withoutVerdict()
		job.Return = nil
	}
	return l.record(ctx, l.change(), job, entry)
}

// Observation is the outcome of a use of a tool, with all that is saved along with it.
type Observation struct {
	Use protocol.ToolUse
	// Message is the result for the model, if a model called the tool.
	Message  *protocol.Message
	Artifact *protocol.Artifact
	// Edit is the run's checkout as the use left it. Saving it fails with txn.ErrConflict if another step has changed
	// the checkout since Lease.Checkout read it.
	Edit *protocol.Edit
	// Took counts against the step's time limit.
	Took time.Duration
}

// Intend records that a write is about to start. Like a hold, the intent is refused for work that is paused or
// cancelled, and reaches a replica before Intend returns.
func (l *Lease) Intend(ctx context.Context, use protocol.ToolUse) error {
	defer l.lock()()
	use.Outcome = protocol.ToolStarted
	return l.whileRunning(ctx, func(c *change) error {
		if err := l.guardOverviewIntent(ctx, c); err != nil {
			return err
		}
		return l.saveObservation(ctx, c, Observation{Use: use})
	})
}

// Observe saves the outcome of a use of a tool.
func (l *Lease) Observe(ctx context.Context, observation Observation) error {
	defer l.lock()()
	return l.saveObservation(ctx, l.change(), observation)
}

func (l *Lease) saveObservation(ctx context.Context, c *change, observation Observation) error {
	job := l.job.Job
	entry := l.observe(c, &job, observation)
	return l.record(ctx, c, job, entry)
}

// observe updates the job, stores any artifact or edit, and returns the observation's entry for the transcript.
func (l *Lease) observe(c *change, job *Job, observation Observation) protocol.Entry {
	use := observation.Use
	use.At = c.Now.Add(-time.Duration(use.DurationMS) * time.Millisecond)
	c.Replicated = c.Replicated || use.Effect == protocol.EffectWrite
	job.Worked += observation.Took
	if use.Outcome != protocol.ToolStarted {
		job.Expiries = 0
	}
	if observation.Artifact != nil {
		c.saveArtifact(l.job.id, *observation.Artifact)
	}
	if observation.Edit != nil {
		l.saveEdit(c, *observation.Edit)
	}
	counters.ToolUse(c.Change, l.Run, use)
	return protocol.Entry{Attempt: job.Attempt, Message: observation.Message, Tool: &use}
}

// SaveVerdict records a person's verdict on whether a write of an ended run happened, and returns it with its time.
func (s *Store) SaveVerdict(ctx context.Context, run *Run, step string, verdict protocol.Verdict) (protocol.Verdict, error) {
	c := newChange(run.Work.Now)
	c.Replicated, verdict.At = true, c.Now
	// Of two concurrent verdicts, or of a verdict and a retry, the revision lets only one succeed.
	c.revise(run.ID, run.Stored.Text(revisionField))
	c.appendEntry(JobID{Run: run.ID, Step: step}, protocol.Entry{Attempt: run.Steps[step].Attempts, Verdict: &verdict})
	return verdict, s.commit(ctx, c)
}
