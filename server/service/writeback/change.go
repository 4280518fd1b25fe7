package writeback

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"agentfleet/dispatcher/flow"
	"agentfleet/internal/output/report"
	"agentfleet/internal/repository"
	"agentfleet/internal/store"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/redact"
	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/ticket/tracker/comment"
	"agentfleet/protocol"
)

// checkHeading starts the body of every pull request, and so tells it from one that a person wrote.
const checkHeading = "Checked by agentfleet"

// notStaged completes the phrase "it is not staged, since". It is empty for a change that may be applied.
func notStaged(run *store.Run) string {
	switch status, change := run.State.Status, run.Change; {
	case run.DryRun:
		return "this is a dry run"
	case run.Evaluation != "":
		return "this is an evaluation"
	case !status.Ended():
		return "the run has not ended"
	case change.Check == nil:
		return "the check has not run on it"
	case !change.Passed():
		return "the check " + change.Check.Ending
	case !status.Answered():
		return "the run did not complete"
	}
	return ""
}

// changeDraftOf is nil unless the run has a change that may be applied. The fleet's own section comes first in the text.
func changeDraftOf(run *store.Run, plan protocol.Plan) *draft {
	change := run.Change
	if change.IsEmpty() || notStaged(run) != "" {
		return nil
	}
	d := &draft{run: run, kind: protocol.WriteChange}
	d.text.Add(comment.Heading, checkHeading)
	d.text.Add(comment.Paragraph, "This command passed on a fresh checkout of this change, with no network:")
	d.text.Add(comment.Code, humanize.Command(change.Check.Command))
	d.text.Add(comment.Paragraph, fmt.Sprintf("That holds for the tree %s, of run %s, and for no later commit.", change.Tree, run.ID))
	if run.State.Status == protocol.Partial {
		d.text.Add(comment.Paragraph, "The run stopped at one of its limits, so the change may be incomplete.")
	}
	const mostFlagged = 100
	flagged := change.Flagged()
	for i, file := range flagged[:min(len(flagged), mostFlagged)] {
		if i == 0 {
			d.text.Add(comment.Heading, "Look closely at "+humanize.Count(len(flagged), "file"))
		}
		d.text.Add(comment.Item, file.Path+": "+humanize.Flag(file))
	}
	if run.Ticket != nil && run.Ticket.URL != "" {
		d.text.Add(comment.Paragraph, "Ticket: "+run.Ticket.URL)
	}
	d.text.Add(comment.Heading, "Written by the agents")
	own, state := len(d.text), flow.State{Run: run.State, Steps: run.Steps}
	vars, _ := state.Vars(plan)
	outline := report.OutlineOf(protocol.TicketView{Status: run.State.Status, Output: state.RunOutput(plan), Vars: vars})
	d.text.Add(comment.Paragraph, outline.Verdict)
	outline.Verdict = ""
	d.addOutline(outline)
	d.text.AddProse(state.AgentSummary(plan))
	for i := own; i < len(d.text); i++ {
		block := &d.text[i]
		block.Text = redact.Credentials(block.Text)
		// Only the fleet writes headings, so that no agent can write a section that looks like the fleet's.
		if block.Kind == comment.Heading {
			block.Kind, block.Text = comment.Paragraph, block.Text+":"
		}
	}
	return d
}

var plainKey = regexp.MustCompile(`^[\w./#-]+$`)

func titleOf(run *store.Run) string {
	const longest = 120
	key, title := run.Key, redact.Credentials(run.Input)
	if run.Ticket != nil {
		title = run.Ticket.Title
	}
	title = comment.Subject(sanitize.Line(cmp.Or(title, run.Pipeline), longest))
	if plainKey.MatchString(key) {
		return key + ": " + title
	}
	return strings.TrimSpace(comment.Subject(key) + " " + title)
}

// ViewOf gives a run's change without its diff, or nil if the run has changed nothing, and what StateOf gives.
func ViewOf(run *store.Run, snapshot *protocol.Snapshot) (*protocol.ChangeView, *protocol.WriteState) {
	change, states := changeOf(run, snapshot), statesOf(run, snapshot.Plan.Of(run.Run))
	if len(states) > 0 && states[0].Kind == protocol.WriteChange {
		change.Write = new(states[0])
	}
	return change, firstOpen(states)
}

func changeOf(run *store.Run, snapshot *protocol.Snapshot) *protocol.ChangeView {
	change := run.Change
	if change.IsEmpty() {
		return nil
	}
	name, git := snapshot.Toolbox.WritableRepository()
	return &protocol.ChangeView{
		Run: run.ID, Key: run.Key, Resource: name, Remote: git.Remote, Base: git.Base, Branch: repository.Branch(cmp.Or(run.Key, run.ID)),
		Change: change, NotStaged: notStaged(run),
	}
}

// describeChange fills in the write of a change.
func (wr *Writer) describeChange(w *write, snapshot *protocol.Snapshot) {
	_, git := snapshot.Toolbox.WritableRepository()
	view := &w.view
	view.Change, view.PullRequest = changeOf(w.run, snapshot), &protocol.PullRequest{Title: titleOf(w.run), Body: comment.ForPullRequest(w.text)}
	view.Target, view.Title = git.Remote, cmp.Or(view.Title, view.PullRequest.Title)
	var err error
	if w.remote, err = repository.NewRemote(git, wr.getenv); err != nil {
		view.Problem = fmt.Sprintf("%v, so nothing can be pushed to %s", err, git.Remote)
	}
	view.Digest = digest(w.run.ID, git.Remote, view.Change.Branch, view.PullRequest.Title, view.PullRequest.Body)
	// Keys are unique only within a project, and no run may replace the commit of another team, pipeline or ticket.
	w.thread = digest(git.Remote, view.Change.Branch, scanOf(w.run).Series(), w.run.Project)
}
