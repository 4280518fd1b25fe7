package routing_test

import (
	"slices"
	"strings"
	"testing"

	"agentfleet/internal/policy/routing"
	"agentfleet/protocol"
)

func expectAvoid(t *testing.T, history routing.History, want map[string]string) {
	t.Helper()
	for worker, avoid := range want {
		if got := strings.Join(history.Avoid(worker), " "); got != avoid {
			t.Errorf("%s avoids %q, want %q, with %+v", worker, got, avoid, history)
		}
	}
}

func TestAWorkerLeavesAJobOnlyToWorkersThatAreBetterPlaced(t *testing.T) {
	var history routing.History
	history.Fail("failed", true)
	history.Decline("keyless")
	if avoid := history.Decline("keyless"); !slices.Equal(avoid, []string{"keyless"}) {
		t.Errorf("declining twice avoids %v", avoid)
	}
	if avoid := history.DeclineForNow("offline"); !slices.Equal(avoid, []string{"keyless", "offline"}) {
		t.Errorf("declining for now avoids %v", avoid)
	}
	expectAvoid(t, history, map[string]string{"keyless": "keyless", "offline": "keyless offline", "failed": "failed keyless offline", "new": ""})
}

func TestThreeWorkersThatFailAlikeShowThatNoWorkerIsTheCause(t *testing.T) {
	var history routing.History
	history.Decline("a")
	history.Fail("b", true)
	history.Fail("b", true)
	if history.WantsTryOn("a") || history.WantsTryOn("b") || !history.WantsTryOn("c") {
		t.Errorf("want a try on c alone, with %+v", history)
	}
	history.Fail("c", true)
	if history.WantsTryOn("d") {
		t.Error("a fourth worker is asked to try")
	}
	expectAvoid(t, history, map[string]string{"a": "", "c": ""})
}

func TestAFailureThatNoWorkerCanCauseClearsTheHistory(t *testing.T) {
	history := routing.History{Declined: []string{"a"}, CutOff: []string{"b"}, FailedOn: []string{"c"}}
	history.Fail("d", false)
	expectAvoid(t, history, map[string]string{"a": "", "b": "", "c": "", "d": ""})
}

func TestTheGapBetweenOffersDoublesAndStartsAgain(t *testing.T) {
	var history routing.History
	for _, want := range []int64{25, 50, 100, 200, 400, 800, 25} {
		if history.OfferGap = history.NextOfferGap(); history.OfferGap.Milliseconds() != want {
			t.Fatalf("the gap is %s, want %d ms", history.OfferGap, want)
		}
	}
}

func TestADrainingOrDeadWorkerDoesNotCount(t *testing.T) {
	live := map[string]protocol.WorkerInfo{"1": {Name: "b"}, "2": {Name: "a"}, "3": {Name: "c", Draining: true}}
	if names, anyOther := routing.Split(live, []string{"1", "2", "dead"}); anyOther || !slices.Equal(names, []string{"a", "b"}) {
		t.Errorf("got %v and %t", names, anyOther)
	}
	if _, anyOther := routing.Split(live, []string{"1"}); !anyOther {
		t.Error("worker 2 takes jobs")
	}
}
