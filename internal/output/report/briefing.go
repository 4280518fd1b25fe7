package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentfleet/internal/output/report/meeting"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
)

// These are the titles of a briefing's sections. briefing.html has them too.
const (
	firstTitle     = "Settle first"
	risksTitle     = "Risks"
	overviewTitle  = "Overview"
	questionsTitle = "Questions for each person"
	loadTitle      = "Load"
)

// Briefing is what a report says of the batch as a whole, before it comes to each ticket.
type Briefing struct {
	meeting.Agenda
	Overview overview
	// Skipped says how many tickets were skipped, and why. It is empty if no ticket has a reason.
	Skipped string
}

// skippedLine reads "Skipped 24 tickets because each is finished, and 1 ticket because it meets CONDITION."
func (s *survey) skippedLine() string {
	const reasonsShown = 3
	reasons := slices.SortedFunc(maps.Keys(s.skipped), func(x, y string) int { return cmp.Or(len(s.skipped[y])-len(s.skipped[x]), cmp.Compare(x, y)) })
	var parts []string
	others := 0
	for _, reason := range reasons {
		count := len(s.skipped[reason])
		if reason == "" || len(parts) == reasonsShown {
			others += count
			continue
		}
		if rest, found := strings.CutPrefix(reason, "it "); found && count > 1 {
			reason = "each " + rest
		}
		parts = append(parts, humanize.Count(count, "ticket")+" because "+sanitize.Line(reason, textWidth))
	}
	if parts == nil {
		return ""
	}
	if others > 0 {
		parts = append(parts, humanize.Number(others)+" more")
	}
	return "Skipped " + strings.Join(parts, ", and ") + "."
}

// factList is a section that has a sentence for each fact.
type factList struct {
	Title string
	meeting.List[string]
}

func (b Briefing) factLists() []factList {
	all := []factList{{"Waits", b.Waits}, {"Overdue", b.Overdue}, {"Duplicates", b.Duplicates}}
	return slices.DeleteFunc(all, func(l factList) bool { return len(l.Shown) == 0 })
}

func andMore(count int) string { return "and " + humanize.Number(count) + " more" }

func (m markdown) more(count int, where string) {
	if count > 0 {
		m.block("…%s%s.", andMore(count), where)
	}
}

func (m markdown) writeAnswer() {
	b := m.briefing
	if b.Answer.Headline != "" {
		m.block("**%s** %s", b.Answer.Headline, b.Answer.Detail)
	}
	if b.Overview.Summary != "" {
		m.block("%s", sanitize.Markdown(b.Overview.Summary))
	}
	if b.Overview.Trouble != nil {
		m.writeBanner(*b.Overview.Trouble)
	}
}

func (m markdown) writeFirstScreen() {
	first, o := m.briefing.First, m.briefing.Overview
	for i, item := range first.Shown {
		if i == 0 {
			m.block("## %s\n", firstTitle)
		}
		fmt.Fprintf(m.out, "%d. **%s** (%s). %s\n", i+1, ticketName(item.Key, item.Title, item.URL), sanitize.Markdown(item.Owner()), sanitize.Markdown(item.Why))
		if item.Settle != "" {
			m.list("   ", []string{item.Settle})
		}
	}
	m.more(first.More, ", with less at stake")
	for i, r := range o.Risks.Shown {
		if i == 0 {
			m.block("## %s\n", risksTitle)
		}
		fmt.Fprintf(m.out, "- %s\n", sanitize.Markdown(r.Line()))
	}
	m.more(o.Risks.More, "")
	if len(o.Details) > 0 || o.Prose != "" {
		m.block("## " + overviewTitle)
		m.writeDetails(o.Details, o.Prose)
	}
}

