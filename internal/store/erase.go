package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"agentfleet/internal/store/batchdata"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/ledger"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// DeleteTicket deletes a ticket's runs, and erases its text from other runs and from batches. Its own runs go last, so after a
// failure the same search finds what is left. All the work that has the ticket must have ended.
func (s *Store) DeleteTicket(ctx context.Context, key string, m *Mentions) error {
	for _, id := range slices.Concat(m.Batches, m.Runs, m.Neighbours) {
		if err := s.guardEnded(ctx, &change{Change: &txn.Change{}}, id); err != nil {
			return err
		}
	}
	for _, id := range m.Batches {
		if err := txn.Retrying(func() error { return s.eraseFromBatch(ctx, id, key, m.query) }); err != nil {
			return err
		}
	}
	for _, id := range m.Neighbours {
		if err := s.changeEnded(ctx, id, func(c *change, run *Run) error { return s.eraseNeighbour(ctx, c, run, m.query) }); err != nil {
			return err
		}
	}
	for _, id := range slices.Backward(m.Runs) {
		if err := s.changeEnded(ctx, id, func(c *change, run *Run) error { return s.eraseRun(ctx, c, run) }); err != nil {
			return err
		}
	}
	return nil
}

// guardEnded refuses a batch, or a run's work, that may still read or write the ticket. A run that has outlived its batch cannot.
func (s *Store) guardEnded(ctx context.Context, c *change, id string) error {
	if protocol.IsTicketRun(id) {
		id = protocol.BatchOf(id)
	}
	reading, err := s.DB.Read(ctx, workQuery(id), engine.Size{Key: openKey(id)})
	if err != nil {
		return err
	}
	work := txn.FieldsOf(reading.Answers[0])
	c.expectLifecycle(id, lifecycleIn(work))
	if lifecycle := lifecycleIn(work); lifecycle.Visible() &&
		(lifecycle == protocol.WorkRunning || lifecycle == protocol.WorkPaused || reading.Answers[1].Size > 0 || awaitsCourier(work)) {
		return protocol.Refuse(protocol.Conflict, "%s has the ticket, and has not ended; wait for it or cancel it, then delete the ticket", id)
	}
	return nil
}

// changeEnded commits an edit of a run whose work has ended. It does nothing if the run is gone.
func (s *Store) changeEnded(ctx context.Context, id string, edit func(*change, *Run) error) error {
	return txn.Retrying(func() error {
		runs, err := s.readRuns(ctx, []string{id})
		if err != nil || len(runs[0].Stored.Values) == 0 {
			return err
		}
		run := runs[0]
		if run.Damage() != nil {
			return protocol.Refuse(protocol.Conflict, "%s; delete its batch, then the ticket", run.Unreadable().Error)
		}
		c := newChange(run.Work.Now)
		c.FreesSpace = true
		run.ExpectUnchanged(c.Change)
		if err := cmp.Or(s.guardEnded(ctx, c, id), edit(c, run)); err != nil {
			return err
		}
		return s.commit(ctx, c)
	})
}

// eraseRun deletes a run. A batch's run leaves a skipped one with no ticket's text and with its cost, so that the batch's
// positions and totals still hold.
func (s *Store) eraseRun(ctx context.Context, c *change, run *Run) error {
	referrers, _, err := s.DB.Hash(ctx, referrersKey, run.ID)
	if err != nil {
		return err
	}
	if referrers.Int(run.ID) > 0 {
		return protocol.Refuse(protocol.Conflict, "a batch that was starting or being deleted still refers to the ticket; delete the ticket again")
	}
	c.Expect(referrersKey, run.ID, referrers.Text(run.ID))
	if err := cmp.Or(s.forgetNewest(ctx, c, []*Run{run}), s.deleteRun(ctx, c, run, "")); err != nil {
		return err
	}
	switch {
	case run.Kept:
		return s.releaseSnapshot(ctx, c, run.Snapshot, 1)
	case run.Batch == "":
		return s.deleteWork(ctx, c, run.ID, run.Snapshot)
	}
	key, batch := workKey(run.ID), workKey(run.Batch)
	left := protocol.Run{
		Origin: run.Origin, ID: run.ID, Batch: run.Batch, Key: fmt.Sprint("deleted-", protocol.TicketPosition(run.ID)), SkipReason: "the ticket was deleted",
	}
	txn.SetJSON(c.Change, key, recordField, left)
	txn.SetJSON(c.Change, key, stateField, protocol.RunState{Status: protocol.Skipped})
	txn.SetJSON(c.Change, key, ticketField, protocol.Ticket{Key: left.Key, Title: "(deleted)", Done: true})
	c.SetInt(key, revisionField, run.Stored.Int(revisionField)+1)
	for _, counter := range ledger.Counters() {
		c.Count(key, counter, run.Stored.Int(counter))
	}
	c.Count(batch, countField+string(run.State.Status), -1)
	c.Count(batch, countField+string(protocol.Skipped), 1)
	if run.State.ReusedFrom.Run != "" {
		c.Count(batch, reusedField, -1)
	}
	return nil
}

