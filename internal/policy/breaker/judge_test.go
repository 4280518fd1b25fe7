package breaker

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"agentfleet/protocol"
)

var start = time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)

func at(seconds float64) time.Time { return start.Add(time.Duration(seconds * float64(time.Second))) }

// failing gives suspects whose calls started at second 1 and failed, one after another, just after second 2.
func failing(kind Kind, count int, edits ...func(*Suspect)) (suspects []Suspect) {
	for i := range count {
		s := Suspect{Run: fmt.Sprint("run-", i), Admitted: true, Fault: Fault{
			Kind: kind, Message: "nein", Ticket: fmt.Sprint("AB-", i), Step: "judge", Since: at(1), At: at(2 + float64(i)/1000),
		}}
		for _, edit := range edits {
			edit(&s)
		}
		suspects = append(suspects, s)
	}
	return suspects
}

func succeeded(seconds float64) func(*Suspect) {
	return func(s *Suspect) { s.Answered, s.Succeeded = at(seconds), at(seconds) }
}

func rechecked(s *Suspect)             { s.Rechecked = true }
func repeated(s *Suspect)              { s.Repeated = true }
func swappedOut(s *Suspect)            { s.Admitted = false }
func hung(s *Suspect)                  { s.Hung, s.Strikes = true, QuickTries-HungTries }
func charged(s *Suspect)               { s.Charged = true }
func strikes(n int) func(*Suspect)     { return func(s *Suspect) { s.Strikes = n } }
func chances(n int) func(*Suspect)     { return func(s *Suspect) { s.Chances = n } }
func probed(count int) Probing         { return Probing{Count: count, At: at(1.5), TrippedAt: at(1.5)} }
func onlyAnswered(s *Suspect)          { s.Answered = at(3) }
func eachItsOwnStatus(s *Suspect)      { s.Status = 400 + int(s.Run[len(s.Run)-1]) }
func inOneRun(s *Suspect)              { s.Run = "run" }
func idle(suspects []Suspect) Evidence { return Evidence{Suspects: suspects, Idle: true, Untried: 100} }
func last(suspects []Suspect) Evidence { return Evidence{Suspects: suspects, Idle: true} }
func busy(suspects []Suspect) Evidence { return Evidence{Suspects: suspects, Untried: 100} }

func (e Evidence) after(probing Probing) Evidence {
	e.Probing, e.AnyAnswered = probing, true
	return e
}

func (r Ruling) String() string {
	var words []string
	for _, i := range slices.Sorted(maps.Keys(r.Released)) {
		words = append(words, fmt.Sprint(r.Released[i].Verdict, " ", i))
	}
	if r.Swap != nil {
		words = append(words, fmt.Sprint("admit ", r.Swap.Position))
	}
	if r.Pause != "" {
		words = append(words, "pause")
	}
	return strings.Join(words, ", ")
}

