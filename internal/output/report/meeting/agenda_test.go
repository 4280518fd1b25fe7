package meeting_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"agentfleet/internal/output/report/meeting"
	"agentfleet/internal/output/spool"
	"agentfleet/protocol"
)

const (
	ready   = `{"verdict":"ready","gap_cost":"none"}`
	minutes = `{"verdict":"needs_work","gap_cost":"minutes","questions":["Small?","Smaller?"]}`
	days    = `{"verdict":"needs_work","gap_cost":"days","questions":["One?","Two?"]}`
	blocked = `{"verdict":"blocked"}`
)

func judged(key, vars string, points float64) protocol.TicketView {
	t := protocol.TicketView{Key: key, Status: protocol.Completed, Planning: protocol.Planning{Points: &points}}
	if err := json.Unmarshal([]byte(vars), &t.Vars); err != nil {
		panic(err)
	}
	return t
}

func with(t protocol.TicketView, change func(*protocol.TicketView)) protocol.TicketView {
	change(&t)
	return t
}

func readyOnes(count int, others ...protocol.TicketView) []protocol.TicketView {
	for i := range count {
		others = append(others, judged(fmt.Sprint("R", i), ready, 1))
	}
	return others
}

// waits reads pairs such as "B<A", for B waits on A, with both in the batch.
func waits(pairs string) (all []protocol.Wait) {
	for pair := range strings.FieldsSeq(pairs) {
		key, on, _ := strings.Cut(pair, "<")
		all = append(all, protocol.Wait{Key: key, On: on, OnStatus: "Open", Selected: true})
	}
	return all
}

func agenda(facts protocol.Facts, views ...protocol.TicketView) meeting.Agenda {
	tickets := make([]*meeting.Standing, len(views))
	for i, v := range views {
		tickets[i] = &meeting.TicketOf(v, false).Standing
	}
	return meeting.New(spool.BatchOf(protocol.BatchView{Summary: protocol.Summary{Pipeline: "sprint-scan"}, Facts: &facts, Tickets: views}), tickets)
}

func firstKeys(a meeting.Agenda) string {
	var keys []string
	for _, item := range a.First.Shown {
		keys = append(keys, item.Key)
	}
	return strings.Join(keys, " ")
}

func TestTheAnswerFollowsTheEvidence(t *testing.T) {
	const yes, most, no, unknown = "The sprint can start.", "Most of the sprint", "The sprint is not ready", "It is not known"
	status := func(s protocol.Status) protocol.TicketView { return protocol.TicketView{Key: "A", Status: s} }
	done := func(t *protocol.TicketView) { t.Done = true }
	for name, c := range map[string]struct {
		tickets []protocol.TicketView
		facts   protocol.Facts
		want    string
	}{
		"cut short by a limit":        {tickets: readyOnes(3), facts: protocol.Facts{Limited: true}, want: unknown},
		"waiting on a skipped ticket": {tickets: readyOnes(3, status(protocol.Skipped)), facts: protocol.Facts{Waits: waits("R0<A")}, want: unknown},
		"all ready":                   {tickets: readyOnes(3), want: yes + " All 3 open tickets are ready."},
		"small gaps":                  {tickets: readyOnes(1, judged("A", minutes, 9)), want: yes + " Nothing holds up its 2 open tickets. 1 ticket needs"},
		"one of many blocked":         {tickets: readyOnes(5, judged("A", blocked, 1)), want: most},
		"a large one blocked":         {tickets: readyOnes(5, judged("A", blocked, 8)), want: no},
		"others wait on it":           {readyOnes(5, judged("A", days, 1)), protocol.Facts{Waits: waits("R0<A R1<R0")}, no},
		"a gap with no cost":          {tickets: readyOnes(1, judged("A", `{"verdict":"Needs work"}`, 1)), want: no},
		"a wait within":               {readyOnes(2), protocol.Facts{Waits: waits("R0<R1")}, yes},
		"a wait outside":              {readyOnes(5), protocol.Facts{Waits: []protocol.Wait{{Key: "R0", On: "X", OnStatus: "Open"}}}, most},
		"a blocker not found":         {readyOnes(5), protocol.Facts{Waits: []protocol.Wait{{Key: "R0", On: "X"}}}, yes + " Nothing holds up"},
		"a cycle":                     {readyOnes(3), protocol.Facts{Waits: waits("R0<R1 R1<R0"), Cycles: [][]string{{"R0", "R1"}}}, no},
		"one failed":                  {tickets: readyOnes(9, status(protocol.Failed)), want: unknown},
		"one running":                 {tickets: readyOnes(9, status(protocol.Running)), want: unknown},
		"one cancelled":               {tickets: readyOnes(9, status(protocol.Cancelled)), want: unknown},
		"one with no verdict":         {tickets: readyOnes(9, status(protocol.Completed)), want: unknown},
		"one partly ready":            {tickets: readyOnes(9, with(judged("A", ready, 1), func(t *protocol.TicketView) { t.Status = protocol.Partial })), want: unknown},
		"finished and blocked":        {tickets: readyOnes(1, with(judged("A", blocked, 1), done)), want: yes},
		"all finished":                {tickets: readyOnes(0, with(status(protocol.Skipped), done)), want: "Nothing is left to start."},
		"all skipped":                 {tickets: readyOnes(0, status(protocol.Skipped)), want: unknown},
		"one skipped but to do":       {tickets: readyOnes(1, status(protocol.Skipped)), want: yes + " Its one open ticket is ready. This leaves out 1"},
	} {
		if a := agenda(c.facts, c.tickets...).Answer; !strings.HasPrefix(a.Headline+" "+a.Detail, c.want) {
			t.Errorf("%s: got %+v, want %q", name, a, c.want)
		}
	}
	if a := agenda(protocol.Facts{}, judged("A", blocked, 1), judged("B", `{"verdict":"approve"}`, 1)); a.Answer.Headline != "" || firstKeys(a) != "" {
		t.Errorf("verdicts on something else give %+v", a)
	}
}