// eraseFromBatch takes the ticket out of a batch's facts, events and overview. An overview may be that of an earlier batch.
func (s *Store) eraseFromBatch(ctx context.Context, id, key string, query TicketQuery) error {
	namesKey := regexp.MustCompile(`(?i)(^|[^\pL\pN]|\\[nt])` + regexp.QuoteMeta(key) + `($|[^\pL\pN])`).MatchString
	for overview := protocol.OverviewRunID(id); overview != ""; {
		next := ""
		err := s.changeEnded(ctx, overview, func(c *change, run *Run) error {
			if next = txn.Decode[reference](run.Stored, referenceField).Source; run.IsReference() {
				return nil
			}
			return s.eraseQuotes(ctx, c, run, namesKey)
		})
		if overview = next; err != nil {
			return err
		}
	}
	batch, err := s.AnyBatch(ctx, id)
	if err != nil || !batch.Work.Lifecycle.Visible() {
		return err
	}
	c := newChange(batch.Work.Now)
	c.FreesSpace = true
	c.revise(id, batch.stored.Text(revisionField))
	facts, err := batchdata.Facts(ctx, s.DB, id)
	if err := cmp.Or(err, s.guardEnded(ctx, c, id)); err != nil {
		return err
	}
	if facts != nil && facts.Remove(query.Key) {
		batchdata.PutFacts(c.Change, id, *facts)
	}
	batchdata.DeleteResults(c.Change, id)
	c.Write(engine.Delete{Key: eventsKey(id)})
	return s.commit(ctx, c)
}

// eraseNeighbour leaves only the deleted ticket's key among a run's related tickets.
func (s *Store) eraseNeighbour(ctx context.Context, c *change, run *Run, query TicketQuery) error {
	texts := query.EraseFrom(run.Ticket)
	rest := txn.Encode(c.Change, run.Ticket)
	c.Set(workKey(run.ID), ticketField, rest)
	for i, text := range texts {
		texts[i] = letters(text)
	}
	// A twin often has the same title, which the answer about this ticket may well quote.
	texts = slices.DeleteFunc(texts, func(text string) bool { return strings.Contains(letters(rest), text) })
	return s.eraseQuotes(ctx, c, run, func(answer string) bool {
		answer = letters(answer)
		return slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(answer, text) })
	})
}

var jsonEscape = regexp.MustCompile(`\\+(u[0-9a-fA-F]{4}|[nrt])`)

// letters keeps only a text's letters and digits, so that a quote is found however often it was escaped as JSON.
func letters(text string) string {
	text = jsonEscape.ReplaceAllStringFunc(text, func(escape string) string {
		plain, _ := strconv.Unquote(`"\` + strings.TrimLeft(escape, `\`) + `"`) // Half of a surrogate pair gives nothing.
		return plain
	})
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, text)
}

// eraseQuotes deletes the conversations of a run that was shown the ticket, and each of its results that quotes the ticket.
func (s *Store) eraseQuotes(ctx context.Context, c *change, run *Run, quotes func(string) bool) error {
	c.Count(workKey(run.ID), revisionField, 1)
	for _, step := range slices.Sorted(maps.Keys(run.Steps)) {
		if err := s.eraseConversation(ctx, c, JobID{Run: run.ID, Step: step}); err != nil {
			return err
		}
	}
	for _, id := range run.resultIDs() {
		reading, err := s.DB.Read(ctx, engine.Hash{Key: workKey(id)}, engine.Hash{Key: artifactsKey(id)})
		if err != nil {
			return err
		}
		result, artifacts := txn.FieldsOf(reading.Answers[0]), reading.Answers[1].Fields
		for _, field := range slices.Sorted(maps.Keys(result.Values)) {
			if name, isArtifact := strings.CutPrefix(field, artifactField); isArtifact && quotes(artifacts[name]) {
				c.Unset(workKey(id), field)
				c.Unset(artifactsKey(id), name)
			} else if strings.HasPrefix(field, draftField) && quotes(result.Text(field)) {
				c.Unset(workKey(id), field)
			} else if strings.HasPrefix(field, stepField) && quotes(txn.Decode[protocol.StepState](result, field).Output) {
				step := txn.Decode[protocol.StepState](result, field)
				// Outside keeps a later scan from reusing the result.
				step.Output, step.Structured, step.Outside = "(This answer quoted a ticket that was deleted.)", false, true
				txn.SetJSON(c.Change, workKey(id), field, step)
			}
		}
	}
	return nil
}

// eraseConversation keeps only the journal of a step's writes, so that none is repeated. A retry starts a new conversation.
func (s *Store) eraseConversation(ctx context.Context, c *change, job JobID) error {
	entries, err := s.Transcript(ctx, job)
	c.Write(engine.Delete{Key: transcriptKey(job)})
	for _, entry := range entries {
		if entry.Tool != nil && entry.Tool.Effect == protocol.EffectWrite {
			entry.Tool.Output = entry.ToolOutput()
			c.appendEntry(job, protocol.Entry{Attempt: entry.Attempt, Tool: entry.Tool})
		} else if entry.Verdict != nil || entry.Restart {
			c.appendEntry(job, protocol.Entry{Attempt: entry.Attempt, Verdict: entry.Verdict, Restart: entry.Restart})
		}
	}
	return err
}
