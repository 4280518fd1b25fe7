package cli_test

import (
	"strings"
	"testing"

	"agentfleet/protocol"
)

func TestSimilarTicketsComeFromTheWholeFile(t *testing.T) {
	t.Parallel()
	w := emptyWorkspace(t)
	w.write("agentfleet.yaml", `redact: {patterns: {customer: 'CU-\d+'}}`)
	w.write("export.jsonl", `{"key": "PAY-1", "title": "Refund fails for an expired card", "sprints": ["Now"]}
{"key": "PAY-2", "title": "Dark theme", "sprints": ["Now"]}
{"key": "PAY-3", "title": "Refund fails for an expired card, hushed", "sprints": ["Now"], "restricted": true}
{"key": "PAY-4", "title": "Expired card: refunds fail \u001b[2J", "status": "Done", "done": true}
{"key": "PAY-5", "title": "Show the card 5105 1051 0510 5100 of CU-7781"}
`)
	const ask = "ticket similar --tickets export.jsonl --sprint Now"
	for _, flags := range []string{"", " --include-restricted"} {
		var got []string
		for _, result := range parse[[]protocol.Similar](w.run(0, ask+flags+" --json").prints(`"similar": []`).says("1 restricted ticket")) {
			got = append(got, result.Key+":")
			for _, match := range result.Similar {
				got = append(got, match.Key)
			}
		}
		wantEqual(t, "the matches", strings.Join(got, " "), "PAY-1: PAY-4 PAY-5 PAY-2: PAY-3:")

		text := w.run(0, ask+flags).prints("likely     Done    Expired card", "[REDACTED:card-number] of [REDACTED:customer]", "3 tickets, 1 with a likely duplicate").stdout
		if strings.Contains(text, "hushed") || strings.Contains(text, "\x1b") {
			t.Errorf("the text holds a restricted title or an escape:\n%q", text)
		}
	}

	first := parse[[]protocol.Similar](w.run(0, ask+" --json --top 1 --skip", `ticket.key != "PAY-1"`))
	wantEqual(t, "tickets, with the restricted one", len(first), 2)
	wantEqual(t, "matches", len(first[0].Similar), 1)
	w.run(2, ask+" --top 0").says("--top", "1 or more")
}
