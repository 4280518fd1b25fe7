package trigger_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"agentfleet/internal/store/idempotency"
	"agentfleet/protocol"
)

const day = 24 * time.Hour

func onSprintStart(name, condition string) string {
	return fmt.Sprintf(`
  %s:
    jira: {secret_env: SECRET}
    condition: %s == "sprint"
    batch: {pipeline: sprint-scan, tickets: tickets.jsonl, dry_run: true}`, name, condition)
}

// deliver sends the same event each time, and expects the answer to start with want.
func (s site) deliver(want string) {
	s.Helper()
	const body = `{"webhookEvent": "sprint_started"}`
	mac := hmac.New(sha256.New, []byte(hookSecret))
	mac.Write([]byte(body))
	request, reply := httptest.NewRequest(http.MethodPost, "/hooks/jira", strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("X-Hub-Signature", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
	request.Header.Set("X-Atlassian-Webhook-Identifier", "1")
	s.observer.Handler().ServeHTTP(reply, request)
	if got := fmt.Sprint(reply.Code, " ", reply.Body); !strings.HasPrefix(got, want) {
		s.Fatalf("got %q, want %q", got, want)
	}
}

func TestABrokenTriggerLosesNoDeliveryThatAnotherAccepts(t *testing.T) {
	inVirtualTime(t, func(s site) {
		sound := "triggers:" + onSprintStart("sound", "event.name")
		s.write("triggers.yaml", sound+onSprintStart("broken", "event.nme"))
		s.start(s.engine)
		s.deliver("503 accepted for sound; for the rest")
		s.deliver("503 nothing was started: triggers.yaml:8: ")
		s.at("1s", 1)

		s.write("triggers.yaml", sound+onSprintStart("broken", "event.name"))
		s.deliver("202 accepted for broken")
		if latest := s.at("2s", 2); latest.TriggeredBy != "broken" {
			s.Errorf("the second batch is of %s", latest.TriggeredBy)
		}
		s.write("triggers.yaml", sound+onSprintStart("renamed", "event.name"))
		s.deliver("200 ignored: it was delivered before")
		s.at("3s", 2)
	})
}

func TestADeliveryIsRememberedForAsLongAsItsWork(t *testing.T) {
	t.Parallel()
	for retention, life := range map[time.Duration]time.Duration{time.Hour: 7 * day, 90 * day: 90 * day, 0: 9000 * day} {
		t.Run(retention.String(), func(t *testing.T) {
			inVirtualTime(t, func(s site) {
				after := func(gap time.Duration, want string) {
					s.Helper()
					time.Sleep(gap)
					_, err := idempotency.Expire(s.Context(), s.store.DB, protocol.IdempotencyKeyLife, 10)
					s.check(err)
					s.deliver(want)
				}
				s.observer.Settings.Retention = retention
				s.write("triggers.yaml", "triggers:"+onSprintStart("scan", "event.name"))
				s.deliver("202")
				after(life-time.Second, "200 ignored: it was delivered before")
				if retention > 0 {
					after(2*time.Second, "202")
				}
			})
		})
	}
}
