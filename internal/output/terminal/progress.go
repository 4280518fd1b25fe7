package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mattn/go-runewidth"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

const (
	barCells = 20
	// lineGap spaces out plain progress lines, so that a long batch leaves a short log.
	lineGap = 5 * time.Second
	// longWait is how long work must wait before the reason is printed. Short waits for a rate limit are normal.
	longWait = 2 * time.Second
	// troubleGap spaces out the lines about failed requests, which may fail for hours and in ever new words.
	troubleGap = 10 * time.Minute
	// mostFailures is how many failed tickets get a line while a batch runs. The report has them all.
	mostFailures = 10
)

// Meter shows work as it goes: one line that is redrawn on a terminal, and plain lines elsewhere.
type Meter struct {
	screen Screen
	batch  bool
	// approvals is the command that lists a batch's pending approvals.
	approvals Command

	mu sync.Mutex
	// live is false while the events from before the watch began are replayed.
	live bool
	// advised is set once the meter has named a cap that would save rounds.
	advised bool
	// cursor is that of the last event handled, so that a second watch repeats no event.
	cursor      int64
	latest      protocol.Progress
	started     time.Time
	doneAtStart int
	running     []string
	failures    int
	asked       bool
	// drawn is the width of the line on the terminal. printed is the time of the last plain line.
	drawn   int
	printed time.Time
	ticker  *time.Timer
	// waitTimer runs while the work waits. explained is the last reason for waiting that was printed.
	waitTimer *time.Timer
	explained string
	// warned is when trouble with a provider batch was last printed.
	warned time.Time
}

// BatchMeter follows a batch by its tickets. Set fresh for a batch that was just submitted, so that the events from
// before the watch are printed too.
func (s Screen) BatchMeter(fresh bool, program Command) *Meter {
	return &Meter{screen: s, batch: true, live: fresh, approvals: program.With("run", "approvals")}
}

// RunMeter follows a run by its steps; fresh is as for BatchMeter.
func (s Screen) RunMeter(fresh bool) *Meter { return &Meter{screen: s, live: fresh} }

// Transition reports a failed ticket of a batch, or a step of a run that has ended.
func (m *Meter) Transition(e protocol.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if e.Cursor <= m.cursor {
		return
	}
	m.cursor = e.Cursor
	if !m.batch && e.Step != "" {
		m.track(e)
	}
	switch {
	case !m.live:
	case m.batch && e.Step != "" && e.Status == protocol.Paused && !m.asked:
		m.asked = true
		m.say(fmt.Sprintf("%s waits for approval%s. To see what is asked, in another terminal: %s",
			sanitize.Line(cmp.Or(e.Key, "The overview"), widestCell), onlyIf(e.Key != "", ", while the rest goes on"), m.approvals))
	case m.batch && e.Run != "" && e.Step == "" && e.Status == protocol.Failed:
		if m.failures++; m.failures <= mostFailures {
			m.say(outcome(cmp.Or(e.Key, "The overview"), e))
		}
	case !m.batch && e.Step != "" && (e.Status.Ended() || e.Error != ""):
		m.say(outcome(e.Step, e))
	}
}

func outcome(name string, e protocol.Event) string {
	return sanitize.Line(name+" "+string(e.Status)+onlyIf(e.Error != "", ": "+e.Error), widestLast)
}

func (m *Meter) track(e protocol.Event) {
	m.running = slices.DeleteFunc(m.running, func(step string) bool { return step == e.Step })
	if !e.Status.Ended() {
		m.running = append(m.running, e.Step)
	}
}

// Progress records the latest progress, and shows it.
func (m *Meter) Progress(p protocol.Progress) {
	m.mu.Lock()
	defer m.mu.Unlock()
	done := p.Counts.Done()
	moved := p.Counts != m.latest.Counts
	// A user who starts to watch work that is already running sees its progress at once.
	joined := !m.live
	if reason := waitingFor(p); reason != waitingFor(m.latest) {
		m.explainLater(reason)
	}
	if p.Awaited != nil && p.Awaited.Trouble != "" && time.Since(m.warned) >= troubleGap {
		m.warned = time.Now()
		m.say(sanitize.Line(humanize.Trouble(p.Awaited.Trouble), 0))
	}
	if p.Awaited != nil && p.Awaited.CapForAll > 0 && !m.advised {
		m.advised = true
		m.say(humanize.Rounds(p.Awaited.CapForAll))
	}
	if m.live, m.latest = true, p; m.started.IsZero() {
		m.started, m.printed, m.doneAtStart = time.Now(), time.Now(), done
	}
	switch {
	case m.screen.Columns() > 0:
		m.draw()
	case m.batch && moved && (joined || time.Since(m.printed) >= lineGap || p.AtRest() || p.Counts.Pending == 0):
		m.printed = time.Now()
		m.screen.Say("%s", m.line(false))
	}
}

