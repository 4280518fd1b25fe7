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
	"agentfleet/internal/store/outbox"
	"agentfleet/internal/store/posting"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// labelWindow is how close to our own write a label's event must be to count as its echo. It allows for
// a tracker's clock being off.
const labelWindow = 10 * time.Minute

// sender is a tracker's way of delivering.
type sender struct {
	kind                      config.TriggerKind
	signatureHeader, idHeader string
	decode                    func(header http.Header, body []byte) (trackerEvent, error)
}

// trackerEvent is a delivery, decoded.
type trackerEvent struct {
	protocol.Occurrence
	// at is when it happened by the tracker's clock, if the delivery says.
	at time.Time
	// gap is what the delivery leaves out of Ticket.
	gap protocol.TicketGap
	// asked is set once the tracker has been asked for the rest, which is done once for a delivery.
	asked bool
	// onlyLabels is set if nothing happened but that labels were added.
	onlyLabels bool
	// ignore is the reason why no trigger may see it.
	ignore string
}

// setComment takes in the comment that the event is about. raw is its JSON, which has the marker in any markup.
func (e *trackerEvent) setComment(comment protocol.Comment, raw []byte) {
	if e.Text = comment.Body; protocol.OwnComment(comment.Body) || protocol.HasMarker(string(raw)) {
		e.ignore = "it is agentfleet's own comment"
	}
	if e.Ticket != nil && e.Action != "deleted" && !slices.Contains(e.Ticket.Comments, comment) {
		e.Ticket.Comments = append(e.Ticket.Comments, comment)
	}
}

func (s *Service) webhook(from sender) func(*http.Request, []byte) answer {
	return func(r *http.Request, body []byte) answer {
		proven := s.prove(from.kind, r.Header.Get(from.signatureHeader), "sha256", body)
		if len(proven.triggers) == 0 {
			return unsigned
		}
		event, err := from.decode(r.Header, body)
		if err == nil && event.Ticket != nil {
			err = ticket.Check(*event.Ticket)
		}
		if err != nil {
			s.Log.Warn("a signed delivery cannot be read", "from", from.kind, "error", err)
			return answer{http.StatusBadRequest, err.Error()}
		}
		names := deliveryNames{signature: "signature " + proven.mac}
		if id := r.Header.Get(from.idHeader); id != "" {
			names.id = fmt.Sprintf("delivery %x", sign(proven.secret, []byte(from.idHeader+id)))
		}
		// A sender that stops waiting does not try again, so what has arrived is kept.
		return s.takeDelivery(context.WithoutCancel(r.Context()), proven.triggers, &event, names)
	}
}

// deliveryNames are what a repeated delivery is known by. The sender may give no id.
type deliveryNames struct{ signature, id string }

// receipts say that one trigger has had the delivery, or with no name that all have. life is the signature's.
func (n deliveryNames) receipts(trigger string, life time.Duration) []outbox.Receipt {
	receipts := []outbox.Receipt{{Key: strings.TrimSpace(n.signature + " " + trigger), Life: life}}
	if n.id != "" {
		receipts = append(receipts, outbox.Receipt{Key: strings.TrimSpace(n.id + " " + trigger), Life: protocol.IdempotencyKeyLife})
	}
	return receipts
}

var deliveredBefore = answer{http.StatusOK, "ignored: it was delivered before"}

// takeDelivery gives each trigger that fires a receipt of its own, and the delivery one only when all have judged it.
// So while one trigger is broken the others fire, and delivering again sets off only the one that was mended.
func (s *Service) takeDelivery(ctx context.Context, triggers []config.Trigger, event *trackerEvent, names deliveryNames) answer {
	if known, err := (outbox.Outbox{DB: s.Store.DB}).Received(ctx, names.receipts("", 0)); err != nil {
		return unavailable(err)
	} else if known {
		return deliveredBefore
	}
	firings, failures := s.firingsFor(ctx, triggers, event)
	life := protocol.IdempotencyKeyLife
	if len(firings) > 0 {
		// A signature never expires, so one that has started work is remembered for as long as that work.
		life = s.Settings.Retention
	}
	var accepted []string
	for _, firing := range firings {
		fresh, err := (outbox.Outbox{DB: s.Store.DB}).Receive(ctx, names.receipts(firing.Name, life), protocol.OutboxTask{Firing: firing})
		if failures = errors.Join(failures, err); fresh {
			accepted = append(accepted, firing.Name)
			s.nudge()
		}
	}
	if failures == nil {
		_, failures = (outbox.Outbox{DB: s.Store.DB}).Receive(ctx, names.receipts("", life))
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

// firingsFor gives the firings that an event calls for, beside the failures of the triggers that could not judge it.
func (s *Service) firingsFor(ctx context.Context, triggers []config.Trigger, event *trackerEvent) (firings []*protocol.Firing, failures error) {
	if err := s.recogniseLabels(ctx, event); err != nil || event.ignore != "" {
		return nil, err
	}
	state, err := (outbox.Outbox{DB: s.Store.DB}).Triggers(ctx)
	if err != nil {
		return nil, err
	}
	unknown := s.fetchForConditions(ctx, triggers, event)
	for _, t := range triggers {
		firing, err := s.judge(t, state.Budgeted, protocol.TriggerWebhook, event.Occurrence)
		if firing == nil && err == nil && testsTicket(t) {
			// The whole ticket might have met the condition.
			err = unknown
		}
		switch {
		case err != nil:
			s.noteFailure(ctx, t.Name, err)
			failures = errors.Join(failures, err)
		case firing != nil && event.Ticket == nil && t.Batch == nil && !t.Input.Given():
			event.ignore = "it has no ticket to run on"
		case firing != nil:
			s.fetchBeforeStoring(ctx, t, event, firing)
			firing.Text, firing.Gap = "", event.gap
			firings = append(firings, firing)
		}
	}
	return firings, failures
}

// recogniseLabels goes by the record of our writes and not by the sender, whose account may also be a person's.
func (s *Service) recogniseLabels(ctx context.Context, event *trackerEvent) error {
	if !event.onlyLabels || event.Ticket == nil || len(event.Labels) == 0 {
		return nil
	}
	for _, label := range event.Labels {
		ours, err := posting.LabelledAt(ctx, s.Store.DB, event.Ticket.Key, label)
		if err != nil || ours.IsZero() || !event.at.IsZero() && event.at.Sub(ours).Abs() > labelWindow {
			return err
		}
	}
	event.ignore = "it is agentfleet's own label"
	return nil
}
