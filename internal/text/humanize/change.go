package humanize

import (
	"fmt"

	"agentfleet/protocol"
)

// Base says where a change starts from.
func Base(base protocol.Base) string {
	if base.Branch == "" {
		return fmt.Sprintf("from commit %.12s", base.Commit)
	}
	return fmt.Sprintf("from %s at commit %.12s", base.Branch, base.Commit)
}

// ChangeSize counts a change's files and lines, and the files that are flagged.
func ChangeSize(change protocol.Change) string {
	var added, removed int
	for _, file := range change.Files {
		added, removed = added+file.Added, removed+file.Removed
	}
	size := fmt.Sprintf("%s, +%d -%d", Count(len(change.Files), "file"), added, removed)
	if flagged := len(change.Flagged()); flagged > 0 {
		size += fmt.Sprintf(", %d flagged", flagged)
	}
	return size
}

// Check says how the check of a tree ended. It takes nil for one that has not run.
func Check(result *protocol.CheckResult) string {
	if result == nil {
		return "it has not run on this change"
	}
	return fmt.Sprintf("%s %s, on tree %.12s, in %s", Command(result.Command), result.Ending, result.Tree, Milliseconds(result.DurationMS))
}

var flagNouns = map[protocol.FileFlag]string{
	protocol.FlagTest: "test", protocol.FlagBuild: "build file", protocol.FlagCI: "CI file", protocol.FlagSettings: "settings file", protocol.FlagBinary: "binary file",
}

// Flag says why a file is flagged, such as "test deleted". It is empty for a file that is not.
func Flag(file protocol.ChangedFile) string {
	switch {
	case file.Flag == "":
		return ""
	case file.Status == protocol.FileChanged && file.Flag != protocol.FlagBinary:
		return fmt.Sprintf("%s changed, +%d -%d", flagNouns[file.Flag], file.Added, file.Removed)
	}
	return flagNouns[file.Flag] + " " + string(file.Status)
}
