package redis

import (
	"math/rand/v2"
	"reflect"
	"strconv"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/check"
	"agentfleet/internal/store/engine/memory"
)

// crowd makes transactions over so few keys that most of them touch what another does.
type crowd struct{ *rand.Rand }

func (c crowd) oneOf(choices ...string) string { return choices[c.IntN(len(choices))] }
func (c crowd) hash() string                   { return c.oneOf("h1", "h2") }
func (c crowd) set() string                    { return c.oneOf("s1", "s2") }
func (c crowd) counter() string                { return c.oneOf("m", "n", "o") }
func (c crowd) field() string                  { return c.oneOf("a", "b", "c", "d", "e", "f", "g", "o") }
func (c crowd) member() string                 { return strconv.Itoa(c.IntN(8)) }
func (c crowd) value() string                  { return c.oneOf("1", "1", "1", "1", "2", "x") }

func (c crowd) txn(id int) engine.Txn {
	txn := engine.Txn{ID: strconv.Itoa(id)}
	switch c.IntN(30) {
	case 0:
		txn.ID = strconv.Itoa(id - c.IntN(6))
	case 1, 2:
		txn.Guards = []engine.Guard{engine.Equal{Key: c.hash(), Field: c.field(), Value: "1"}}
	case 3, 4:
		txn.Guards = []engine.Guard{engine.Absent{Key: c.hash(), Field: c.field()}}
	case 5, 6, 7, 8, 9, 10, 11, 12:
		txn.Guards = []engine.Guard{engine.SumAtMost{Key: c.hash(), Fields: []string{"m", c.counter()}, Limit: c.Int64N(30)}}
	case 13:
		key := c.oneOf(c.hash(), c.hash(), c.set(), "list")
		txn.Writes = []engine.Write{c.write(), engine.Delete{Key: key}}
	}
	for range 1 + c.IntN(4) {
		txn.Writes = append(txn.Writes, c.write())
	}
	return txn
}

func (c crowd) write() engine.Write {
	writes := []engine.Write{
		engine.Set{Key: c.oneOf("h1", "h2", "h1", "h2", "either"), Field: c.field(), Value: c.value()},
		engine.Unset{Key: c.oneOf("h1", "h2", "either", "either"), Field: c.field()},
		engine.Increment{Key: c.hash(), Field: c.counter(), By: c.Int64N(12) - 5},
		engine.Increment{Key: c.hash(), Field: c.counter(), By: c.Int64N(12) - 5},
		engine.Raise{Key: c.hash(), Field: c.counter(), To: c.Int64N(10) - 3},
		engine.Add{Key: c.set(), Member: c.member(), Score: c.Int64N(5)},
		engine.Add{Key: c.set(), Member: c.member(), Score: c.Int64N(5)},
		engine.Remove{Key: c.oneOf("s1", "s2", "s1", "s2", "s1", "s2", "either"), Member: c.member()},
		engine.Move{From: c.set(), To: c.set(), Limit: c.IntN(3), Score: c.Int64N(5)},
		engine.Append{Key: "list", Item: c.member(), Keep: c.IntN(3) * 3},
	}
	return writes[c.IntN(len(writes))]
}

var wholeStore = []engine.Query{
	engine.Hash{Key: "h1"},
	engine.Hash{Key: "h2"},
	engine.Hash{Key: "either"},
	engine.Range{Key: "s1", Limit: 99},
	engine.Range{Key: "s2", Limit: 99},
	engine.List{Key: "list", Stop: -1},
}

// idlePipe returns a pipe that only the test sends on.
func idlePipe(t *testing.T) *pipe {
	t.Helper()
	e, err := Open(t.Context(), Config{URL: rig.StartRedis(t, rig.RedisOptions{}).URL()})
	if err != nil {
		t.Fatal(err)
	}
	p := newPipe(t.Context(), e.primary, false)
	t.Cleanup(func() { p.disconnect(); e.Close() })
	if err := p.send(t.Context(), []*call{{}}); err != nil {
		t.Fatal(err)
	}
	return p
}

// sendInOrder finishes each bundle before the next, which a pipe need not do.
func sendInOrder(t *testing.T, p *pipe, calls []*call) (shared int) {
	t.Helper()
	for _, b := range bundleUp(calls) {
		again, err := p.exchange(t.Context(), []*bundle{b})
		if len(again) > 0 {
			_, err = p.exchange(t.Context(), again)
		} else if len(b.calls) > 1 {
			shared += len(b.calls)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return shared
}

func TestABundleIsItsTransactionsOneAfterTheOther(t *testing.T) {
	t.Parallel()
	const rounds, perRound = 500, 8
	p, plain, random, shared := idlePipe(t), memory.New(), crowd{rand.New(rand.NewPCG(1, 0))}, 0
	for round := range rounds {
		var calls []*call
		for len(calls) < perRound {
			txn := random.txn(round*perRound + len(calls))
			if needs, err := check.Txn(txn); err == nil {
				calls = append(calls, &call{txn: &txn, needs: needs})
			}
		}
		shared += sendInOrder(t, p, calls)
		for _, c := range calls {
			want, wantErr := plain.Commit(t.Context(), *c.txn)
			if got, err := c.reply.outcome(), refusal(c.reply); !reflect.DeepEqual(got, want) || (err == nil) != (wantErr == nil) {
				t.Fatalf("round %d: %+v gave %+v, %v; want %+v, %v", round, *c.txn, got, err, want, wantErr)
			}
		}
		reads := []*call{{queries: wholeStore[random.IntN(len(wholeStore)):]}, {queries: wholeStore}}
		sendInOrder(t, p, reads)
		for _, c := range reads {
			want, _ := plain.Read(t.Context(), c.queries...)
			if got := c.reply.reading(c.queries); !reflect.DeepEqual(got.Answers, want.Answers) {
				t.Fatalf("round %d left\n%+v; want\n%+v", round, got.Answers, want.Answers)
			}
		}
	}
	if shared < rounds*perRound/5 {
		t.Errorf("only %d transactions were applied together with another, too few to judge by", shared)
	}
}

func TestABadReadFailsNoOther(t *testing.T) {
	t.Parallel()
	p := idlePipe(t)
	txn := engine.Txn{ID: "1", Writes: []engine.Write{engine.Set{Key: "h", Field: "a", Value: "1"}}}
	sendInOrder(t, p, []*call{{txn: &txn}})
	bad, good := &call{queries: []engine.Query{engine.Size{Key: "h"}}}, &call{queries: []engine.Query{engine.Hash{Key: "h"}}}
	sendInOrder(t, p, []*call{bad, good})
	if refusal(bad.reply) == nil || good.reply.reading(good.queries).Answers[0].Fields["a"] != "1" {
		t.Errorf("the replies are %v and %v", bad.reply, good.reply)
	}
}
