package trigger_test

import (
	"strings"
	"testing"

	"agentfleet/protocol"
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

func TestASavedBatchCanAskForEconomy(t *testing.T) {
	inVirtualTime(t, func(s site) {
		s.write("triggers.yaml", strings.Replace(everyMinute, "dry_run: true", "dry_run: true, economy: true", 1))
		s.start(s.engine)
		if batch, listed := s.at("1m2s", 1), s.listed(protocol.FiringStarted, ""); !batch.Economy || !listed.Economy {
			s.Errorf("got %+v from %+v", batch, listed)
		}
	})
}
