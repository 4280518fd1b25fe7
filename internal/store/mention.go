package store

import (
	"context"
	"slices"

	"agentfleet/internal/store/batchdata"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// TicketQuery chooses a ticket. The caller compares names, since the store knows nothing of how they are spelled.
type TicketQuery struct {
	Key func(string) bool
	// Project is nil if the key is enough.
	Project func(string) bool
}

// Matches reports whether the query chooses a ticket.
func (q TicketQuery) Matches(t protocol.Ticket) bool { return q.Key(t.Key) && q.covers(t.Project) }

// EraseFrom removes the chosen ticket's text from a ticket that is related to it, and returns that text.
func (q TicketQuery) EraseFrom(other *protocol.Ticket) []string {
	if !q.covers(other.Project) {
		return nil
	}
	return other.Forget(q.Key)
}

func (q TicketQuery) covers(project string) bool { return q.Project == nil || q.Project(project) }

// Mentions is where the store has a ticket's text.
type Mentions struct {
	// Runs are those on the ticket. Each comes after the run that it refers to.
	Runs []string
	// Neighbours are the runs whose own ticket has this one among its related tickets.
	Neighbours []string
	// Batches have one of those runs, or name the ticket in their facts.
	Batches []string
	// Projects are those that the ticket's key was found in.
	Projects []string

	query TicketQuery
	// isOwn has every run of Runs and Neighbours, and is true for the former.
	isOwn map[string]bool
	// sources has the run that each of Runs refers to, if any.
	sources map[string]string
}

// FindTicket reads the ticket of every stored run. No index could replace that, since references are too small to be listed.
func (s *Store) FindTicket(ctx context.Context, query TicketQuery) (*Mentions, error) {
	m := &Mentions{query: query, isOwn: map[string]bool{}, sources: map[string]string{}}
	reading, err := s.DB.Read(ctx, engine.Range{Key: keptKey, Limit: txn.All}, engine.Range{Key: activeKey, Limit: txn.All},
		engine.Range{Key: finishedKey, Limit: txn.All}, engine.Range{Key: batchesKey, Limit: txn.All})
	if err != nil {
		return nil, err
	}
	var alone []string
	for _, member := range slices.Concat(reading.Answers[0].Members, reading.Answers[1].Members, reading.Answers[2].Members) {
		if protocol.IsRun(member.Name) {
			alone = append(alone, member.Name)
		}
	}
	if _, err := s.search(ctx, m, alone); err != nil {
		return nil, err
	}
	// The batches are in the order of their start, so a source is found before the references to it.
	for _, batch := range reading.Answers[3].Members {
		if err := s.searchBatch(ctx, m, batch.Name); err != nil {
			return nil, err
		}
	}
	// A batch that was deleted during the search may have left more runs.
	kept, err := s.DB.Members(ctx, engine.Range{Key: keptKey, Limit: txn.All})
	if err == nil {
		_, err = s.search(ctx, m, kept)
	}
	// A copy that has outlived its batch was found before its source, if the source's batch remains.
	slices.SortStableFunc(m.Runs, func(a, b string) int { return m.depth(a) - m.depth(b) })
	return m, err
}

// depth counts the sources that a run keeps, directly or through others.
func (m *Mentions) depth(run string) (depth int) {
	for ; m.sources[run] != ""; run = m.sources[run] {
		depth++
	}
	return depth
}

func (s *Store) searchBatch(ctx context.Context, m *Mentions, id string) error {
	f, _, err := s.DB.Hash(ctx, workKey(id), totalField)
	if err != nil {
		return err
	}
	ids := make([]string, max(f.Int(totalField), 0))
	for i := range ids {
		ids[i] = protocol.TicketRunID(id, i+1)
	}
	found, err := s.search(ctx, m, ids)
	if err == nil && !found && m.query.Project == nil {
		// The facts do not say which project a key is of.
		var facts *protocol.Facts
		facts, err = batchdata.Facts(ctx, s.DB, id)
		found = facts != nil && facts.Remove(m.query.Key)
	}
	if found {
		m.Batches = append(m.Batches, id)
	}
	return err
}

// search adds the runs that have the ticket's text, and reports whether any of the runs has or refers to it.
func (s *Store) search(ctx context.Context, m *Mentions, runs []string) (found bool, _ error) {
	for ids := range slices.Chunk(runs, RunsPerRead) {
		queries := make([]engine.Query, len(ids))
		for i, id := range ids {
			queries[i] = engine.Hash{Key: workKey(id), Fields: []string{ticketField, referenceField}}
		}
		reading, err := s.DB.Read(ctx, queries...)
		if err != nil {
			return false, err
		}
		for i, answer := range reading.Answers {
			found = m.add(ids[i], txn.FieldsOf(answer)) || found
		}
	}
	return found, nil
}

func (m *Mentions) add(run string, f *txn.Fields) (found bool) {
	if _, known := m.isOwn[run]; known {
		return true
	}
	ticket, source := txn.Decode[*protocol.Ticket](f, ticketField), txn.Decode[reference](f, referenceField).Source
	switch {
	case ticket == nil:
		own, found := m.isOwn[source]
		if own {
			m.Runs, m.isOwn[run], m.sources[run] = append(m.Runs, run), true, source
		}
		return found
	case m.query.Matches(*ticket):
		m.Runs, m.isOwn[run], m.sources[run] = append(m.Runs, run), true, source
		if !slices.Contains(m.Projects, ticket.Project) {
			m.Projects = append(m.Projects, ticket.Project)
		}
		return true
	case len(m.query.EraseFrom(ticket)) > 0:
		m.Neighbours, m.isOwn[run] = append(m.Neighbours, run), false
		return true
	}
	return false
}
