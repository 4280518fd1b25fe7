package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/ticket/source"
	"agentfleet/protocol"
)

// banner is something that the reader must know before trusting the findings.
type banner struct {
	Title, Text string
	// Quoted is untrusted text, which must be escaped, and Command is what to run next. Either may be empty.
	Quoted, Command string
}

func (r Report) banners() (all []banner) {
	if r.DryRun {
		shown := "findings that need no model"
		if r.Reused > 0 {
			shown = "reused results and " + shown
		}
		all = append(all, banner{Title: "Dry run.", Text: "No model was called and nothing was spent. Only " + shown + " are shown."})
	}
	toRun := humanize.Count(r.Counts.Total-r.Counts.Skipped, "ticket")
	left := fmt.Sprintf("%s of %s still to do, so the findings are incomplete.", humanize.Number(r.Counts.Pending), toRun)
	if r.Counts.Pending == 0 {
		left = "Every ticket has ended."
	}
	switch r.Status {
	case protocol.Paused:
		all = append(all, r.pauseBanner(left))
	case protocol.Cancelled:
		text := fmt.Sprintf("%s of %s did not finish.", humanize.Number(r.Counts.Cancelled+r.Counts.Pending), toRun)
		if r.Counts.Cancelled+r.Counts.Pending == 0 {
			text = left
		}
		all = append(all, banner{Title: "Cancelled.", Text: text})
	case protocol.Completed:
		if r.Counts.Cancelled > 0 {
			text := fmt.Sprintf("%s of %s did not finish, so the findings are incomplete.", humanize.Number(r.Counts.Cancelled), toRun)
			all = append(all, banner{Title: humanize.Label(humanize.OutcomeOf(r.Status, r.Counts).Label) + ".", Text: text})
		}
	case protocol.Running, protocol.Pending:
		all = append(all, banner{Title: "Still running.", Text: left, Command: r.command("batch", "wait", r.ID)})
	default:
	}
	if r.Evaluation != "" {
		all = append(all, banner{Title: "Part of an evaluation.", Text: "These tickets are test cases.", Command: r.command("eval", "show", r.Evaluation)})
	}
	return slices.Concat(all, r.damageBanners(), r.toolBanners(), r.writeBanners())
}

// fileBanners also warns of a partial export. The terminal's summary does not, since the command has printed the notice.
func (r Report) fileBanners() (all []banner) {
	for _, notice := range r.Notices {
		if source.IsPartial(notice) {
			all = append(all, banner{Title: "Tickets may be missing.", Quoted: notice})
		}
	}
	return append(all, r.banners()...)
}

func (r Report) damageBanners() []banner {
	if r.unreadable == nil {
		return nil
	}
	text := "The findings leave out " + humanize.Count(len(r.unreadable), "unreadable ticket") + ":"
	return []banner{{Title: "The store is damaged.", Text: text, Quoted: sanitize.List(r.unreadable, keysShown)}}
}

// toolBanners warns of the results whose tool calls failed, because a group may show only the keys of its results.
func (r Report) toolBanners() []banner {
	keys := r.withFailedCalls
	if keys == nil {
		return nil
	}
	return []banner{{Title: "Tool calls failed.", Text: humanize.Count(len(keys), "result") + " may be incomplete:", Quoted: sanitize.List(keys, keysShown)}}
}

func (r Report) pauseBanner(left string) banner {
	b := banner{Title: "Paused.", Text: left, Command: r.command("batch", "resume", r.ID)}
	if r.Pause == nil {
		return b
	}
	b.Quoted = r.Pause.Reason
	switch r.Pause.Cause {
	case protocol.PauseCap:
		b.Command += " --max-cost NEW_TOTAL"
	case protocol.PauseUnserved:
		b.Command = r.command("serve")
	case protocol.PauseApproval:
		b.Command = r.command("run", "approvals", r.ID)
	default:
	}
	if r.Pause.NeedsEdit {
		b.Text, b.Command = left+" A batch keeps the definitions that it started with, so the fix needs a new one.", ""
	}
	return b
}

// withCount reads "Blocked (3)".
func withCount(label string, count int) string { return label + " (" + humanize.Number(count) + ")" }

// titleSuffix follows the pipeline's name at the top of a file.
func (r Report) titleSuffix() string {
	if r.DryRun {
		return " report (dry run)"
	}
	return " report"
}

