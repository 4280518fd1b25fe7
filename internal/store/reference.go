package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// A ticket that is the same as in an earlier batch is stored as a reference to the run that holds it, which is called the
// source. Runs reads a reference as a whole run, so no other package knows the difference. A reference never changes: a
// retry or a correction first detaches it, which makes it a copy. A source stays while any run refers to it.

// reference is stored for every unchanged ticket on every night, so it has nothing that its batch or its source has.
type reference struct {
	Source string `json:"of"`
	// Retries chooses the result that the source had after that many retries.
	Retries int `json:"retries,omitempty"`
	// Previous and PreviousAt, in milliseconds since 1970, give the run's Scan.Previous.
	Previous   string `json:"after,omitempty"`
	PreviousAt int64  `json:"at,omitempty"`
	// SkipReason is set if the run is skipped. It then takes only the ticket from its source.
	SkipReason *string `json:"skip,omitempty"`
	// Fields holds the ticket's fields that differ from the source's, such as the time of its last update.
	Fields map[string]json.RawMessage `json:"fields,omitempty"`
}

// mostFieldBytes bounds a reference's Fields. A larger difference is stored once in a copy, and not again on each night.
const mostFieldBytes = 160

// IsReference reports whether the run is stored as a reference. Its result is then that of its Scan.Previous, so its
// Scan has no Before.
func (r *Run) IsReference() bool { return r.source != nil }

// resultID names the artifacts and patches of the run's result.
func (r *Run) resultID() string { return r.holder().resultID }

// resultIDs names the run's own result, and each earlier one that a retry may have frozen.
func (r *Run) resultIDs() []string {
	ids := []string{r.ID}
	for retries := range r.State.Retries {
		ids = append(ids, frozenID(r.ID, retries))
	}
	return ids
}

// source is the run that holds a ticket and a result.
type source struct {
	id      string
	retries int
	// resultID is the id, or else the name under which a retry has frozen the result.
	resultID string
	// state is the stored text of the state under resultID, and ticket that of the ticket.
	state, ticket string
}

func sourceIn(id string, f *txn.Fields, retries int) *source {
	return &source{id: id, retries: retries, resultID: id, state: f.Text(stateField), ticket: f.Text(ticketField)}
}

func (s *source) expectUnchanged(c *change) { c.Expect(workKey(s.resultID), stateField, s.state) }

// holder is the run itself, unless the run is a reference.
func (r *Run) holder() *source {
	if r.source != nil {
		return r.source
	}
	return sourceIn(r.ID, r.Stored, r.State.Retries)
}

// isResultField reports whether a field of a run's hash is part of its result. Its spend and its writes' records are not.
func isResultField(field string) bool {
	return field == changesField || slices.ContainsFunc([]string{stepField, draftField, artifactField, stepSkillsField},
		func(prefix string) bool { return strings.HasPrefix(field, prefix) })
}

// resolve replaces each reference among the runs with the whole run that it stands for. It returns txn.ErrConflict if
// a reference has been detached or deleted since it was read, since its source may then be gone.
func (s *Store) resolve(ctx context.Context, runs []*Run) error {
	var queries []engine.Query
	var references []*Run
	batches := map[string]int{}
	for _, run := range runs {
		if run.Stored.Text(referenceField) == "" || run.Stored.Text(recordField) != "" {
			continue
		}
		ref := txn.Decode[reference](run.Stored, referenceField)
		references = append(references, run)
		queries = append(queries, engine.Hash{Key: workKey(ref.Source)}, engine.Hash{Key: workKey(frozenID(ref.Source, ref.Retries))},
			engine.Hash{Key: workKey(run.ID), Fields: []string{referenceField}})
	}
	if len(references) == 0 {
		return nil
	}
	for _, run := range references {
		if batch := protocol.BatchOf(run.ID); batches[batch] == 0 {
			batches[batch], queries = len(queries), append(queries, engine.Hash{Key: workKey(batch), Fields: []string{recordField}})
		}
	}
	reading, err := s.DB.Read(ctx, queries...)
	if err != nil {
		return err
	}
	origins := map[string]protocol.Origin{}
	for batch, answer := range batches {
		origins[batch] = txn.Decode[protocol.Origin](txn.FieldsOf(reading.Answers[answer]), recordField)
	}
	for i, run := range references {
		if reading.Answers[3*i+2].Fields[referenceField] != run.Stored.Text(referenceField) {
			return txn.ErrConflict
		}
		run.follow(origins[protocol.BatchOf(run.ID)], txn.FieldsOf(reading.Answers[3*i]), txn.FieldsOf(reading.Answers[3*i+1]))
	}
	return nil
}

