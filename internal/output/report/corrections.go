package report

import (
	"fmt"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

func correctionTexts(t *protocol.TicketView) []string {
	return []string{humanize.Corrections(t.Corrections)}
}

func (t text) writeCorrections() {
	rows := t.corrected
	if rows == nil {
		return
	}
	t.heading(withCount("Corrections", len(rows)))
	for _, row := range rows[:min(len(rows), rowsShown)] {
		row := t.worded(row)
		t.brief(1, 2, row.Ticket.Key+"  "+row.Texts[0])
	}
	t.more(1, len(rows), rowsShown)
}

func (m markdown) writeCorrections() {
	for i, row := range m.corrected {
		if i == 0 {
			m.block("## Corrections")
			m.block("| Ticket | Correction |\n|---|---|")
		}
		row := m.worded(row)
		fmt.Fprintf(m.out, "| %s | %s |\n", ticketName(row.Ticket.Key, row.Ticket.Title, row.Ticket.URL), sanitize.Markdown(row.Texts[0]))
	}
}
