package trigger

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/output/report"
	"agentfleet/internal/store/outbox"
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

const (
	// A response_url works for replyLife. Work that has not ended by lastCall is answered with where to look.
	replyLife = 30 * time.Minute
	lastCall  = 25 * time.Minute
	// maxReply is in characters, and below the length at which Slack splits a message.
	maxReply = 3000
)

// addressBox encrypts a response_url, with which anyone could post to the channel, under a key that the store never sees.
func addressBox(secret []byte) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, secret, nil, "agentfleet response_url", sha256.Size)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Slack makes mentions and links only of what stands between < and >. The joiner is for @here in clients that go further.
var toSlackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u2060")

func slackText(text string) string {
	return toSlackText.Replace(shorten(sanitize.Terminal(text), maxReply))
}

type slackMessage struct {
	ResponseType string `json:"response_type"`
	Text         string `json:"text"`
	// These are sent as false.
	Markup      bool `json:"mrkdwn"`
	UnfurlLinks bool `json:"unfurl_links"`
	UnfurlMedia bool `json:"unfurl_media"`
}

// reply posts the result of a command's work once that is at rest.
func (s *Service) reply(ctx context.Context, errand *outbox.Task) error {
	owed := errand.Reply
	if errand.Age() > replyLife {
		return errand.Done(ctx, s.unanswered(owed, errors.New("its 30 minutes are over")))
	}
	message := slackMessage{ResponseType: "ephemeral", Text: "Nothing was started: " + owed.Failure}
	if owed.Work != "" {
		text, atRest, err := s.resultOf(ctx, owed.Work)
		switch {
		case protocol.IsRefusal(err, protocol.NotFound):
			return errand.Done(ctx, s.unanswered(owed, err))
		case err != nil:
			return err
		case !atRest && errand.Age() < lastCall:
			return errand.Later(ctx, min(errandGap+errand.Age()/20, 5*time.Second), nil)
		case owed.InChannel:
			message.ResponseType = "in_channel"
		}
		message.Text = text
	}
	message.Text = slackText(message.Text)
	if err := s.postReply(ctx, owed, message); err != nil {
		return retry(ctx, errand, s.unanswered(owed, err))
	}
	if errand.Failures > 0 && owed.Work != "" {
		return errand.Done(ctx, &protocol.FiringRecord{Trigger: owed.Trigger, Outcome: protocol.FiringStarted, Work: owed.Work})
	}
	return errand.Done(ctx, nil)
}

func (s *Service) unanswered(owed *protocol.Reply, cause error) *protocol.FiringRecord {
	record := s.failure(owed.Trigger, false, fmt.Errorf("the reply has not reached Slack: %w", cause))
	record.Work = owed.Work
	return record
}

func (s *Service) postReply(ctx context.Context, owed *protocol.Reply, message slackMessage) error {
	box, err := addressBox([]byte(s.variable(owed.SecretEnv)))
	if err != nil {
		return err
	}
	address, err := box.Open(nil, nil, owed.Address, nil)
	if err != nil {
		return fmt.Errorf("%s has changed since the command came", owed.SecretEnv)
	}
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return s.post(ctx, string(address), body, nil)
}

func (s *Service) resultOf(ctx context.Context, id string) (text string, atRest bool, _ error) {
	if protocol.IsBatch(id) {
		batch, err := s.Fleet.GetBatch(ctx, service.Trigger, id)
		return describeBatch(batch), batch.AtRest(), err
	}
	run, err := s.Fleet.GetRun(ctx, service.Trigger, id)
	lines := []string{headline("Run", run.Summary) + " In full: agentfleet run show " + id, run.Error}
	if run.Status.Answered() && !run.DryRun {
		outline := report.OutlineOf(protocol.TicketView{Output: run.Output, Vars: run.Vars, Digest: run.Digest})
		lines = append(lines, outline.Verdict)
		for _, section := range outline.Sections {
			lines = append(lines, describeSection(section))
		}
		lines = append(lines, outline.Prose, outline.Parallel)
	}
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n\n"), run.AtRest(), err
}

func describeSection(section report.Section) string {
	if section.IsList {
		return section.Label + ":\n• " + strings.Join(section.Items, "\n• ")
	}
	return strings.TrimPrefix(section.Label+": "+strings.Join(section.Items, " "), ": ")
}

func describeBatch(batch protocol.BatchView) string {
	others := batch.Counts
	others.Completed = 0
	counts := fmt.Sprintf("%s of %s completed, %s", humanize.Number(batch.Counts.Completed), humanize.Number(others.Total), humanize.StatusCounts(others))
	return fmt.Sprintf("%s Tickets: %s. In full: agentfleet batch report %s", headline("Batch", batch.Summary), strings.TrimSuffix(counts, ", "), batch.ID)
}

func headline(noun string, work protocol.Summary) string {
	cost := "cost " + work.Cost.String()
	if work.DryRun {
		cost = "a dry run"
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s of %s: %s, %s. %s",
		noun, work.ID, work.Pipeline, work.Status, cost, cmp.Or(work.Pause, &protocol.Pause{}).Reason))
}
