package terminal

import (
	"regexp"
	"runtime"
	"slices"
	"strings"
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

// bareCommand matches the start of a command in a message. Prose about the program has no noun after its name.
var bareCommand = regexp.MustCompile(`\bagentfleet ((?:agent|batch|chat|init|pipeline|run|serve|skill|spend|trigger|validate)\b)`)

// Respell makes the commands in a message start as c does. It is for the fleet's own words, since a
// dispatcher cannot know how the user reached it.
func (c Command) Respell(message string) string {
	return bareCommand.ReplaceAllString(message, strings.ReplaceAll(c.String(), "$", "$$")+" $1")
}

// Advisor writes the commands that messages suggest.
type Advisor struct {
	// Program is "agentfleet" with the flags by which the user chose the fleet.
	Program Command
	// Outcome holds the flags that say what becomes of the result of Kind, a run or a batch.
	Kind    string
	Outcome []string
}

// Work is a command that sees work through, and so takes the flags for its result.
func (a Advisor) Work(kind string, words ...string) Command {
	line := a.Program.With(kind).With(words...)
	// A batch takes all of a run's flags.
	if kind == "run" && a.Kind == "batch" {
		return line
	}
	return line.With(a.Outcome...)
}
