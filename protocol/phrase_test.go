package protocol_test

import (
	"errors"
	"fmt"
	"testing"

	"agentfleet/protocol"
)

func TestARefusalKeepsBothWordingsWhenItIsWrapped(t *testing.T) {
	inner := protocol.Refuse(protocol.Invalid, "%s is 100%% spent%s", protocol.Phrase{Full: "--max-cost", Page: "the cap"}, protocol.Advice("; see `%s`", "spend"))
	outer := protocol.Refuse(protocol.Conflict, "it cannot go on: %v", errors.Join(fmt.Errorf("run 1: %w", inner), errors.New("run 2: gone")))
	if got, want := outer.Error(), "it cannot go on: run 1: --max-cost is 100% spent; see `spend`\nrun 2: gone"; got != want {
		t.Errorf("the command line gets %q, want %q", got, want)
	}
	if got, want := protocol.PageText(outer), "it cannot go on: run 1: the cap is 100% spent\nrun 2: gone"; got != want {
		t.Errorf("the pages get %q, want %q", got, want)
	}
}
