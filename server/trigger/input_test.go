package trigger

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/config"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

func loadTrigger(t *testing.T, entry string) config.Trigger {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "triggers.yaml"), []byte("triggers:\n  one: {pipeline: assistant, "+entry+"}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.LoadTriggers(dir).All[0]
}

func TestATriggersInputKeepsWhatTheEventBrought(t *testing.T) {
	t.Parallel()
	message := protocol.Occurrence{Text: "disk ${input} full"}
	opened := protocol.Occurrence{Ticket: &protocol.Ticket{Key: "AB-4", Title: "Slow search"}}
	for _, c := range []struct {
		input string
		event protocol.Occurrence
		want  string
	}{
		{"Explain", message, "Explain\n\ndisk ${input} full"},
		{"<log>${input}</log> and ${ input }", message, "<log>disk ${input} full</log> and disk ${input} full"},
		{"Mind $${HOME}", message, "Mind ${HOME}\n\ndisk ${input} full"},
		{"Explain", protocol.Occurrence{}, "Explain"},
		{"Size this: ${input}", opened, "Size this: " + ticket.Text(*opened.Ticket)},
		{"Size this", opened, "Size this\n\n" + ticket.Text(*opened.Ticket)},
	} {
		trigger := loadTrigger(t, "nats: {subject: alerts}, input: '"+c.input+"'")
		firing, err := new(Runner).firingOf(trigger, protocol.TriggerEvent, c.event)
		if err != nil {
			t.Fatal(err)
		}
		got, subject, err := new(Runner).runInput(t.Context(), trigger, *firing)
		if got != c.want || subject != nil || err != nil {
			t.Errorf("%s: got %q, %v, %v; want %q", c.input, got, subject, err, c.want)
		}
	}
}

func TestAPlaceholderThatCannotBeFilledIsAProblem(t *testing.T) {
	t.Parallel()
	for entry, want := range map[string]string{
		"batch_finished: {pipeline: sprint-scan}, input: 'See ${report}'": "triggers.yaml:2: ${report}: a trigger's input has one placeholder",
		"nats: {subject: alerts}, input: '${vars.kind}'":                  "${vars.kind}",
		"nats: {subject: alerts}, input: 'See ${input'":                   "${input: ",
		"schedule: {cron: '@daily'}, input: '${input}'":                   "a schedule has no event",
	} {
		if got := definitionProblems(loadTrigger(t, entry)).Error(); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", entry, got, want)
		}
	}
}
