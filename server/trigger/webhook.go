package trigger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"agentfleet/config"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// labelWindow is how close in time a label event must be to our own write to count as caused by that write.
// It allows for a tracker's clock being off.
const labelWindow = 10 * time.Minute

// sender describes one tracker's webhooks.
type sender struct {
	kind                      config.TriggerKind
	signatureHeader, idHeader string
	decode                    func(header http.Header, body []byte) (trackerEvent, error)
}

// trackerEvent is a delivery, decoded.
type trackerEvent struct {
	protocol.Occurrence
	// at is when the event happened by the tracker's clock, if the delivery says.
	at time.Time
	// gap is what the delivery leaves out of Ticket.
	gap protocol.TicketGap
	// asked is set once the tracker has been asked for the rest, which is done once for a delivery.
	asked bool
	// onlyLabels is set if the event's only change is added labels.
	onlyLabels bool
	// ignore, if set, is the reason why no trigger may see the event.
	ignore string
}

// setComment adds the comment that the event is about. raw is the comment's JSON, which has our marker whatever the markup is.
func (e *trackerEvent) setComment(comment protocol.Comment, raw []byte) {
	if e.Text = comment.Body; protocol.OwnComment(comment.Body) || protocol.HasMarker(string(raw)) {
		e.ignore = "it is agentfleet's own comment"
	}
	if e.Ticket != nil && e.Action != "deleted" && !slices.Contains(e.Ticket.Comments, comment) {
		e.Ticket.Comments = append(e.Ticket.Comments, comment)
	}
}

func (r *Runner) webhook(from sender) func(*http.Request, []byte) answer {
	return func(req *http.Request, body []byte) answer {
		signed := r.verify(from.kind, req.Header.Get(from.signatureHeader), "sha256", body)
		if len(signed.triggers) == 0 {
			return unsigned
		}
		event, err := from.decode(req.Header, body)
		if err == nil && event.Ticket != nil {
			err = ticket.Check(*event.Ticket)
		}
		if err != nil {
			r.Log.Warn("a signed delivery cannot be read", "from", from.kind, "error", err)
			return answer{http.StatusBadRequest, err.Error()}
		}
		names := deliveryNames{signature: "signature " + signed.mac}
		if id := req.Header.Get(from.idHeader); id != "" {
			names.id = fmt.Sprintf("delivery %x", sign(signed.secret, []byte(from.idHeader+id)))
		}
		// A sender that times out does not retry, so the delivery is stored even if the request is cancelled.
		return r.handleDelivery(context.WithoutCancel(req.Context()), signed.triggers, &event, names)
	}
}

// deliveryNames identify a repeated delivery. The sender may give no id.
type deliveryNames struct{ signature, id string }

// receipts record that one trigger has handled the delivery, or all triggers if the name is empty. life applies to the signature's receipt.
func (n deliveryNames) receipts(trigger string, life time.Duration) []service.Receipt {
	receipts := []service.Receipt{{Key: strings.TrimSpace(n.signature + " " + trigger), Life: life}}
	if n.id != "" {
		receipts = append(receipts, service.Receipt{Key: strings.TrimSpace(n.id + " " + trigger), Life: protocol.IdempotencyKeyLife})
	}
	return receipts
}

var deliveredBefore = answer{http.StatusOK, "ignored: it was delivered before"}

// handleDelivery gives each trigger that fires a receipt of its own, and the delivery a receipt only when no trigger failed.
// A broken trigger therefore does not stop the others, and a redelivery after a fix fires only that trigger.
func (r *Runner) handleDelivery(ctx context.Context, triggers []config.Trigger, event *trackerEvent, names deliveryNames) answer {
	if known, err := r.outbox.Received(ctx, names.receipts("", 0)); err != nil {
		return unavailable(err)
	} else if known {
		return deliveredBefore
	}
	firings, failures := r.firingsFor(ctx, triggers, event)
	life := protocol.IdempotencyKeyLife
	if len(firings) > 0 {
		// A signature never expires, so a signature that has started work is remembered for as long as that work.
		life = r.Settings.Retention
	}
	var accepted []string
	for _, firing := range firings {
		fresh, err := r.outbox.Receive(ctx, names.receipts(firing.Name, life), protocol.OutboxTask{Firing: firing})
		if failures = errors.Join(failures, err); fresh {
			accepted = append(accepted, firing.Name)
			r.wakeOutbox()
		}
	}
	if failures == nil {
		_, failures = r.outbox.Receive(ctx, names.receipts("", life))
	}
	switch acceptance := "accepted for " + strings.Join(accepted, ", "); {
	case failures != nil && len(accepted) > 0:
		return answer{http.StatusServiceUnavailable, acceptance + "; for the rest, deliver it again once this is mended: " + failures.Error()}
	case failures != nil:
		return unavailable(failures)
	case len(accepted) > 0:
		return answer{http.StatusAccepted, acceptance}
	case len(firings) > 0:
		return deliveredBefore
	}
	return answer{http.StatusOK, "ignored: " + cmp.Or(event.ignore, "it meets no trigger's condition")}
}

// firingsFor gives the firings that an event calls for, and the errors of the triggers that could not evaluate it.
func (r *Runner) firingsFor(ctx context.Context, triggers []config.Trigger, event *trackerEvent) (firings []*protocol.Firing, failures error) {
	if err := r.ignoreOwnLabels(ctx, event); err != nil || event.ignore != "" {
		return nil, err
	}
	state, err := r.outbox.Triggers(ctx)
	if err != nil {
		return nil, err
	}
	unknown := r.fetchForConditions(ctx, triggers, event)
	for _, t := range triggers {
		firing, err := r.match(t, state.Budgets, protocol.TriggerWebhook, event.Occurrence)
		if firing == nil && err == nil && testsTicket(t) {
			// The whole ticket might have met the condition.
			err = unknown
		}
		switch {
		case err != nil:
			r.recordFailure(ctx, t.Name, err)
			failures = errors.Join(failures, err)
		case firing != nil && event.Ticket == nil && t.Batch == nil && !t.Input.Given():
			event.ignore = "it has no ticket to run on"
		case firing != nil:
			r.fetchBeforeStoring(ctx, t, event, firing)
			firing.Text, firing.Gap = "", event.gap
			firings = append(firings, firing)
		}
	}
	return firings, failures
}

// ignoreOwnLabels uses the record of our writes and not the event's sender, since a person may share our account.
func (r *Runner) ignoreOwnLabels(ctx context.Context, event *trackerEvent) error {
	if !event.onlyLabels || event.Ticket == nil || len(event.Labels) == 0 {
		return nil
	}
	for _, label := range event.Labels {
		ours, err := r.outbox.LabelledAt(ctx, event.Ticket.Key, label)
		if err != nil || ours.IsZero() || !event.at.IsZero() && event.at.Sub(ours).Abs() > labelWindow {
			return err
		}
	}
	event.ignore = "it is agentfleet's own label"
	return nil
}