func TestRulings(t *testing.T) {
	for name, test := range map[string]struct {
		evidence Evidence
		want     string
	}{
		"a later success blames a refusal":                 {busy(failing(Refused, 2, succeeded(3))), "blame 0, blame 1"},
		"a call from before the failure shows nothing":     {busy(failing(Refused, 2, succeeded(1.5))), ""},
		"an answer that ends no step shows nothing":        {busy(failing(BadAnswer, 1, onlyAnswered)), ""},
		"one refusal lets the next ticket in":              {idle(failing(Refused, 1)), "admit 0"},
		"many refusals are probed from further down":       {idle(failing(Refused, 3)), "admit 50"},
		"and once by the same call":                        {idle(failing(Refused, 3)).after(probed(1)), "retry 0"},
		"then from the end of the batch":                   {idle(failing(Refused, 3)).after(probed(2)), "admit 99"},
		"and from its front":                               {idle(failing(Refused, 3)).after(probed(3)), "admit 0"},
		"and then pause":                                   {idle(failing(Refused, 3)).after(probed(lastingProbes)), "pause"},
		"a probe's success gives each another try":         {busy(failing(Refused, 2, succeeded(4))).after(Probing{Count: 1, At: at(3), TrippedAt: at(3)}), "retry 0, retry 1"},
		"but only one":                                     {busy(failing(Refused, 2, succeeded(4), rechecked)).after(Probing{Count: 1, At: at(3), TrippedAt: at(3)}), "blame 0, blame 1"},
		"a batch of one is as a single run":                {last(failing(Refused, 1)), "blame 0"},
		"two steps of one ticket are one witness":          {last(failing(Refused, 2, inOneRun)), "blame 0, blame 1"},
		"different refusals are each a ticket's":           {last(failing(Refused, 3, eachItsOwnStatus)), "blame 2"},
		"a small batch that never worked pauses":           {last(failing(Refused, 2)).after(probed(2)), "pause"},
		"until it has been resumed twice":                  {last(failing(Refused, 2, chances(2))), "blame 0, blame 1"},
		"a few last tickets of a sound batch are blamed":   {last(failing(Refused, 3, succeeded(0))), "blame 0, blame 1, blame 2"},
		"even beside a call that hangs":                    {Evidence{Suspects: failing(Refused, 1, succeeded(0.9))}, "blame 0"},
		"unless the last success was long before":          {Evidence{Suspects: failing(Refused, 1, succeeded(-5))}, ""},
		"a lastFailures pause it":                          {last(failing(Refused, 4, succeeded(0))).after(probed(2)), "pause"},
		"unless a call that started after theirs worked":   {last(failing(Refused, 4, succeeded(1.2))), "blame 0, blame 1, blame 2, blame 3"},
		"or they are being retried":                        {last(failing(Refused, 4, succeeded(0), chances(1))), "blame 0, blame 1, blame 2, blame 3"},
		"an outage is probed beside a call that hangs":     {busy(failing(Outage, 3)), "retry 0"},
		"by one call at a time":                            {busy(failing(Outage, 3)).after(Probing{Count: 1, At: at(3), TrippedAt: at(3)}), ""},
		"even if another ticket fails meanwhile":           {busy(failing(Outage, 3)).after(Probing{Count: 1, At: at(1.5), Run: "other"}), ""},
		"any later answer ends it":                         {busy(failing(Outage, 2, onlyAnswered)), "retry 0, retry 1"},
		"a third server error is the ticket's":             {busy(failing(Outage, 1, succeeded(3), strikes(QuickTries), rechecked)), "blame 0"},
		"unless all three came before any answer":          {busy(failing(Outage, 1, succeeded(3), strikes(QuickTries))), "retry 0"},
		"or its third came in an outage":                   {busy(failing(Outage, 1, succeeded(4), strikes(QuickTries), rechecked)).after(Probing{TrippedAt: at(3)}), "retry 0"},
		"a resume gives each another try":                  {Evidence{Suspects: failing(Refused, 2, succeeded(3)), ResumedAt: at(1.5)}, "retry 0, retry 1"},
		"a lone one keeps a try for after an answer":       {busy(failing(Outage, 1, strikes(1))), ""},
		"it is not blamed while no step ends well":         {busy(failing(Outage, 1, onlyAnswered, strikes(QuickTries), rechecked)), ""},
		"charged probes run out soon":                      {idle(failing(Outage, 3, charged)).after(probed(chargedProbes)), "pause"},
		"calls that hang get one probe":                    {idle(failing(Outage, 3, hung)), "retry 0"},
		"and no second":                                    {idle(failing(Outage, 3, hung)).after(probed(HungTries)), "pause"},
		"free ones go on":                                  {idle(failing(Outage, 3)).after(probed(chargedProbes)), "retry 0"},
		"and run out too":                                  {idle(failing(Outage, 3)).after(probed(freeProbes)), "pause"},
		"no pause comes while calls are in flight":         {busy(failing(Outage, 3)).after(probed(freeProbes)), ""},
		"a lost connection is never a ticket's":            {busy(failing(Unreachable, 1, succeeded(3), strikes(9))), "retry 0"},
		"a ticket that is always throttled is tried again": {busy(failing(Throttled, 1, succeeded(3), strikes(9))), "retry 0"},
		"and fails alone at the end":                       {last(failing(Throttled, 1, succeeded(1.2), strikes(QuickTries))).after(probed(throttledProbes)), "blame 0"},
		"a lone ticket is not tried for ever":              {last(failing(Outage, 1, repeated)).after(probed(freeProbes)), "blame 0"},
		"nor blamed for one server error":                  {last(failing(Outage, 1)).after(probed(freeProbes)), "retry 0"},
		"nor is one that could not be a probe":             {last(append(failing(Outage, 1, repeated), failing(Outage, 1, repeated, swappedOut)...)).after(probed(freeProbes)), "blame 0, retry 1"},
		"a large ticket waits whatever succeeds":           {busy(failing(TooCostly, 1, succeeded(3))), ""},
		"gives up its place":                               {idle(failing(TooCostly, 1)), "admit 0"},
		"and goes back to its worker when all others have": {last(failing(TooCostly, 2)), "blame 0, blame 1"},
	} {
		test.evidence.Now = at(60)
		if got := Judge(test.evidence).String(); got != test.want {
			t.Errorf("%s: the ruling is %q, want %q", name, got, test.want)
		}
	}
}