// waitingFor leaves out what only slows work that goes on, unless calls wait for a provider batch, which may take hours.
func waitingFor(p protocol.Progress) string {
	return cmp.Or(p.Waiting, onlyIf(p.Awaited != nil, p.SlowedBy))
}

// explainLater prints the reason for waiting once, after longWait, unless the wait ends first.
func (m *Meter) explainLater(reason string) {
	if m.waitTimer != nil {
		m.waitTimer.Stop()
	}
	if reason == "" || reason == m.explained {
		return
	}
	m.waitTimer = time.AfterFunc(longWait, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.explained = reason
		m.say("waiting for " + sanitize.Line(reason, widestLast))
	})
}

// Latest gives the last value that Progress was called with.
func (m *Meter) Latest() protocol.Progress {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.latest
}

// Say prints a line above the bar.
func (m *Meter) Say(format string, args ...any) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.say(fmt.Sprintf(format, args...))
}

// Stop takes the bar off the screen.
func (m *Meter) Stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.explainLater("")
	m.erase()
}

func (m *Meter) say(line string) {
	shown := m.drawn > 0
	m.erase()
	m.screen.Say("%s", line)
	if shown {
		m.draw()
	}
}

// erase overwrites with spaces, which unlike an escape sequence works on every console.
func (m *Meter) erase() {
	if m.drawn > 0 {
		m.ticker.Stop()
		// The terminal may have echoed "^C" after the line.
		fmt.Fprintf(m.screen, "\r%s\r", strings.Repeat(" ", min(m.drawn+2, max(m.screen.Columns()-1, 0))))
		m.drawn = 0
	}
}

func (m *Meter) draw() {
	columns := m.screen.Columns()
	// A line that reaches the last column wraps, and can no longer be overwritten.
	line := runewidth.Truncate(m.line(columns >= 80), max(columns-3, 1), "…")
	fmt.Fprint(m.screen, "\r"+runewidth.FillRight(line, min(m.drawn, columns-1)))
	m.drawn = runewidth.StringWidth(line)
	if m.ticker == nil {
		m.ticker = time.AfterFunc(time.Second, m.tick)
	}
	m.ticker.Reset(time.Second)
}

func (m *Meter) tick() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.drawn > 0 {
		m.draw()
	}
}

func (m *Meter) line(withBar bool) string {
	p, elapsed := m.latest, time.Since(m.started)
	cost := fmt.Sprintf("%s of %s", p.Cost, p.MaxCost)
	if p.DryRun {
		cost = "dry run"
	} else if p.EstimatedCost > 0 {
		cost += " (" + humanize.WorstCase(p.EstimatedCost) + ")"
	}
	if !m.batch {
		doing := cmp.Or(sanitize.Line(strings.Join(m.running, ", "), widestCell), string(p.Status))
		return fmt.Sprintf("%s  %s  %s", doing, cost, elapsed.Round(time.Second))
	}
	done := p.Counts.Done()
	parts := []string{fraction(p.Counts) + cmp.Or(onlyIf(p.Evaluation != "", " runs"), " tickets")}
	if withBar {
		filled := done * barCells / max(p.Counts.Total, 1)
		parts[0] = "[" + strings.Repeat("#", filled) + strings.Repeat("-", barCells-filled) + "] " + parts[0]
	}
	if p.Counts.Failed > 0 {
		parts = append(parts, fmt.Sprintf("%d failed", p.Counts.Failed))
	}
	if p.Counts.Cancelled > 0 {
		parts = append(parts, fmt.Sprintf("%d cancelled", p.Counts.Cancelled))
	}
	parts = append(parts, cost)
	switch seen := done - m.doneAtStart; {
	case p.Status != protocol.Running:
	case p.Counts.Pending == 0:
		parts = append(parts, "making the overview")
	case p.Awaited != nil:
		parts = append(parts, humanize.Count(p.Awaited.Calls, "call")+" awaited")
	case p.Economy:
		// A provider takes its own time over each round, so the pace so far says nothing of the time left.
	case seen > 0:
		left := elapsed / time.Duration(seen) * time.Duration(p.Counts.Pending)
		parts = append(parts, fmt.Sprintf("%s left", max(left, time.Second).Round(time.Second)))
	}
	return strings.Join(parts, "  ")
}
