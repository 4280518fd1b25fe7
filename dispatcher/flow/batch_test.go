package flow_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"agentfleet/dispatcher/flow"
	"agentfleet/protocol"
)

// TestBatchTranscripts plays each file in testdata/batch. A line that starts with "> " is an event, and the lines
// below it are what must follow. A line that starts with "#" is a comment.
//
//	reconcile, cancel, uncancel   the commands
//	load RUNS CONCURRENCY         begin a batch     end N       admitted runs end
//	start, pause, resume          as the store      stall N     admitted runs ask a person
//	wait DURATION                                   answer N    stalled runs get their answer
//	retry N                       reopen ended runs                 due         the overview is to be made
func TestBatchTranscripts(t *testing.T) {
	files, err := filepath.Glob("testdata/batch/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no transcripts: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			p := &batchPlayer{t: t, now: time.Unix(1, 0)}
			for line := range strings.Lines(string(want)) {
				if event, ok := strings.CutPrefix(line, "> "); ok {
					p.out.WriteString(line)
					p.play(strings.Fields(event))
				} else if strings.HasPrefix(line, "#") {
					p.out.WriteString(line)
				}
			}
			if *update {
				if err := os.WriteFile(file, []byte(p.out.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got := p.out.String(); got != string(want) {
				t.Errorf("the transcript differs; run with -update and read the diff. Got:\n%s", got)
			}
		})
	}
}

type batchPlayer struct {
	t     *testing.T
	batch protocol.BatchProgress
	now   time.Time
	out   strings.Builder
}

func (p *batchPlayer) play(words []string) {
	b, before := &p.batch, flow.StateOfBatch(p.batch)
	number := func(i int) int {
		n, err := strconv.Atoi(words[i])
		if err != nil {
			p.t.Fatal(err)
		}
		return n
	}
	switch words[0] {
	case "reconcile", "cancel", "uncancel":
		p.apply(flow.AdvanceBatch(*b, flow.BatchCommand(words[0]), p.now))
	case "load":
		*b = protocol.BatchProgress{Lifecycle: protocol.WorkLoading, Open: number(1), Unadmitted: number(1), Concurrency: number(2), LoadedAt: p.now}
	case "start", "resume":
		b.Lifecycle = protocol.WorkRunning
	case "pause":
		b.Lifecycle = protocol.WorkPaused
	case "wait":
		length, err := time.ParseDuration(words[1])
		if err != nil {
			p.t.Fatal(err)
		}
		p.now = p.now.Add(length)
	case "due":
		b.OverviewDue = true
	case "end":
		b.Open -= number(1)
	case "stall":
		b.Stalled += number(1)
	case "answer":
		b.Stalled, b.Unadmitted, b.ApprovalsReported = b.Stalled-number(1), b.Unadmitted+number(1), false
	case "retry":
		b.Lifecycle, b.Open, b.Unadmitted = protocol.WorkRunning, b.Open+number(1), b.Unadmitted+number(1)
	default:
		p.t.Fatalf("unknown event %q", words[0])
	}
	if state := flow.StateOfBatch(*b); state != before {
		fmt.Fprintf(&p.out, "state %s, shown as %q\n", state, state.Status())
	}
}

func (p *batchPlayer) apply(effects flow.BatchEffects) {
	say := func(happens bool, format string, args ...any) {
		if happens {
			fmt.Fprintf(&p.out, format+"\n", args...)
		}
	}
	b := &p.batch
	say(effects == flow.BatchEffects{}, "nothing")
	say(effects.Purge, "delete runs")
	if say(effects.CancelRuns, "cancel runs"); effects.CancelRuns {
		b.Open, b.Unadmitted, b.Stalled = 0, 0, 0
	}
	if say(effects.StartOverview, "start the overview"); effects.StartOverview {
		b.Open, b.Unadmitted, b.OverviewDue = 1, 1, false
	}
	next := effects.Transition
	if next == nil {
		return
	}
	say(next.Admit > 0, "admit %d", next.Admit)
	say(next.Outcome != "", "emit %s", next.Outcome)
	say(next.ReportApprovals, "emit approvals left")
	say(next.Retire, "retire")
	if say(next.Timer == nil, "no timer"); next.Timer != nil {
		say(true, "timer %s", *next.Timer)
	}
	b.Lifecycle, b.Unadmitted, b.ApprovalsReported = next.Lifecycle, b.Unadmitted-next.Admit, b.ApprovalsReported || next.ReportApprovals
}
