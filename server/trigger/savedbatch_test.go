package trigger_test

import (
	"strings"
	"testing"
)

func TestASavedBatchKeepsTheNoticesAboutItsFile(t *testing.T) {
	inVirtualTime(t, func(s site) {
		s.write("tickets.jsonl", `{"total": 117, "issues": [{"key": "T-1", "fields": {"summary": "A ticket"}}]}`)
		s.start(s.engine)
		const want = "tickets.jsonl: this is only part of an export: it holds 1 of the 117"
		if got := strings.Join(s.at("1m2s", 1).Notices, "\n"); !strings.HasPrefix(got, want) {
			s.Errorf("got %s", got)
		}
	})
}