func TestAnOutageIsWaitedOnForAsLongAsItsMessageSays(t *testing.T) {
	for _, test := range []struct {
		edit        func(*Suspect)
		probes      int
		least, most time.Duration
	}{
		{charged, chargedProbes, 40 * time.Second, time.Minute},
		{func(*Suspect) {}, freeProbes, 4*time.Minute + 50*time.Second, 5*time.Minute + 5*time.Second},
	} {
		e, probes := last(failing(Outage, 8, test.edit)), 0
		var ruling Ruling
		for e.Now = at(2); ruling.Pause == ""; e.Now = e.Now.Add(10 * time.Millisecond) {
			ruling = Judge(e)
			for i, fault := range ruling.Released {
				fault.At = e.Now
				e.Suspects[i].Fault, e.Probing, probes = fault, *ruling.Probing, probes+1
			}
		}
		if waited := e.Now.Sub(at(2)); probes != test.probes || waited < test.least || waited > test.most {
			t.Errorf("%d probes in %s, want %d in %s to %s", probes, waited, test.probes, test.least, test.most)
		}
		if want := "Tickets AB-0, AB-1, AB-2 and 5 more failed alike in step judge, and none has succeeded since: nein"; ruling.Pause != want {
			t.Errorf("the pause says %q", ruling.Pause)
		}
	}
}

func TestABatchIsIdleOnlyWhenNoOtherEvidenceCanCome(t *testing.T) {
	// One admitted run has two suspended steps, and another run has given its slot to a probe.
	suspects := []Suspect{{Run: "a", Admitted: true}, {Run: "a", Admitted: true}, {Run: "b"}}
	type progress = protocol.BatchProgress
	for name, test := range map[string]struct {
		batch   progress
		idle    bool
		untried int
	}{
		"suspects have every slot":   {progress{Concurrency: 1, Open: 6, Unadmitted: 5, ActiveJobs: 3}, true, 4},
		"a run waits for a person":   {progress{Concurrency: 1, Open: 3, Unadmitted: 1, Stalled: 1, ActiveJobs: 3}, true, 0},
		"another job is active":      {progress{Concurrency: 1, Open: 6, Unadmitted: 5, ActiveJobs: 4}, false, 4},
		"an admitted run has no job": {progress{Concurrency: 2, Open: 6, Unadmitted: 4, ActiveJobs: 3}, false, 3},
		"a slot is free":             {progress{Concurrency: 2, Open: 6, Unadmitted: 5, ActiveJobs: 3}, false, 4},
	} {
		e := Evidence{Suspects: suspects}
		if e.SetProgress(test.batch); e.Idle != test.idle || e.Untried != test.untried {
			t.Errorf("%s: idle is %t with %d untried", name, e.Idle, e.Untried)
		}
	}
	e := Evidence{Suspects: suspects[:2]}
	if e.SetProgress(progress{Concurrency: 8, Open: 1, ActiveJobs: 2}); !e.Idle {
		t.Error("a batch with free slots and no ticket to admit is not idle")
	}
}
