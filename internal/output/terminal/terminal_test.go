package terminal_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/output/spool"
	"agentfleet/internal/output/terminal"
	"agentfleet/protocol"
)

func screen(columns int) (terminal.Screen, *bytes.Buffer) {
	var out bytes.Buffer
	return terminal.Screen{Writer: &out, Columns: func() int { return columns }}, &out
}

func TestForeignTextCannotSteerTheTerminal(t *testing.T) {
	const hostile = "a\x1b[2J\x1b]0;title\x07\u009b31m\u202eb"
	s, out := screen(0)
	work := protocol.Summary{Pipeline: hostile, TriggeredBy: hostile, Pause: &protocol.Pause{Reason: hostile}, Notices: []string{hostile}}
	work.Awaited = &protocol.Awaited{Trouble: hostile, ProviderBatches: []protocol.ProviderBatch{{ID: hostile, Model: hostile}}}
	run := protocol.RunView{Summary: work, Key: hostile, Output: hostile, Error: hostile, Steps: []protocol.StepView{{Error: hostile}}}
	transcripts := []protocol.Transcript{{Entries: []protocol.Entry{
		{Message: &protocol.Message{Role: protocol.RoleUser, Text: hostile}, Call: &protocol.Call{Error: hostile}},
	}}}
	s.Started("run", protocol.Progress{Summary: work})
	s.Run(run)
	s.RunEnded(run)
	s.RunPaused(run, advisor)
	s.Batch(protocol.BatchView{Summary: work, Selection: hostile}, slices.Values([]protocol.TicketView{{Key: hostile, Title: hostile}}))
	s.Tickets([]protocol.BatchTicket{{Ticket: protocol.Ticket{Key: hostile, Status: hostile, Sprints: []string{hostile}}}})
	s.Transcripts(transcripts)
	s.Prompts(terminal.Prompts(hostile, transcripts))
	s.BatchMeter(true, advisor.Program).Transition(protocol.Event{Cursor: 1, Run: "r", Key: hostile, Status: protocol.Failed, Error: hostile})
	s.RunMeter(true).Progress(protocol.Progress{Summary: work})
	if err := s.CallsCSV(slices.Values([]protocol.Call{{Project: hostile}})); err != nil {
		t.Fatal(err)
	}
	text := out.Len()
	if err := terminal.JSON(s, run); err != nil {
		t.Fatal(err)
	}
	if i := strings.IndexAny(out.String(), "\x1b\x07\u009b\u202e"); i >= 0 {
		t.Errorf("a control got through after %q", out.String()[:i])
	}
	var back protocol.RunView
	if err := json.Unmarshal(out.Bytes()[text:], &back); err != nil || back.Output != hostile {
		t.Errorf("JSON gave back %q, %v", back.Output, err)
	}
}

func TestCSVHasNoFormulas(t *testing.T) {
	for name, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", " \t=1": "'=1", "a;=1": "a;'=1", "web, api": "web, api",
	} {
		s, out := screen(0)
		err := s.SpendCSV(protocol.SpendReport{By: protocol.ByProject, Rows: []protocol.SpendRow{{Name: name, Spend: protocol.Spend{Calls: 2, Cost: 1500}}}})
		rows, readErr := csv.NewReader(out).ReadAll()
		if err != nil || readErr != nil || !slices.Equal(rows[1], []string{want, "2", "0", "0", "0", "0", "0.0000015", "0"}) {
			t.Errorf("%q: got %q, %v, %v", name, rows, err, readErr)
		}
	}
}

func TestTablesAlignWideCharactersAndFitTheScreen(t *testing.T) {
	s, out := screen(44)
	s.Tickets([]protocol.BatchTicket{
		{Ticket: protocol.Ticket{Key: "A-1", Type: "不具合", Title: "A title that is far too long for the screen"}},
		{Ticket: protocol.Ticket{Key: "A-22", Type: "Bug", Title: "Two\nlines"}},
	})
	want := "KEY   TYPE    TITLE\n" +
		"A-1   不具合  A title that is far too long …\n" +
		"A-22  Bug     Two lines\n"
	if !strings.HasPrefix(out.String(), want) {
		t.Errorf("got:\n%s\nwant:\n%s", out, want)
	}
}

func TestAPauseAtTheCapSuggestsOneThatFinishes(t *testing.T) {
	s, out := screen(0)
	s.BatchPaused(protocol.BatchView{
		Summary: protocol.Summary{
			ID: "b-7k2m9xq4", Cost: protocol.Dollar * 9 / 10, MaxCost: protocol.Dollar,
			Pause: &protocol.Pause{Cause: protocol.PauseCap, Reason: "The next call could pass the cap."},
		},
		Counts: protocol.Counts{Total: 105, Completed: 10, Skipped: 5, Pending: 90},
	}, spool.Of[protocol.Approval](), advisor)
	want := `
Paused b-7k2m9xq4: The next call could pass the cap.
Spent $0.90 of the $1.00 cap. Left to do: 90 of 105 tickets.
To go on with a higher cap:
  agentfleet -C fleet batch resume b-7k2m9xq4 --max-cost 12
`
	if out.String() != want {
		t.Errorf("got:%s", out)
	}
}

