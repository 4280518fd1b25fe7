package engine_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "agentfleet/internal/store/engine" //nolint:revive // Nearly every line of the suite names an engine operation.
	"agentfleet/internal/store/engine/check"
)

// TestEnginesAgree sends all engines the same random transactions and queries, mistakes among them.
// Redis shares no code for applying them with the other two, so each side checks the other.
func TestEnginesAgree(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run("seed "+strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			var subjects []subject
			for _, e := range engines {
				subjects = append(subjects, newSubject(t, e.open))
			}
			g := generator{rand.New(rand.NewPCG(seed, 0))}
			applied := 0
			for step := range 400 {
				txn, queries := g.txn(step), []Query{g.query(), g.query(), g.query()}
				want := observe(subjects[0], txn, queries)
				for i, s := range subjects[1:] {
					if got := observe(s, txn, queries); !reflect.DeepEqual(got, want) {
						t.Fatalf("step %d: %.40v, then %+v\n%s: %.40v\n%s: %.40v", step, txn, queries, engines[0].name, want, engines[i+1].name, got)
					}
				}
				if want.outcome.Applied {
					applied++
				}
			}
			if applied < 100 {
				t.Errorf("only %d transactions were applied, too few to compare the engines by", applied)
			}
		})
	}
}

type observation struct {
	outcome            Outcome
	answers            []Answer
	commitErr, readErr string
}

func observe(s subject, txn Txn, queries []Query) observation {
	outcome, commitErr := s.Commit(s.Context(), txn)
	reading, readErr := s.Read(s.Context(), queries...)
	return observation{outcome, reading.Answers, firstMistake(s, txn, commitErr), fmt.Sprint(readErr)}
}

// firstMistake returns the error's text. An engine may name any of a transaction's mistakes, so the text of
// any of them is replaced with that of the first.
func firstMistake(s subject, txn Txn, commitErr error) string {
	needs, err := check.Txn(txn)
	if commitErr == nil || err != nil {
		return fmt.Sprint(commitErr)
	}
	var mistakes []string
	for _, key := range needs.Keys {
		asKind := map[check.Kind]Query{check.Hash: Hash{Key: key.Name}, check.Set: Size{Key: key.Name}, check.List: List{Key: key.Name}}
		if _, err := s.Read(s.Context(), asKind[key.Kind]); err != nil {
			mistakes = append(mistakes, check.WrongKind(key.Name).Error())
		}
	}
	for _, field := range needs.Integers {
		if reading, err := s.Read(s.Context(), Hash{Key: field.Key}); err == nil {
			value, present := reading.Answers[0].Fields[field.Name]
			if _, isInteger := check.Integer(value); present && !isInteger {
				mistakes = append(mistakes, check.NotInteger(field).Error())
			}
		}
	}
	if slices.Contains(mistakes, commitErr.Error()) {
		return mistakes[0]
	}
	return commitErr.Error()
}

type generator struct{ *rand.Rand }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// key usually returns one of two keys for the kind, and sometimes a key that all kinds share.
func (g generator) key(kind string) string {
	if g.IntN(20) == 0 {
		return "shared"
	}
	return kind + pick(g, "", ":2")
}

func (g generator) field() string { return pick(g, "", "a", "ab", "é") }

func (g generator) counter() string { return pick(g, "m", "n", "m", "n", "a") }

func (g generator) member() string { return strconv.Itoa(g.IntN(300)) }

func (g generator) value() string {
	return pick(g, "", "0", "-0", "7", "+7", "-12", "999999999999999999", "text\x00", strings.Repeat("large", 2000))
}

func (g generator) number() int64 {
	return pick(g, 0, 1, -1, 7, 999_999_999, 1e9, -1e9, 1<<53, -1<<53, g.Int64N(1000))
}

// txn sometimes repeats a recent ID.
func (g generator) txn(step int) Txn {
	txn := Txn{ID: strconv.Itoa(step - pick(g, 0, 0, 0, 0, 0, 0, 0, 2))}
	for range pick(g, 0, 0, 1, 2) {
		txn.Guards = append(txn.Guards, pick[Guard](g,
			Equal{g.key("hash"), g.field(), g.value()},
			Absent{g.key("hash"), g.field()},
			SumAtMost{g.key("hash"), []string{g.counter(), g.counter()}, g.number()},
		))
	}
	for range g.IntN(6) {
		txn.Writes = append(txn.Writes, g.write())
	}
	if g.IntN(8) == 0 { // grows a set past the sizes at which the engines change how they keep it
		key := g.key("set")
		for range 80 {
			txn.Writes = append(txn.Writes, Add{key, g.member(), g.number()})
		}
	}
	return txn
}

func (g generator) write() Write {
	if g.IntN(40) == 0 {
		return Delete{g.key(pick(g, "hash", "set", "list"))}
	}
	return pick[Write](g,
		Set{g.key("hash"), g.field(), g.value()},
		Unset{g.key("hash"), pick(g, g.field(), g.counter())},
		Increment{g.key("hash"), g.counter(), g.number()},
		Raise{g.key("hash"), g.counter(), g.number()},
		Add{g.key("set"), g.member(), g.number()},
		Remove{g.key("set"), g.member()},
		Move{g.key("set"), g.key("set"), g.IntN(12) - 1, g.number()},
		Append{g.key("list"), g.value(), pick(g, 0, 0, -1, 1, 5)},
	)
}

func (g generator) query() Query {
	return pick[Query](g,
		Hash{g.key("hash"), nil},
		Hash{g.key("hash"), []string{g.field(), g.counter()}},
		Range{g.key("set"), pick(g, 0, g.IntN(300)), pick(g, 0, 3, 500), g.IntN(2) == 0},
		Score{g.key("set"), g.member()},
		Size{g.key("set")},
		List{g.key("list"), g.IntN(16) - 8, g.IntN(16) - 8},
	)
}
