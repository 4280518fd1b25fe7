package trigger

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentfleet/config"
	"agentfleet/internal/contain"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

const (
	// slackSkew is how far a request's timestamp may be from now.
	slackSkew = 5 * time.Minute
	// ackLimit leaves the network some of the three seconds that Slack waits.
	ackLimit = 2 * time.Second
)

var fromSlackText = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")

func (r *Runner) slashCommand(req *http.Request, body []byte) answer {
	stamp := req.Header.Get("X-Slack-Request-Timestamp")
	signed := r.verify(config.OnSlack, req.Header.Get("X-Slack-Signature"), "v0", []byte("v0:"+stamp+":"), body)
	if len(signed.triggers) == 0 {
		return unsigned
	}
	if seconds, err := strconv.ParseInt(stamp, 10, 64); err != nil || time.Since(time.Unix(seconds, 0)).Abs() > slackSkew {
		return answer{http.StatusUnauthorized, "the timestamp is more than five minutes from this server's time"}
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return answer{http.StatusBadRequest, "the body is not a form"}
	}
	stored := make(chan answer, 1)
	go func() {
		err := contain.Run(func() error {
			stored <- r.handleCommand(context.WithoutCancel(req.Context()), signed, form)
			return nil
		})
		if err != nil {
			stored <- slackAnswer("The command failed: %s.", err)
		}
	}()
	select {
	case reply := <-stored:
		return reply
	case <-time.After(ackLimit):
		return slackAnswer("The fleet is slow to answer. If the command gets through, its result follows here.")
	}
}

// slackAnswer answers the person who typed the command. Slack shows the text only with a 200.
func slackAnswer(format string, args ...any) answer {
	return answer{http.StatusOK, slackText(fmt.Sprintf(format, args...))}
}

// handleCommand gives the command to the first trigger of its name whose condition it meets.
func (r *Runner) handleCommand(ctx context.Context, signed verified, form url.Values) answer {
	event := commandEvent(form)
	triggers := slices.DeleteFunc(signed.triggers, func(t config.Trigger) bool { return t.Command != event.Name })
	if len(triggers) == 0 {
		return slackAnswer("No trigger has the command %s.", event.Name)
	}
	state, err := r.outbox.Triggers(ctx)
	if err != nil {
		return slackAnswer("Nothing was started: %v", err)
	}
	for _, t := range triggers {
		firing, err := r.match(t, state.Budgets, protocol.TriggerSlack, event)
		if err != nil {
			r.recordFailure(ctx, t.Name, err)
			return slackAnswer("Nothing was started: %v", err)
		}
		if firing != nil {
			firing.By = shorten(sanitize.Line(event.Sender+" "+form.Get("user_name"), 0), maxSender)
			if t.Batch != nil {
				firing.Text = event.Text
			}
			return r.storeCommand(ctx, t, signed, firing, form.Get("response_url"))
		}
	}
	return slackAnswer("Nothing was started: %s is not open to you here, or not with this text.", event.Name)
}

func commandEvent(form url.Values) protocol.Occurrence {
	event := protocol.Occurrence{
		Name: strings.ToLower(form.Get("command")), Sender: form.Get("user_id"),
		Text: strings.TrimSpace(fromSlackText.Replace(form.Get("text"))), Payload: map[string]json.RawMessage{},
	}
	for _, name := range []string{"team_id", "team_domain", "enterprise_id", "channel_id", "channel_name", "user_id", "user_name"} {
		event.Payload[name], _ = json.Marshal(form.Get(name)) // A string always encodes.
	}
	return event
}

func (r *Runner) storeCommand(ctx context.Context, t config.Trigger, signed verified, firing *protocol.Firing, responseURL string) answer {
	if address, err := url.Parse(responseURL); err != nil || address.User != nil ||
		!strings.EqualFold(address.Scheme+"://"+address.Host, t.ResponseOrigin) {
		refusal := fmt.Errorf("the response_url is not on %s; for another host, set the trigger's response_origin", t.ResponseOrigin)
		r.recordFailure(ctx, t.Name, refusal)
		return slackAnswer("Nothing was started: %v", refusal)
	}
	if needsText(t) && firing.Text == "" {
		return slackAnswer("Nothing was started. Type what %s is to work on after %s.", t.Pipeline.Value, t.Command)
	}
	aead, err := addressCipher(signed.secret)
	if err != nil {
		return slackAnswer("Nothing was started: %v", err)
	}
	sealed := aead.Seal(nil, nil, []byte(responseURL), nil)
	switch fresh, err := r.outbox.Receive(ctx, []service.Receipt{{Key: "signature " + signed.mac, Life: protocol.IdempotencyKeyLife}}, protocol.OutboxTask{
		Firing: firing, Reply: &protocol.Reply{Trigger: t.Name, Address: sealed, SecretEnv: t.SecretEnv, InChannel: t.InChannel},
	}); {
	case err != nil:
		return slackAnswer("The command may not have got through: %v", err)
	case !fresh:
		return answer{http.StatusConflict, "this request was delivered before"}
	}
	r.wakeOutbox()
	return slackAnswer("Starting %s. The result follows here.", t.Pipeline.Value)
}