// follow fills in a reference from the hash of its source, and from the frozen result if the source has been retried since.
func (r *Run) follow(origin protocol.Origin, latest, frozen *txn.Fields) {
	own, ref := r.Stored, txn.Decode[reference](r.Stored, referenceField)
	from, result := sourceIn(ref.Source, latest, ref.Retries), latest
	if len(frozen.Values) > 0 {
		from.resultID, from.state, result = frozenID(ref.Source, ref.Retries), frozen.Text(stateField), frozen
	}
	for field, value := range result.Values {
		if ref.SkipReason == nil && isResultField(field) {
			own.Values[field] = value
		}
	}
	own.Values[ticketField] = from.ticket
	*r = *decodeRun(r.ID, own, r.Work.Now)
	if r.source = from; len(ref.Fields) > 0 && r.Ticket != nil {
		r.Ticket.Fields = withFields(r.Ticket.Fields, ref.Fields)
	}

	held := txn.Decode[protocol.Run](result, recordField)
	r.Run = protocol.Run{Origin: origin, ID: r.ID, Batch: protocol.BatchOf(r.ID), Key: held.Key, Project: held.Project}
	switch {
	case held.ID == "":
		own.Err = cmp.Or(own.Err, result.Err, fmt.Errorf("the stored run %s, whose result it reuses, is missing", ref.Source))
	case ref.SkipReason != nil:
		r.SkipReason, r.State.Status = *ref.SkipReason, protocol.Skipped
	default:
		r.Attached, r.AfterBatch, r.Comment = held.Attached, held.AfterBatch, r.Comment && !held.AfterBatch
		r.Scan = &protocol.Scan{
			Subject: held.Scan.Subject, Content: held.Scan.Content, Definitions: held.Scan.Definitions, Commits: held.Scan.Commits,
			Previous: protocol.ResultRef{Batch: protocol.BatchOf(ref.Previous), Run: ref.Previous, At: time.UnixMilli(ref.PreviousAt).UTC()},
		}
		r.State = reusedState(r.Run, &Run{Run: held, State: txn.Decode[protocol.RunState](result, stateField), Stored: result})
		r.Steps = withoutTimes(r.Steps)
		own.Err = cmp.Or(own.Err, result.Err)
	}
}

// reusedState is the state of a run that takes an earlier run's result.
func reusedState(run protocol.Run, earlier *Run) protocol.RunState {
	// A worst case may never have been billed, so it is no saving.
	spend := earlier.Spend()
	return protocol.RunState{
		Status: protocol.Completed, EndedAt: run.CreatedAt, ReusedFrom: cmp.Or(earlier.State.ReusedFrom, earlier.Ref()),
		ReusedCost: cmp.Or(earlier.State.ReusedCost, spend.Cost-spend.EstimatedCost),
	}
}

func withoutTimes(steps map[string]protocol.StepState) map[string]protocol.StepState {
	steps = maps.Clone(steps)
	for name, step := range steps {
		step.Worked, step.WorkedBeforeFallback = 0, 0
		steps[name] = step
	}
	return steps
}

func withFields(fields, differing map[string]json.RawMessage) map[string]json.RawMessage {
	all := map[string]json.RawMessage{}
	maps.Copy(all, fields)
	maps.Copy(all, differing)
	return all
}

