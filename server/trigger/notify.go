package trigger

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"agentfleet/config"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

const (
	// notifyRetryLimit is how long a notification that fails is retried.
	notifyRetryLimit = 72 * time.Hour
	postTimeout      = 10 * time.Second
)

func (r *Runner) notify(ctx context.Context, task *service.OutboxTask) error {
	file, team := config.LoadTriggers(r.Dir), task.Notification.Batch.Team
	if len(file.Problems) == 0 && file.NotifyFor(team) == nil {
		return task.Done(ctx, nil)
	}
	err := r.deliver(ctx, file, task.Notification)
	switch batch := task.Notification.Batch.ID; {
	case err == nil:
		return task.Done(ctx, &protocol.FiringRecord{Trigger: notifyName(team), Outcome: protocol.FiringDelivered, Work: batch})
	case ctx.Err() != nil:
		return err
	case task.Age() > notifyRetryLimit:
		return task.Done(ctx, r.failure(notifyName(team), false, fmt.Errorf("the notification of %s: %w", batch, err)))
	default:
		return retry(ctx, task, r.failure(notifyName(team), true, fmt.Errorf("the notification of %s: %w", batch, err)))
	}
}

// deliver signs as the Standard Webhooks specification does, so that receivers can verify with that specification's libraries.
func (r *Runner) deliver(ctx context.Context, file config.Triggers, notification *protocol.Notification) error {
	if len(file.Problems) > 0 {
		return file.Problems.Sorted()
	}
	notify := *file.NotifyFor(notification.Batch.Team)
	if problems := append(r.notifyProblems(notify), notify.Problems...); len(problems) > 0 {
		return problems.Sorted()
	}
	body, err := json.Marshal(notification)
	if err != nil {
		return err
	}
	stamp := strconv.FormatInt(time.Now().Unix(), 10)
	header := http.Header{"Webhook-Id": {notification.ID}, "Webhook-Timestamp": {stamp}}
	if secret := r.variable(notify.SecretEnv); secret != "" {
		key := []byte(secret)
		if encoded, prefixed := strings.CutPrefix(secret, "whsec_"); prefixed {
			if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
				return fmt.Errorf("%s starts with whsec_, so the rest must be base64", notify.SecretEnv)
			}
		}
		header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(sign(key, []byte(notification.ID+"."+stamp+"."), body)))
	}
	return r.post(ctx, r.variable(notify.URLEnv), body, header)
}

// post sends JSON to an address that is a secret. Its errors quote neither the address nor the response's body.
func (r *Runner) post(ctx context.Context, address string, body []byte, header http.Header) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("the address is not a URL")
	}
	maps.Copy(request.Header, header)
	request.Header.Set("Content-Type", "application/json")
	response, err := r.client.Do(request)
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
