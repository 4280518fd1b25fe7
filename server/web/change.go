package web

import (
	"strings"

	"agentfleet/protocol"
)

// shownDiffLines keeps a page that refreshes itself light. A download has the whole diff.
const shownDiffLines = 3000

// changePart is a run's change on the run's page.
type changePart struct {
	protocol.ChangeView
	Lines []diffLine
	// Hidden counts the lines after those shown.
	Hidden int
}

// diffLine has the class by which the line is coloured.
type diffLine struct{ Class, Text string }

// change is nil for a run that has changed no repository.
func (v *visit) change(run protocol.RunView) (*changePart, error) {
	if run.Change == nil {
		return nil, nil
	}
	view, err := v.site.Service.Diff(v.Context(), v.who, run.ID)
	part, inHunk := &changePart{ChangeView: view}, false
	for line := range strings.Lines(view.Diff) {
		inHunk = strings.HasPrefix(line, "@@") || inHunk && !strings.HasPrefix(line, "diff ")
		class := "file"
		if inHunk {
			class = map[byte]string{'+': "added", '-': "removed", '@': "hunk"}[line[0]]
		}
		if len(part.Lines) < shownDiffLines {
			part.Lines = append(part.Lines, diffLine{class, strings.TrimSuffix(line, "\n")})
		} else {
			part.Hidden++
		}
	}
	return part, err
}

func (v *visit) diff() error {
	change, err := v.site.Service.Diff(v.Context(), v.who, v.PathValue("id"))
	if err != nil {
		return err
	}
	v.download(change.Run + ".diff")
	_, err = v.w.Write([]byte(change.Diff))
	return err
}
