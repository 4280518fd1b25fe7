// Package corrections keeps the latest corrections of each ticket, with the ticket as it was. They are a team's test
// cases, so they outlive the runs on which they were made.
package corrections

import (
	"context"
	"slices"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// The stored names are part of the format, and never change.

// recordKey is a hash with the three fields below. Each team has its own, as with the results that scans reuse.
func recordKey(team, subject string) string { return txn.TeamKey("correction:"+subject, team) }

// listKey is a sorted set of the keys of a pipeline's records, by the time of their latest correction.
func listKey(pipeline string) string { return "corrections:" + pipeline }

// pipelinesKey is a sorted set of the pipelines that have had corrections.
const pipelinesKey = "corrected_pipelines"

const (
	teamField   = "team"
	recordField = "record"
	ticketField = "ticket"
)

// Record is the corrections that stand for a ticket while its content is unchanged.
type Record struct {
	// Content is a hash of the ticket, and ScannedAt is when the latest corrected run that read this content was submitted.
	Content     string               `json:"content"`
	ScannedAt   time.Time            `json:"scanned_at"`
	Corrections protocol.Corrections `json:"corrections"`
}

// About names the ticket that a run's corrections are about, and its version.
type About struct {
	// Subject is as in protocol.Scan, and Content as in Record.
	Pipeline, Subject, Content string
}

// Read gives a team's record of each subject. A subject with no corrections has the zero Record.
func Read(ctx context.Context, db *txn.DB, team string, subjects []string) (map[string]Record, error) {
	records := map[string]Record{}
	if len(subjects) == 0 {
		return records, nil
	}
	queries := make([]engine.Query, len(subjects))
	for i, subject := range subjects {
		queries[i] = engine.Hash{Key: recordKey(team, subject), Fields: []string{recordField}}
	}
	reading, err := db.Read(ctx, queries...)
	for i := 0; err == nil && i < len(subjects); i++ {
		f := txn.FieldsOf(reading.Answers[i])
		records[subjects[i]], err = txn.Decode[Record](f, recordField), f.Err
	}
	return records, err
}

// Update gives a run the corrections that edit makes of the present ones, and makes those stand for its ticket. A
// correction of an earlier version of the ticket stays on its run, and does not replace those of a later version.
func Update(ctx context.Context, s *store.Store, run *store.Run, about About, edit func(protocol.Corrections, time.Time) protocol.Corrections) error {
	key := recordKey(run.Team, about.Subject)
	f, now, err := s.DB.Hash(ctx, key, recordField)
	if err != nil {
		return err
	}
	standing := txn.Decode[Record](f, recordField)
	if f.Err != nil {
		return f.Err
	}
	c, next := txn.NewChange(now), Record{Content: about.Content, ScannedAt: run.CreatedAt, Corrections: run.Corrections}
	// Without a record, the run's own corrections are copies of some that have been withdrawn.
	if standing.Content == about.Content || standing.Content == "" {
		next.Corrections, next.ScannedAt = standing.Corrections, slices.MaxFunc([]time.Time{standing.ScannedAt, run.CreatedAt}, time.Time.Compare)
	}
	next.Corrections = edit(next.Corrections, c.Now.Truncate(time.Millisecond))
	c.Replicated = true
	c.Expect(key, recordField, f.Text(recordField))
	if err := s.Correct(ctx, c, run, next.Corrections); err != nil {
		return err
	}
	switch {
	case standing.Content != about.Content && standing.ScannedAt.After(run.CreatedAt):
	case len(next.Corrections) == 0:
		c.Write(engine.Delete{Key: key})
		c.Unlist(listKey(about.Pipeline), run.Team, key)
	default:
		txn.SetJSON(c, key, recordField, next)
		txn.SetJSON(c, key, ticketField, run.Ticket)
		c.Set(key, teamField, run.Team)
		c.List(listKey(about.Pipeline), run.Team, key, c.Now)
		c.Index(pipelinesKey, about.Pipeline, c.Now)
	}
	return s.DB.Commit(ctx, c)
}

// Cases reads a page of a team's corrections of a pipeline, in the order in which they were last changed.
func Cases(ctx context.Context, db *txn.DB, team, pipeline string, page protocol.Page) ([]protocol.Case, error) {
	keys, err := db.Members(ctx, engine.Range{Key: txn.TeamKey(listKey(pipeline), team), Offset: page.Offset, Limit: page.Limit})
	if err != nil {
		return nil, err
	}
	cases := []protocol.Case{}
	for chunk := range slices.Chunk(keys, store.RunsPerRead) {
		queries := make([]engine.Query, len(chunk))
		for i, key := range chunk {
			queries[i] = engine.Hash{Key: key}
		}
		reading, err := db.Read(ctx, queries...)
		if err != nil {
			return nil, err
		}
		for _, answer := range reading.Answers {
			f := txn.FieldsOf(answer)
			next := protocol.Case{Ticket: txn.Decode[protocol.Ticket](f, ticketField)}
			next.Expect, _ = txn.Decode[Record](f, recordField).Corrections.Apply(nil)
			if f.Err != nil {
				return nil, f.Err
			}
			// A record that was withdrawn after the list was read is empty.
			if next.Expect != nil {
				cases = append(cases, next)
			}
		}
	}
	return cases, nil
}

// Delete deletes every team's corrections of a ticket, and returns how many records it deleted. It also erases the
// ticket's text from the corrections of related tickets.
func Delete(ctx context.Context, db *txn.DB, query store.TicketQuery) (deleted int, _ error) {
	pipelines, err := db.Members(ctx, engine.Range{Key: pipelinesKey, Limit: txn.All})
	if err != nil {
		return 0, err
	}
	for _, pipeline := range pipelines {
		keys, err := db.Members(ctx, engine.Range{Key: listKey(pipeline), Limit: txn.All})
		for i := 0; err == nil && i < len(keys); i++ {
			var own bool
			err = txn.Retrying(func() (err error) {
				own, err = erase(ctx, db, pipeline, keys[i], query)
				return err
			})
			if own {
				deleted++
			}
		}
		if err != nil {
			return deleted, err
		}
	}
	return deleted, nil
}

// erase deletes a record if it is the ticket's own, and reports whether it is.
func erase(ctx context.Context, db *txn.DB, pipeline, key string, query store.TicketQuery) (own bool, _ error) {
	f, now, err := db.Hash(ctx, key, ticketField, teamField)
	c, ticket := txn.NewChange(now), txn.Decode[protocol.Ticket](f, ticketField)
	c.FreesSpace = true
	c.Expect(key, ticketField, f.Text(ticketField))
	switch own = err == nil && query.Matches(ticket); {
	case own:
		c.Write(engine.Delete{Key: key})
		c.Unlist(listKey(pipeline), f.Text(teamField), key)
	case len(query.EraseFrom(&ticket)) > 0:
		txn.SetJSON(c, key, ticketField, ticket)
	default:
		return false, err
	}
	return own, db.Commit(ctx, c)
}