func TestTicketsRankByWhatIsAtStake(t *testing.T) {
	urgent := func(t *protocol.TicketView) { t.Priority = "Highest" }
	a := agenda(protocol.Facts{Waits: waits("R0<CHAIN BIG<R0")},
		with(judged("QUICK", minutes, 40), urgent), judged("SMALL", days, 1), judged("LARGE", days, 5), with(judged("URGENT", blocked, 2), urgent),
		judged("CHAIN", days, 1), judged("R0", ready, 1), judged("BIG", ready, 13), judged("QUICKER", minutes, 1))
	if got := firstKeys(a); got != "CHAIN URGENT LARGE SMALL QUICK" || a.First.More != 1 {
		t.Errorf("got %s and %d more", got, a.First.More)
	}
	if got := a.First.Shown[0].Why; got != "Gaps would cost days; 1 point; 2 tickets (14 points) wait on it." {
		t.Errorf("got %q", got)
	}
}

func TestWorkThatWaitsInTwoWaysCountsOnce(t *testing.T) {
	a := agenda(protocol.Facts{Waits: waits("R0<A R1<A END<R0 END<R1")}, readyOnes(2, judged("A", days, 1), judged("END", ready, 8), judged("B", days, 13))...)
	if got := firstKeys(a); got != "B A" {
		t.Errorf("got %s", got)
	}
}

func TestACycleTakesOnePlace(t *testing.T) {
	facts := protocol.Facts{Waits: waits("R0<R1 R1<R2 R2<R0 A<R3 R3<A"), Cycles: [][]string{{"R0", "R1", "R2"}, {"R3", "A"}}}
	a := agenda(facts, append(readyOnes(4), judged("A", days, 1))...)
	if got := firstKeys(a); got != "R0 A" || len(a.Waits.Shown) != 2 || a.First.Shown[0].Settle != "R0, R1 and R2 block each other, so a link has to go." {
		t.Errorf("got %s in %+v", got, a)
	}
}

func TestSmallQuestionsDoNotDrownLargeOnes(t *testing.T) {
	var tickets []protocol.TicketView
	for i := range 10 {
		tickets = append(tickets, judged(fmt.Sprint("M", i), minutes, 8))
	}
	tickets = append(tickets, with(judged("D", days, 1), func(t *protocol.TicketView) { t.Assignee = "Sin asignar" }),
		with(judged("E", days, 2), func(t *protocol.TicketView) { t.Assignee = "dev-1" }))
	var got []string
	for _, p := range agenda(protocol.Facts{}, tickets...).Questions.Shown {
		for _, asked := range p.Tickets {
			got = append(got, fmt.Sprint(asked.Key, asked.Note(), asked.Questions))
		}
		got = append(got, fmt.Sprint(p.Name, " +", p.More))
	}
	if want := "E[One? Two?], dev-1 +0, D[One? Two?], M0 (minor)[Small?], M1 (minor)[Small?], M2 (minor)[Small?], Unassigned +17"; strings.Join(got, ", ") != want {
		t.Errorf("got %q", got)
	}
}