// referenceTo gives a reference to the holder of an earlier run's ticket. It is false if the ticket differs from
// the holder's by more than a reference can say.
func (c *change) referenceTo(earlier *Run, ticket *protocol.Ticket) (reference, bool) {
	holder := earlier.holder()
	ref := reference{Source: holder.id, Retries: holder.retries}
	if ticket == nil {
		return ref, true
	}
	text := txn.Encode(c.Change, ticket)
	if text == holder.ticket {
		return ref, true
	}
	var held, now protocol.Ticket
	if json.Unmarshal([]byte(holder.ticket), &held) != nil || json.Unmarshal([]byte(text), &now) != nil {
		return ref, false
	}
	maps.DeleteFunc(now.Fields, func(name string, value json.RawMessage) bool { return bytes.Equal(value, held.Fields[name]) })
	ref.Fields, held.Fields = now.Fields, withFields(held.Fields, now.Fields)
	return ref, len(txn.Encode(c.Change, ref.Fields)) <= mostFieldBytes && txn.Encode(c.Change, held) == text
}

// refer stores a run's reference, which keeps the source from being deleted. The change fails if the earlier run's holder
// has been retried or deleted since it was read.
func (c *change) refer(run string, ref reference, earlier *Run) {
	earlier.holder().expectUnchanged(c)
	c.Count(referrersKey, ref.Source, 1)
	txn.SetJSON(c.Change, workKey(run), referenceField, ref)
}

// Detach stores a reference as a copy, so that it can change. The copy gets the run's Scan as it is now, and still keeps
// the source, which has the transcripts. Detach returns txn.ErrConflict on success too, since the run must be read again.
func (s *Store) Detach(ctx context.Context, run *Run) error {
	c := newChange(run.Work.Now)
	run.ExpectUnchanged(c.Change)
	c.createRun(run.Run, run.State, run.Ticket)
	if _, err := s.copyResult(ctx, c, run.ID, run); err != nil {
		return err
	}
	return cmp.Or(s.commit(ctx, c), txn.ErrConflict)
}

// freeze keeps the result of a run that is being retried as it is, for the runs that refer to it.
func (s *Store) freeze(ctx context.Context, c *change, run *Run) error {
	referrers, _, err := s.DB.Hash(ctx, referrersKey, run.ID)
	if err != nil {
		return err
	}
	if referrers.Int(run.ID) == 0 {
		c.Expect(referrersKey, run.ID, referrers.Text(run.ID))
		return nil
	}
	id := frozenID(run.ID, run.State.Retries)
	txn.SetJSON(c.Change, workKey(id), recordField, run.Run)
	txn.SetJSON(c.Change, workKey(id), stateField, reusedState(run.Run, run))
	_, err = s.copyResult(ctx, c, id, run)
	return err
}

// copyResult stores a run's steps, drafts, artifacts and patches under another id, and returns their size.
func (s *Store) copyResult(ctx context.Context, c *change, id string, from *Run) (size int, _ error) {
	keep := func(key string, fields map[string]string) {
		for _, field := range slices.Sorted(maps.Keys(fields)) {
			c.Set(key, field, fields[field])
			size += len(fields[field])
		}
	}
	result := maps.Clone(from.Stored.Values)
	maps.DeleteFunc(result, func(field, _ string) bool { return !isResultField(field) })
	for name, step := range withoutTimes(from.Steps) {
		result[stepField+name] = txn.Encode(c.Change, step)
	}
	keep(workKey(id), result)
	if len(from.Artifacts()) == 0 && from.Stored.Text(changesField) == "" {
		return size, nil
	}
	reading, err := s.DB.Read(ctx, engine.Hash{Key: artifactsKey(from.resultID())}, engine.Hash{Key: patchesKey(from.resultID())})
	if err != nil {
		return 0, err
	}
	// The guard shows that no retry has changed the contents since the run was read.
	from.holder().expectUnchanged(c)
	keep(artifactsKey(id), reading.Answers[0].Fields)
	keep(patchesKey(id), reading.Answers[1].Fields)
	return size, nil
}
