package local

import (
	"cmp"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/check"
)

// Read answers the queries in order.
func Read(rows Rows, queries []engine.Query) ([]engine.Answer, error) {
	answers := make([]engine.Answer, len(queries))
	for i, query := range queries {
		key, err := check.Query(query)
		if err := cmp.Or(err, expect(rows, key)); err != nil {
			return nil, err
		}
		answers[i] = answer(rows, query)
	}
	return answers, nil
}

func answer(rows Rows, query engine.Query) (a engine.Answer) {
	switch q := query.(type) {
	case engine.Hash:
		a.Fields = hash{rows, q.Key}.read(q.Fields)
	case engine.Range:
		if q.Descending {
			a.Members = set{rows, q.Key}.descending(int64(q.Offset), int64(q.Limit))
		} else {
			a.Members = set{rows, q.Key}.ascending(int64(q.Offset), int64(q.Limit))
		}
	case engine.Score:
		if score, ok := (set{rows, q.Key}).score(q.Member); ok {
			a.Members = []engine.Member{{Name: q.Member, Score: score}}
		}
	case engine.Size:
		a.Size = set{rows, q.Key}.size()
	case engine.List:
		a.Items = list{rows, q.Key}.read(int64(q.Start), int64(q.Stop))
	}
	return a
}

// Apply runs a transaction. Unless the outcome is Applied, it has written nothing.
func Apply(rows Rows, txn engine.Txn) (engine.Outcome, error) {
	if err := verify(rows, txn); err != nil {
		return engine.Outcome{}, err
	}
	for _, guard := range txn.Guards {
		if !holds(rows, guard) {
			return engine.Outcome{}, nil
		}
	}
	outcome := engine.Outcome{Applied: true}
	for _, write := range txn.Writes {
		outcome.Moved = append(outcome.Moved, perform(rows, write)...)
	}
	return outcome, nil
}

func verify(rows Rows, txn engine.Txn) error {
	needs, err := check.Txn(txn)
	if err != nil {
		return err
	}
	for _, key := range needs.Keys {
		if err := expect(rows, key); err != nil {
			return err
		}
	}
	for _, field := range needs.Integers {
		if value, exists := (hash{rows, field.Key}).get(field.Name); exists {
			if _, ok := check.Integer(value); !ok {
				return check.NotInteger(field)
			}
		}
	}
	return nil
}

func holds(rows Rows, guard engine.Guard) bool {
	switch g := guard.(type) {
	case engine.Equal:
		value, exists := hash{rows, g.Key}.get(g.Field)
		return exists && value == g.Value
	case engine.Absent:
		_, exists := hash{rows, g.Key}.get(g.Field)
		return !exists
	case engine.SumAtMost:
		var sum int64
		for _, field := range g.Fields {
			sum += hash{rows, g.Key}.integer(field)
		}
		return sum <= g.Limit
	}
	return false
}

func perform(rows Rows, write engine.Write) (moved []string) {
	switch w := write.(type) {
	case engine.Set:
		hash{rows, w.Key}.set(w.Field, w.Value)
	case engine.Unset:
		hash{rows, w.Key}.unset(w.Field)
	case engine.Increment:
		h := hash{rows, w.Key}
		h.setInteger(w.Field, h.integer(w.Field)+w.By)
	case engine.Raise:
		if h := (hash{rows, w.Key}); h.integer(w.Field) <= w.To {
			h.setInteger(w.Field, w.To)
		}
	case engine.Add:
		set{rows, w.Key}.add(w.Member, w.Score)
	case engine.Remove:
		set{rows, w.Key}.remove(w.Member)
	case engine.Move:
		from, to := set{rows, w.From}, set{rows, w.To}
		for _, member := range from.ascending(0, int64(w.Limit)) {
			from.remove(member.Name)
			to.add(member.Name, w.Score)
			moved = append(moved, member.Name)
		}
	case engine.Append:
		list{rows, w.Key}.append(w.Item, int64(w.Keep))
	case engine.Delete:
		rows.Drop(w.Key)
	}
	return moved
}
