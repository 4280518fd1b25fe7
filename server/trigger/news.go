package trigger

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentfleet/config"
	"agentfleet/internal/store/outbox"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

const (
	notifyPatience = 72 * time.Hour
	postTimeout    = 10 * time.Second
	// maxChain bounds how many batches one batch's end can start in a row.
	maxChain = 5
)

// spread sets off the triggers that follow a batch, and turns its news into a notification.
func (s *Service) spread(ctx context.Context, errand *outbox.Task) error {
	news, file := errand.BatchEvent, config.LoadTriggers(s.Dir)
	if len(file.Problems) > 0 && errand.Age() < notifyPatience {
		return retry(ctx, errand, nil)
	}
	batch, err := s.Fleet.GetBatch(ctx, service.Trigger, news.Batch)
	if protocol.IsRefusal(err, protocol.NotFound) || len(file.Problems) > 0 {
		return errand.Done(ctx, nil)
	} else if err != nil {
		return err
	}
	// The batch may have been resumed or retried since.
	batch.Status, batch.Pause = news.Status, news.Pause
	if news.Status == protocol.Paused {
		batch.Pause = cmp.Or(news.Pause, &protocol.Pause{Cause: protocol.PauseApproval, Reason: "It waits for approval."})
	}
	for _, t := range file.All {
		if t.Kind == config.OnBatchFinished && t.Enabled && news.Status == protocol.Completed && !batch.DryRun {
			if err := s.followBatch(ctx, t, batch); err != nil {
				return err
			}
		}
	}
	if file.Notify == nil {
		return errand.Done(ctx, nil)
	}
	errand.BatchEvent, errand.Failures, errand.Notification = nil, 0, &protocol.Notification{
		ID: errand.ID, Type: "batch." + string(news.Status), At: errand.Since, Text: slackText(describeBatch(batch)), Batch: batch,
	}
	return errand.Later(ctx, 0, nil)
}

// followBatch fires a trigger at most once for a batch, however often that is retried.
func (s *Service) followBatch(ctx context.Context, t config.Trigger, batch protocol.BatchView) error {
	if followed, _ := s.followed(t, s.Workspace()); followed != batch.Pipeline {
		return nil
	}
	stored, err := s.Store.Batch(ctx, batch.ID)
	if err != nil {
		return err
	}
	if slices.Contains(stored.Chain, t.Name) || len(stored.Chain) >= maxChain {
		record := protocol.FiringRecord{Trigger: t.Name, Outcome: protocol.FiringSkipped, Detail: fmt.Sprintf(
			"%s came of %s; a chain passes a trigger once, and at most %d", batch.ID, strings.Join(stored.Chain, ", then "), maxChain)}
		s.log(record)
		return (outbox.Outbox{DB: s.Store.DB}).RecordFiring(ctx, record)
	}
	event := protocol.Occurrence{Name: "batch", Action: string(batch.Status), Sender: batch.ID}
	view, err := json.Marshal(batch)
	if err == nil {
		err = json.Unmarshal(view, &event.Payload)
	}
	if err != nil {
		return err
	}
	state, err := (outbox.Outbox{DB: s.Store.DB}).Triggers(ctx)
	if err != nil {
		return err
	}
	firing, err := s.judge(t, state.Budgeted, protocol.TriggerEvent, event)
	if err != nil {
		s.noteFailure(ctx, t.Name, err)
	}
	if firing == nil {
		return nil
	}
	firing.Batch, firing.Chain = batch.ID, slices.Concat(stored.Chain, []string{t.Name})
	receipt := outbox.Receipt{Key: "batch " + batch.ID + " " + t.Name, Life: s.Settings.Retention}
	_, err = (outbox.Outbox{DB: s.Store.DB}).Receive(ctx, []outbox.Receipt{receipt}, protocol.OutboxTask{Firing: firing})
	return err
}

func (s *Service) notify(ctx context.Context, errand *outbox.Task) error {
	file := config.LoadTriggers(s.Dir)
	if len(file.Problems) == 0 && file.Notify == nil {
		return errand.Done(ctx, nil)
	}
	err := s.deliver(ctx, file, errand.Notification)
	switch batch := errand.Notification.Batch.ID; {
	case err == nil:
		return errand.Done(ctx, &protocol.FiringRecord{Trigger: notifyName, Outcome: protocol.FiringDelivered, Work: batch})
	case ctx.Err() != nil:
		return err
	case errand.Age() > notifyPatience:
		return errand.Done(ctx, s.failure(notifyName, false, fmt.Errorf("the news of %s: %w", batch, err)))
	default:
		return retry(ctx, errand, s.failure(notifyName, true, fmt.Errorf("the news of %s: %w", batch, err)))
	}
}

// deliver signs as the Standard Webhooks specification does, so that its libraries can check.
func (s *Service) deliver(ctx context.Context, file config.Triggers, notification *protocol.Notification) error {
	if len(file.Problems) > 0 {
		return file.Problems.Sorted()
	}
	if problems := append(s.notifyLacks(file.Notify), file.Notify.Problems...); len(problems) > 0 {
		return problems.Sorted()
	}
	body, err := json.Marshal(notification)
	if err != nil {
		return err
	}
	stamp := strconv.FormatInt(time.Now().Unix(), 10)
	header := http.Header{"Webhook-Id": {notification.ID}, "Webhook-Timestamp": {stamp}}
	if secret := s.variable(file.Notify.SecretEnv); secret != "" {
		key := []byte(secret)
		if encoded, prefixed := strings.CutPrefix(secret, "whsec_"); prefixed {
			if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
				return fmt.Errorf("%s starts with whsec_, so the rest must be base64", file.Notify.SecretEnv)
			}
		}
		header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(sign(key, []byte(notification.ID+"."+stamp+"."), body)))
	}
	return s.post(ctx, s.variable(file.Notify.URLEnv), body, header)
}

// post sends JSON to an address that is a secret. Its errors repeat no part of that, nor of the answer.
func (s *Service) post(ctx context.Context, address string, body []byte, header http.Header) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("the address is not a URL")
	}
	maps.Copy(request.Header, header)
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if _, unknown := errors.AsType[*net.DNSError](err); unknown {
		return errors.New("the address's host cannot be found")
	} else if _, distrusted := errors.AsType[*tls.CertificateVerificationError](err); distrusted {
		return errors.New("the certificate of the address's host is not trusted")
	} else if err != nil {
		return errors.New("the address cannot be reached, or does not answer in time")
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the address answers %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}
