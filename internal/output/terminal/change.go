package terminal

import (
	"fmt"
	"strings"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

// Change prints a run's change: what the fleet knows of it, and then its diff. Git skips all that comes before a diff.
func (s Screen) Change(change protocol.ChangeView) {
	if change.IsEmpty() {
		s.Say("Run %s has no change to a repository.", change.Run)
		return
	}
	s.Say("Change of run %s%s: %s", change.Run, onlyIf(change.Key != "", " for "+sanitize.Line(change.Key, 0)), humanize.ChangeSize(change.Change))
	s.detail("", "to", change.Remote)
	s.detail("", "branch", change.Branch+", "+humanize.Base(change.Base))
	s.detail("", "check", humanize.Check(change.Check))
	s.detail("", "write", writeState(change.Write)+onlyIf(change.NotStaged != "", "not staged, since "+change.NotStaged))
	s.Say("")
	s.changedFiles(change.Files)
	if change.Check != nil && !change.Passed() && change.Check.Output != "" {
		s.Say("\nThe check's output:")
		s.quote(change.Check.Output)
	}
	s.Say("\n%s", strings.TrimSuffix(change.Diff, "\n"))
}

func (s Screen) changedFiles(files []protocol.ChangedFile) {
	t := newTable("STATUS", "ADDED", "REMOVED", "FLAG", "FILE").alignRight(1, 2)
	for _, file := range files {
		t.add(string(file.Status), fmt.Sprint(file.Added), fmt.Sprint(file.Removed), string(file.Flag), file.Path+onlyIf(file.From != "", ", from "+file.From))
	}
	t.print(s)
}
