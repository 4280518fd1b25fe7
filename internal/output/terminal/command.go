package terminal

import (
	"regexp"
	"runtime"
	"slices"
	"strings"

	"agentfleet/internal/text/humanize"
)

// Command is a command line that a message tells the user to run.
type Command []string

// With adds words to a copy of the command.
func (c Command) With(words ...string) Command { return slices.Concat(c, words) }

// String quotes the words so that the line can be pasted into a shell.
func (c Command) String() string {
	if runtime.GOOS != "windows" {
		return humanize.Command(c)
	}
	words := slices.Clone(c)
	for i, word := range words {
		if !humanize.IsPlain(word) {
			words[i] = `"` + strings.ReplaceAll(word, `"`, `""`) + `"`
		}
	}
	return strings.Join(words, " ")
}

// bareCommand matches the start of a command in a message. The subcommand tells it from a mere mention of agentfleet.
var bareCommand = regexp.MustCompile(`\bagentfleet ((?:agent|batch|chat|doctor|eval|init|pipeline|run|serve|skill|spend|trigger|validate)\b)`)

// Respell replaces "agentfleet" with c in the commands that a message suggests. Messages from the fleet need this,
// because a dispatcher does not know which flags the user gave to reach it.
func (c Command) Respell(message string) string {
	return bareCommand.ReplaceAllString(message, strings.ReplaceAll(c.String(), "$", "$$")+" $1")
}

// Advisor writes the commands that messages suggest.
type Advisor struct {
	// Program is "agentfleet" with the flags by which the user chose the fleet.
	Program Command
	// Kind is "run" or "batch". Outcome holds the flags that say what to do with its result, such as --report.
	Kind    string
	Outcome []string
}

// Work gives a command that waits for a run or a batch to end, and so repeats the flags in Outcome.
func (a Advisor) Work(kind string, words ...string) Command {
	line := a.Program.With(kind).With(words...)
	// A run command does not accept all of a batch's flags, although a batch command accepts all of a run's.
	if kind == "run" && a.Kind == "batch" {
		return line
	}
	return line.With(a.Outcome...)
}
