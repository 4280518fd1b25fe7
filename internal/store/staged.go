package store

import (
	"context"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// Staged is one of a run's writes that may be left to apply.
type Staged struct {
	Run  *Run
	Kind protocol.WriteKind
}

var writeKinds = []protocol.WriteKind{protocol.WriteTicket, protocol.WriteChange}

// changeSuffix follows a run's id in the name under which its change is staged.
const changeSuffix = "/change"

func stagedName(run string, kind protocol.WriteKind) string {
	if kind == protocol.WriteChange {
		return run + changeSuffix
	}
	return run
}

func (w Staged) name() string { return stagedName(w.Run.ID, w.Kind) }

// series is the same for the writes of one kind that a pipeline makes for one ticket.
func (w Staged) series() string { return stagedName(w.Run.SubjectHash(), w.Kind) }

// RecordField names the field of the run's hash in which package posting records what was done about the write.
func (w Staged) RecordField() string {
	if w.Kind == protocol.WriteChange {
		return pushRecordField
	}
	return writeRecordField
}

// Listed reports whether the write was among the StagedWrites when its run was read.
func (w Staged) Listed() bool { return slices.Contains(w.Run.listed, w.Kind) }

// List puts the write among the StagedWrites.
func (w Staged) List(c *txn.Change, at time.Time) { c.List(stagedKey, w.Run.Team, w.name(), at) }

// writes gives what the run stages once it has answered: a comment or labels, and a change that passed the check.
func (r *Run) writes() (writes []Staged) {
	if !r.MayWrite() || r.Kept {
		return nil
	}
	if r.Comment || r.hasDrafts() {
		writes = append(writes, Staged{r, protocol.WriteTicket})
	}
	if !r.Change.IsEmpty() && r.Change.Passed() {
		writes = append(writes, Staged{r, protocol.WriteChange})
	}
	return writes
}

// stage lists writes, in place of the older ones of their series.
func (s *Store) stage(ctx context.Context, c *change, writes []Staged) error {
	for _, write := range writes {
		write.List(c.Change, c.Now)
	}
	return s.replaceOlder(ctx, c, writes)
}

// newestWrite names the run with the newest write of a series. A batch that started earlier and is resumed later
// saw older tickets, so At is when the run was submitted.
type newestWrite struct {
	Run string    `json:"run"`
	At  time.Time `json:"at"`
}

// replaceOlder leaves only the newest write of each series listed, which may be another than the one given. A write
// that someone has begun to post stays, since part of it may be on the ticket.
func (s *Store) replaceOlder(ctx context.Context, c *change, writes []Staged) error {
	writes = slices.DeleteFunc(slices.Clone(writes), func(w Staged) bool { return w.Run.SubjectHash() == "" })
	stored, err := s.readNewest(ctx, c, writes)
	if err != nil {
		return err
	}
	var older []Staged
	// A series can come up several times, so settled has the newest writes that this change has set so far.
	settled := map[[2]string]newestWrite{}
	for i, write := range writes {
		key, series := newestWritesKey(write.Run.Team), write.series()
		newest, isSettled := settled[[2]string{key, series}]
		if !isSettled {
			newest = stored[i]
		}
		switch {
		case newest.Run == write.Run.ID:
			continue
		case newest.At.After(write.Run.CreatedAt) && !txn.Stranded(newest.At, c.Now):
			older = append(older, write)
			continue
		case newest.Run != "":
			older = append(older, Staged{&Run{Run: protocol.Run{ID: newest.Run, Origin: write.Run.Origin}}, write.Kind})
		}
		settled[[2]string{key, series}] = newestWrite{write.Run.ID, write.Run.CreatedAt}
		txn.SetJSON(c.Change, key, series, settled[[2]string{key, series}])
	}
	return s.unlistUntried(ctx, c, older)
}

// readNewest gives the newest write of each write's series, and guards the change on it.
func (s *Store) readNewest(ctx context.Context, c *change, writes []Staged) ([]newestWrite, error) {
	if len(writes) == 0 {
		return nil, nil
	}
	queries := make([]engine.Query, len(writes))
	for i, write := range writes {
		queries[i] = engine.Hash{Key: newestWritesKey(write.Run.Team), Fields: []string{write.series()}}
	}
	reading, err := s.DB.Read(ctx, queries...)
	newest := make([]newestWrite, len(reading.Answers))
	for i, answer := range reading.Answers {
		f, series := txn.FieldsOf(answer), writes[i].series()
		c.Expect(newestWritesKey(writes[i].Run.Team), series, f.Text(series))
		newest[i] = txn.Decode[newestWrite](f, series)
	}
	return newest, err
}

// forgetNewest ends the series whose newest write is that of a run which is being deleted.
func (s *Store) forgetNewest(ctx context.Context, c *change, runs []*Run) error {
	var writes []Staged
	for _, run := range runs {
		for _, kind := range writeKinds {
			if run.SubjectHash() != "" {
				writes = append(writes, Staged{run, kind})
			}
		}
	}
	stored, err := s.readNewest(ctx, c, writes)
	for i, newest := range stored {
		if write := writes[i]; newest.Run == write.Run.ID {
			c.Unset(newestWritesKey(write.Run.Team), write.series())
		}
	}
	return err
}

func (s *Store) unlistUntried(ctx context.Context, c *change, writes []Staged) error {
	if len(writes) == 0 {
		return nil
	}
	queries := make([]engine.Query, len(writes))
	for i, write := range writes {
		queries[i] = engine.Hash{Key: workKey(write.Run.ID), Fields: []string{write.RecordField()}}
	}
	reading, err := s.DB.Read(ctx, queries...)
	for i, answer := range reading.Answers {
		f, write := txn.FieldsOf(answer), writes[i]
		if !txn.Decode[protocol.WriteState](f, write.RecordField()).Status.Open() {
			c.Expect(workKey(write.Run.ID), write.RecordField(), f.Text(write.RecordField()))
			c.Unlist(stagedKey, write.Run.Team, write.name())
		}
	}
	return err
}

// StagedWrites reads a page of a team's staged writes, oldest first. The count includes those of runs that no longer exist.
func (s *Store) StagedWrites(ctx context.Context, team string, page protocol.Page) (writes []Staged, listed int, err error) {
	names, err := s.DB.Members(ctx, engine.Range{Key: txn.TeamKey(stagedKey, team), Offset: page.Offset, Limit: page.Limit})
	if err == nil {
		writes, err = s.readStaged(ctx, names)
	}
	return writes, len(names), err
}

// readStaged leaves out the writes of runs that users do not see. A damaged run's write is left out too, since it cannot be
// applied, and must not hide the others.
func (s *Store) readStaged(ctx context.Context, names []string) (writes []Staged, _ error) {
	ids := make([]string, len(names))
	for i, name := range names {
		ids[i] = strings.TrimSuffix(name, changeSuffix)
	}
	runs, err := s.readRuns(ctx, ids)
	if err == nil {
		err = s.readStandings(ctx, runs)
	}
	for i, run := range runs {
		write := Staged{run, protocol.WriteTicket}
		if names[i] != run.ID {
			write.Kind = protocol.WriteChange
		}
		if run.Stored.Err == nil && run.Work.Lifecycle.Visible() {
			writes = append(writes, write)
		}
	}
	return writes, err
}

// Unstage takes a write with nothing left to apply off the list, unless its run has changed since it was read.
func (s *Store) Unstage(ctx context.Context, write Staged) error {
	c := txn.NewChange(write.Run.Work.Now)
	write.Run.ExpectUnchanged(c)
	c.Unlist(stagedKey, write.Run.Team, write.name())
	return txn.IgnoreConflict(s.DB.Commit(ctx, c))
}