// facts lists what a file says below its title.
func (r Report) facts() []string {
	if r.Selection == "" {
		return []string{r.statusCounts(), r.origin()}
	}
	return []string{r.statusCounts(), "From " + r.Selection, r.origin()}
}

// statusCounts reads "30 tickets: 27 completed, 3 failed".
func (r Report) statusCounts() string {
	return strings.TrimSuffix(humanize.Count(r.Counts.Total, "ticket")+": "+humanize.StatusCounts(r.Counts), ": ")
}

// origin reads "Batch b1, started 2026-03-02 09:00 UTC, took 42s".
func (r Report) origin() string {
	text := fmt.Sprintf("Batch %s, started %s", r.ID, r.CreatedAt.UTC().Format("2006-01-02 15:04 MST"))
	if took := r.EndedAt.Sub(r.CreatedAt); took >= time.Second {
		text += ", took " + took.Round(time.Second).String()
	}
	return text
}

// noFindings says why the findings section is empty. The text is empty if the section has something to show.
func (r Report) noFindings() string {
	showsResults := slices.ContainsFunc(r.groups, func(g group) bool { return g.value != "" || slices.ContainsFunc(g.places, r.hasContent) })
	switch {
	case showsResults || len(r.Rules) > 0:
		return ""
	case r.DryRun:
		return "None without a model."
	case len(r.groups) == 0:
		return "No ticket has a result."
	}
	return "Nothing to report."
}

func (s *survey) hasContent(place int) bool { return s.rows[place].hasContent }

func (r result) hasContent() bool {
	return len(r.details) > 0 || r.Prose != "" || r.Parallel != "" || r.Caveat() != ""
}

// Caveat gives the warning for a result that is partial, whose tool calls failed, or that a person has overruled.
func (r result) Caveat() string {
	text := humanize.ToolFailures(r.ToolFailures)
	if r.Status == protocol.Partial {
		text = strings.TrimSpace("This result is partial. "+r.Error) + " " + text
	}
	return strings.TrimSpace(humanize.Corrections(r.Corrections.Overruling()) + " " + strings.TrimSpace(text))
}

func (r Report) retryCommand() string { return r.command("batch", "retry", r.ID) }

// cost gives the sentences of the cost section.
func (r Report) cost() []string {
	if r.DryRun {
		return append(r.estimate(), humanize.Savings(r.Summary)...)
	}
	lines := []string{fmt.Sprintf("Spent %s of the %s cap%s.", r.Cost, r.MaxCost, r.inEconomy())}
	if r.EstimatedCost > 0 {
		lines = append(lines, humanize.WorstCaseExplained(r.EstimatedCost)+".")
	}
	if awaited, _ := humanize.Awaited("batch", r.Summary); awaited != "" {
		lines = append(lines, awaited)
	}
	// The total includes the overview and the runs that are under way, so the average is taken over the ended runs only.
	var ended, spent protocol.Money
	for _, t := range r.rows {
		if (t.status.Answered() || t.status == protocol.Failed) && !t.reused {
			ended, spent = ended+1, spent+t.cost
		}
	}
	if ended > 1 && spent > 0 {
		lines = append(lines, fmt.Sprintf("A ticket that ran cost %s on average.", spent/ended))
	}
	if r.Reused > 0 {
		lines = append(lines, humanize.Count(r.Reused, "reused result")+" cost nothing.")
	}
	lines = append(lines, humanize.Savings(r.Summary)...)
	return append(lines, fmt.Sprintf("Tokens: %s in, %s out.", humanize.Number(r.InputTokens), humanize.Number(r.OutputTokens)))
}

func (r Report) inEconomy() string {
	if r.Economy {
		return " in economy"
	}
	return ""
}

func (r Report) estimate() []string {
	lines := []string{"This dry run cost nothing."}
	if r.Estimate == nil {
		return lines
	}
	lines = append(lines, fmt.Sprintf("A real run%s is estimated at %s to %s, against a cap of %s.", r.inEconomy(), r.Estimate.Low, r.Estimate.High, r.MaxCost))
	if r.Estimate.High > r.MaxCost {
		lines = append(lines, "It may pause at the cap; --max-cost sets a higher one.")
	}
	return lines
}
