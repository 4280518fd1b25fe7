package redis

import (
	"io"
	"log/slog"
	"testing"
)

func TestWhichSentinelIsBelieved(t *testing.T) {
	p := newPrimary(t.Context(), target{sentinels: make([]string, 3)}, slog.New(slog.DiscardHandler))
	silent := view{err: io.EOF}
	for _, step := range []struct {
		why      string
		sentinel int
		says     view
		want     string
	}{
		{"none has answered", 0, silent, ""},
		{"one is enough to start", 0, view{address: "a"}, "a"},
		{"a tie changes nothing", 1, view{address: "b"}, "a"},
		{"the newer configuration wins", 1, view{address: "b", epoch: 1}, "b"},
		{"a straggler alone does not undo a failover", 1, silent, "b"},
		{"most of them can", 2, view{address: "a"}, "a"},
	} {
		term, before := p.term, p.address
		p.learn(step.sentinel, step.says)
		if ended := term.Err() != nil; p.address != step.want || ended != (before != step.want) {
			t.Fatalf("%s: the primary is %q, want %q; links were closed: %t", step.why, p.address, step.want, ended)
		}
	}
}