func TestEachPairOfDuplicatesShowsOnce(t *testing.T) {
	const confirmsA, confirmsB, drops = `{"verdict":"ready","duplicates":["A"]}`, `{"verdict":"ready","duplicates":["b"]}`, `{"verdict":"ready","duplicates":["Z"]}`
	facts := protocol.Facts{Similar: []protocol.Similar{{Key: "A", Similar: []protocol.Match{{Key: "B"}}}, {Key: "B", Similar: []protocol.Match{{Key: "A"}}}}}
	for _, c := range [][4]string{
		{confirmsB, confirmsA, "Confirmed: A is the same work as B (also in the sprint).", "A"},
		{drops, confirmsA, "Confirmed: B is the same work as A (also in the sprint).", "B"},
		{ready, ready, "Possible: A resembles B (also in the sprint).", ""},
		{ready, drops, "", ""},
		{`{"verdict":"ready","duplicates":[]}`, ready, "", ""},
	} {
		if a := agenda(facts, judged("A", c[0], 1), judged("B", c[1], 1)); strings.Join(a.Duplicates.Shown, "") != c[2] || firstKeys(a) != c[3] {
			t.Errorf("%s and %s: got %q, and %q to settle", c[0], c[1], a.Duplicates.Shown, firstKeys(a))
		}
	}
}

func TestALargeShareIsPointedOut(t *testing.T) {
	load := func(name string, tickets int, points float64) protocol.Load {
		return protocol.Load{Name: name, Tickets: tickets, Points: points}
	}
	for _, c := range []struct {
		loads []protocol.Load
		want  string
	}{
		{[]protocol.Load{load("a", 1, 10), load("b", 1, 5), load("c", 1, 5)}, "a has 50% of the points."},
		{[]protocol.Load{load("a", 1, 11), load("b", 1, 9)}, ""},
		{[]protocol.Load{load("", 1, 30), load("a", 1, 2), load("b", 1, 1)}, ""},
		{[]protocol.Load{load("a", 6, 0), load("b", 2, 0)}, "a has 75% of the tickets."},
		{[]protocol.Load{load("a", 2, 0), load("b", 1, 0)}, ""},
	} {
		if got := agenda(protocol.Facts{Assignees: c.loads}, readyOnes(3)...).Load; got.Note != c.want || len(got.Shares.Shown) != len(c.loads) {
			t.Errorf("%v: got %+v", c.loads, got)
		}
	}
}

func TestADiagramHasBlockersFirstAndEveryArrow(t *testing.T) {
	facts := protocol.Facts{Waits: append(waits("R0<R1 R1<R0 R2<R3"), protocol.Wait{Key: "R3", On: "X", OnStatus: "Open"}), Cycles: [][]string{{"R0", "R1"}}}
	graph := agenda(facts, readyOnes(4)...).Graph
	var got []string
	for _, d := range graph.Diagrams {
		for _, box := range d.Boxes {
			got = append(got, box.Key+":"+box.Tone)
		}
		got = append(got, fmt.Sprint(len(d.Arrows), d.Arrows[0].InCycle))
	}
	if want := "R0:bad R1:bad 2 true X:warn R3:plain R2:plain 2 false"; strings.Join(got, " ") != want || graph.More != 0 {
		t.Errorf("got %q, and %d more", got, graph.More)
	}
}

// tangle has tickets that all need work. Each waits on the two that follow it, so the number of paths grows exponentially.
func tangle(size int, cycle bool) (facts protocol.Facts, tickets []protocol.TicketView) {
	model, keys := judged("", days, 1), make([]string, size)
	for i := range keys {
		keys[i] = fmt.Sprint("T", i)
	}
	for i, key := range keys {
		model.Key, model.Assignee = key, fmt.Sprint("dev-", i/10)
		tickets, facts.Overdue = append(tickets, model), append(facts.Overdue, key)
		facts.Similar = append(facts.Similar, protocol.Similar{Key: key, Similar: []protocol.Match{{Key: "X"}}})
		for next := i + 1; next <= i+2 && (next < size || cycle); next++ {
			facts.Waits = append(facts.Waits, waits(key+"<"+keys[next%size])...)
		}
	}
	if cycle {
		facts.Cycles = [][]string{keys}
	}
	return facts, tickets
}

func TestALargeBatchIsBoundedAndLeadsWithTheRootBlocker(t *testing.T) {
	for cycle, want := range map[bool]string{false: "T2999", true: "T0"} {
		facts, tickets := tangle(3000, cycle)
		a := agenda(facts, tickets...)
		if top := a.First.Shown[0]; top.Key != want || !strings.Contains(top.Why, "2,999 tickets") {
			t.Errorf("first is %s: %s", top.Key, top.Why)
		}
		if shown, err := json.Marshal(a); err != nil || len(shown) > 60_000 || slices.Contains([]int{a.Overdue.More, a.Duplicates.More, a.Questions.More, a.Graph.More}, 0) {
			t.Errorf("the agenda has %d bytes (%v)", len(shown), err)
		}
	}
}

func BenchmarkAgenda(b *testing.B) {
	for _, size := range []int{10_000, 100_000} {
		for _, cycle := range []bool{false, true} {
			b.Run(fmt.Sprintf("tickets=%d/cycle=%t", size, cycle), func(b *testing.B) {
				facts, tickets := tangle(size, cycle)
				for b.Loop() {
					agenda(facts, tickets...)
				}
			})
		}
	}
}