func TestTheSuggestedCapIsNotSwollenByLostCallsOrOneWrongCount(t *testing.T) {
	for want, work := range map[string]protocol.Summary{
		"--max-cost 26\n":  {Cost: protocol.Dollar * 2001 / 100, Overrun: 20 * protocol.Dollar},
		"--max-cost 20\n":  {Cost: protocol.Dollar * 99 / 10, EstimatedCost: protocol.Dollar * 98 / 10},
		"--max-cost 225\n": {Cost: 9 * protocol.Dollar, EstimatedCost: 9 * protocol.Dollar},
	} {
		s, out := screen(0)
		work.MaxCost, work.Pause = 10*protocol.Dollar, &protocol.Pause{Cause: protocol.PauseCap}
		s.BatchPaused(protocol.BatchView{Summary: work, Counts: protocol.Counts{Total: 100, Completed: 5, Pending: 95}}, spool.Of[protocol.Approval](), advisor)
		if !strings.HasSuffix(out.String(), want) {
			t.Errorf("want %q, got:%s", want, out)
		}
	}
}

func TestTheSuggestedCapIsAboveAnOverrunBeforeAnyTicketIsDone(t *testing.T) {
	s, out := screen(0)
	work := protocol.Summary{Cost: 7 * protocol.Dollar, MaxCost: protocol.Dollar, Pause: &protocol.Pause{Cause: protocol.PauseCap}}
	s.BatchPaused(protocol.BatchView{Summary: work, Counts: protocol.Counts{Total: 3, Pending: 3}}, spool.Of[protocol.Approval](), advisor)
	if !strings.HasSuffix(out.String(), "--max-cost 9\n") {
		t.Errorf("got:%s", out)
	}
}

func TestAMessagesCommandsReachTheSameFleet(t *testing.T) {
	program := terminal.Command{"agentfleet", "-C", "a$1"}
	spelt := program.String()
	for message, want := range map[string]string{
		"see `agentfleet batch list`, or: agentfleet run show r-1": "see `" + spelt + " batch list`, or: " + spelt + " run show r-1",
		"cannot reach agentfleet at x; agentfleet runs it":         "cannot reach agentfleet at x; agentfleet runs it",
		spelt + " batch wait": spelt + " batch wait",
	} {
		if got := program.Respell(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func halfway(columns int) string {
	s, out := screen(columns)
	meter := s.BatchMeter(false, advisor.Program)
	meter.Transition(protocol.Event{Cursor: 1, Run: "r", Key: "OLD-1", Status: protocol.Failed})
	progress := protocol.Progress{
		Summary: protocol.Summary{Status: protocol.Running, MaxCost: 10 * protocol.Dollar},
		Counts:  protocol.Counts{Total: 40, Completed: 10, Pending: 30},
	}
	meter.Progress(progress)
	time.Sleep(30 * time.Second)
	for range 2 {
		meter.Transition(protocol.Event{Cursor: 2, Run: "r", Key: "NEW-1", Status: protocol.Failed, Error: "no"})
	}
	progress.Cost, progress.Counts = protocol.Dollar/2, protocol.Counts{Total: 40, Completed: 19, Failed: 1, Pending: 20}
	meter.Progress(progress)
	meter.Stop()
	return out.String()
}

func TestProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const progress = "20/40 tickets  1 failed  $0.50 of $10.00  1m0s left"
		if plain := halfway(0); plain != "10/40 tickets  $0.00 of $10.00\nNEW-1 failed: no\n"+progress+"\n" {
			t.Errorf("in a log, got %q", plain)
		}
		frames := strings.Split(halfway(100), "\r")
		bar, wipe := frames[len(frames)-3], frames[len(frames)-2]
		if bar != "[##########----------] "+progress || strings.TrimSpace(wipe) != "" || len(wipe) < len(bar) {
			t.Errorf("on a terminal, got %q and then %q", bar, wipe)
		}
	})
}

func TestALongWaitIsExplainedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, out := screen(0)
		meter := s.RunMeter(true)
		for _, wait := range []struct {
			reason string
			lasts  time.Duration
		}{{"room under the cap", time.Second}, {"the rate limit of m", time.Minute}, {"", time.Second}, {"the rate limit of m", time.Minute}} {
			meter.Progress(protocol.Progress{Summary: protocol.Summary{Status: protocol.Running, Waiting: wait.reason}})
			time.Sleep(wait.lasts)
		}
		meter.Stop()
		if got := out.String(); got != "waiting for the rate limit of m\n" {
			t.Errorf("got %q", got)
		}
	})
}
