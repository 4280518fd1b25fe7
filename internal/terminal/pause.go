package terminal

import (
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// Command is a command line that a message tells the user to run.
type Command []string

// With adds words to a copy of the command.
func (c Command) With(words ...string) Command { return slices.Concat(c, words) }

var plainWord = regexp.MustCompile(`^[\w@+=:,./-]+$`)

// String quotes the words so that the line can be pasted into a shell.
func (c Command) String() string {
	words := slices.Clone(c)
	for i, word := range words {
		switch {
		case plainWord.MatchString(word):
		case runtime.GOOS == "windows":
			words[i] = `"` + strings.ReplaceAll(word, `"`, `""`) + `"`
		default:
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// BatchPaused prints why a batch paused, what it spent, what is left, and the command that goes on.
func (s Screen) BatchPaused(b protocol.BatchView, resume Command) {
	ran := b.Counts.Total - b.Counts.Pending - b.Counts.Skipped
	s.paused(b.Summary, fmt.Sprintf("%d of %s", b.Counts.Pending, Count(b.Counts.Total, "ticket")), ran, b.Counts.Pending, resume)
}

// RunPaused is BatchPaused for a run.
func (s Screen) RunPaused(r protocol.RunView, resume Command) {
	left := 0
	for _, step := range r.Steps {
		if !step.Status.Ended() {
			left++
		}
	}
	s.paused(r.Summary, fmt.Sprintf("%d of %s", left, Count(len(r.Steps), "step")), len(r.Steps)-left, left, resume)
}

func (s Screen) paused(work protocol.Summary, remaining string, done, left int, resume Command) {
	if work.Pause == nil {
		return
	}
	lead := "To go on"
	switch work.Pause.Cause {
	case protocol.PauseCap:
		lead, resume = "To go on with a higher cap", resume.With("--max-cost", higherCap(work, done, left).Decimal())
	case protocol.PauseProvider, protocol.PauseWorker:
		lead = "Once that is fixed"
	case protocol.PauseDailyBudget, protocol.PauseMonthlyBudget:
		lead = "Once the budget allows"
	default:
	}
	s.Say("\nPaused %s: %s\nSpent %s. Left to do: %s.\n%s:\n  %s", work.ID, work.Pause.Reason, spent(work), remaining, lead, resume)
}

// higherCap is a round sum that is likely to finish the work: a quarter over what the pace so far
// points to, and at least double, since the cap also has to hold a call's worst case.
func higherCap(work protocol.Summary, done, left int) protocol.Money {
	need := 2 * float64(work.MaxCost)
	if done > 0 {
		need = max(need, 1.25*float64(work.Cost)*float64(done+left)/float64(done))
	}
	whole := protocol.Money(min(need, float64(protocol.MaxMoney))+float64(protocol.Dollar-1)) / protocol.Dollar
	return max(whole, 1) * protocol.Dollar
}
