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
	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

const (
	// A response_url works for replyLife. If the work has not ended by replyDeadline, the reply says how to follow it.
	replyLife     = 30 * time.Minute
	replyDeadline = 25 * time.Minute
	// maxReply is in characters, and below the length at which Slack splits a message.
	maxReply = 3000
)

// addressCipher encrypts a response_url, with which anyone could post to the channel, under a key that the store never sees.
func addressCipher(secret []byte) (cipher.AEAD, error) {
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

// Slack makes mentions and links only of what stands between < and >. The word joiner after @ covers clients that also act on a bare @here.
var toSlackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u2060")

func slackText(text string) string {
	return toSlackText.Replace(shorten(sanitize.Terminal(text), maxReply))
}

type slackMessage struct {
	ResponseType string `json:"response_type"`
	Text         string `json:"text"`
	// These fields are always sent as false, so that the text stays plain.
	Markup      bool `json:"mrkdwn"`
	UnfurlLinks bool `json:"unfurl_links"`
	UnfurlMedia bool `json:"unfurl_media"`
}

// reply posts the result of a command's work once the work has ended or paused.
func (r *Runner) reply(ctx context.Context, task *service.OutboxTask) error {
	pending := task.Reply
	if task.Age() > replyLife {
		return task.Done(ctx, r.unanswered(pending, errors.New("its 30 minutes are over")))
	}
	message := slackMessage{ResponseType: "ephemeral", Text: "Nothing was started: " + pending.Failure}
	if pending.Work != "" {
		text, atRest, err := r.resultOf(ctx, pending.Work)
		switch {
		case protocol.IsRefusal(err, protocol.NotFound):
			return task.Done(ctx, r.unanswered(pending, err))
		case err != nil:
			return err
		case !atRest && task.Age() < replyDeadline:
			return task.Later(ctx, min(pollInterval+task.Age()/20, 5*time.Second), nil)
		case pending.InChannel:
			message.ResponseType = "in_channel"
		}
		message.Text = text
	}
	message.Text = slackText(message.Text)
	if err := r.postReply(ctx, pending, message); err != nil {
		return retry(ctx, task, r.unanswered(pending, err))
	}
	if task.Failures > 0 && pending.Work != "" {
		return task.Done(ctx, &protocol.FiringRecord{Trigger: pending.Trigger, Outcome: protocol.FiringStarted, Work: pending.Work})
	}
	return task.Done(ctx, nil)
}

func (r *Runner) unanswered(pending *protocol.Reply, cause error) *protocol.FiringRecord {
	record := r.failure(pending.Trigger, false, fmt.Errorf("the reply has not reached Slack: %w", cause))
	record.Work = pending.Work
	return record
}

func (r *Runner) postReply(ctx context.Context, pending *protocol.Reply, message slackMessage) error {
	aead, err := addressCipher([]byte(r.variable(pending.SecretEnv)))
	if err != nil {
		return err
	}
	address, err := aead.Open(nil, nil, pending.Address, nil)
	if err != nil {
		return fmt.Errorf("%s has changed since the command came", pending.SecretEnv)
	}
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return r.post(ctx, string(address), body, nil)
}

func (r *Runner) resultOf(ctx context.Context, id string) (text string, atRest bool, _ error) {
	if protocol.IsBatch(id) {
		batch, err := r.Service.GetBatch(ctx, service.Process, id)
		return describeBatch(batch), batch.AtRest(), err
	}
	if progress, err := r.Service.RunProgress(ctx, service.Process, id); err != nil || !progress.AtRest() {
		return "", false, err
	}
	run, err := r.Service.GetRun(ctx, service.Process, id)
	lines := []string{headline("Run", run.Summary) + " In full: agentfleet run show " + id, run.Error}
	if run.Status.Answered() && !run.DryRun {
		outline := report.OutlineOf(protocol.TicketView{Output: run.Output, Vars: run.Vars, AgentSummary: run.AgentSummary})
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
	counts = strings.TrimSuffix(counts, ", ")
	if o := batch.Overview; o != nil && !o.Status.Succeeded() {
		counts += ". Overview: " + string(o.Status)
	}
	return fmt.Sprintf("%s Tickets: %s. In full: agentfleet batch report %s", headline("Batch", batch.Summary), counts, batch.ID)
}

func headline(noun string, work protocol.Summary) string {
	cost := "cost " + humanize.Cost(work.Cost, work.EstimatedCost)
	if work.DryRun {
		cost = "a dry run"
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s of %s: %s, %s. %s",
		noun, work.ID, work.Pipeline, work.Status, cost, cmp.Or(work.Pause, &protocol.Pause{}).Reason))
}
