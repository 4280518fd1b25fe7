package submit_test

import (
	"strings"
	"testing"

	"agentfleet/config"
	"agentfleet/internal/ticket/submit"
	"agentfleet/protocol"
)

func TestARequestHasTheNoticesWithoutTheFolderOrWhatTheReaderRedacts(t *testing.T) {
	t.Parallel()
	input := submit.Input{Location: writeFile(t, export+"Exported by ann@example.com\n"), Redact: config.Redaction{Emails: true}}
	file, batch, err := input.Read(t.Context())
	sent := batch.Describe(protocol.BatchRequest{}).Notices
	if err != nil || len(sent) != len(file.Notices) || !strings.Contains(strings.Join(sent, "\n"), "Exported by [REDACTED") {
		t.Fatalf("got %q, %v for %q", sent, err, file.Notices)
	}
	for _, notice := range sent {
		if !strings.HasPrefix(notice, "Jira.csv: ") {
			t.Errorf("the notice is %q", notice)
		}
	}
}