func (m markdown) writeAgenda() {
	m.writeQuestions()
	for _, list := range m.briefing.factLists() {
		m.block("## %s", list.Title)
		m.list("", list.Shown)
		m.more(list.More, "")
	}
	load := m.briefing.Load
	if len(load.Shares.Shown) == 0 {
		return
	}
	if m.block("## " + loadTitle); load.Note != "" {
		m.block("%s", sanitize.Markdown(load.Note))
	}
	m.block("| Assignee | Work | Share |\n|---|---|--:|")
	for _, share := range load.Shares.Shown {
		fmt.Fprintf(m.out, "| %s | %s | %d%% |\n", sanitize.Markdown(share.Name), share.Amount, share.Percent)
	}
	m.more(load.Shares.More, "")
}

func (m markdown) writeQuestions() {
	people := m.briefing.Questions
	for i, person := range people.Shown {
		if i == 0 {
			m.block("## " + questionsTitle)
		}
		m.block("### %s\n", sanitize.Markdown(person.Name))
		for _, asked := range person.Tickets {
			for _, question := range asked.Questions {
				fmt.Fprintf(m.out, "- %s%s: %s\n", sanitize.MarkdownLink(asked.Key, asked.URL), asked.Note(), sanitize.Markdown(question))
			}
		}
		m.more(person.More, ", under the tickets")
	}
	if people.More > 0 {
		m.block("Questions for %s more are under the tickets.", humanize.Number(people.More))
	}
}

// These limits keep the briefing of a large batch to about a screen of a terminal.
const (
	peopleInText  = 5
	ticketsInText = 2
)

func (t text) writeFirstScreen() {
	b := t.briefing
	if b.Answer.Headline != "" {
		t.heading(b.Answer.Headline)
		t.wrapped(1, b.Answer.Detail)
	} else if b.Overview.Summary != "" || b.Overview.Trouble != nil {
		t.heading(overviewTitle)
	}
	t.wrapped(1, b.Overview.Summary)
	if b.Overview.Trouble != nil {
		t.writeBanner(1, *b.Overview.Trouble)
	}
	if len(b.Overview.Details) > 0 || b.Overview.Prose != "" {
		if b.Answer.Headline != "" || b.Overview.Summary == "" && b.Overview.Trouble == nil {
			t.heading(overviewTitle)
		}
		t.writeVars(1, b.Overview.Details)
		t.wrapped(1, b.Overview.Prose)
	}
	for i, item := range b.First.Shown {
		if i == 0 {
			t.heading(firstTitle)
		}
		t.writeName(item.Key, item.Title)
		t.wrapped(2, item.Owner()+". "+item.Why)
		t.wrapped(2, item.Settle)
	}
	t.more(1, b.First.More, 0)
	risks := b.Overview.Risks.Cut(itemsShown)
	for i, r := range risks.Shown {
		if i == 0 {
			t.heading(risksTitle)
		}
		t.item(r.Line())
	}
	t.more(1, risks.More, 0)
}

func (t text) writeAgenda() {
	// A batch of few results shows every question under its ticket.
	if t.results() > fewResults {
		t.writeQuestions()
	}
	for _, list := range t.briefing.factLists() {
		t.heading(list.Title)
		lines := list.Cut(itemsShown)
		for _, line := range lines.Shown {
			t.item(line)
		}
		t.more(1, lines.More, 0)
	}
	shares := t.briefing.Load.Shares.Cut(rowsShown)
	if len(shares.Shown) == 0 {
		return
	}
	t.heading(loadTitle)
	t.wrapped(1, t.briefing.Load.Note)
	for _, share := range shares.Shown {
		t.indented(1, fmt.Sprintf("%3d%%  %s: %s", share.Percent, share.Name, share.Amount))
	}
	t.more(1, shares.More, 0)
}

func (t text) writeQuestions() {
	people := t.briefing.Questions.Cut(peopleInText)
	for i, person := range people.Shown {
		if i == 0 {
			t.heading("Most pressing questions")
		}
		t.whole(1, person.Name)
		for _, asked := range person.Tickets[:min(len(person.Tickets), ticketsInText)] {
			t.wrapped(2, asked.Key+asked.Note()+": "+asked.Questions[0])
		}
	}
	t.more(1, people.More, 0)
}
