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
	"agentfleet/internal/store"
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
		// A sender that stops waiting does not try again, so what has arrived is kept.
		ctx := context.WithoutCancel(r.Context())
		errands, err := s.errandsFor(ctx, proven.triggers, &event)
		if err != nil {
			return unavailable(err)
		}
		// A signature is good for ever, so one that has started work is remembered as long.
		receipts := []store.Receipt{{Key: "signature " + proven.mac, ForGood: len(errands) > 0}}
		if id := r.Header.Get(from.idHeader); id != "" {
			receipts = append(receipts, store.Receipt{Key: fmt.Sprintf("delivery %x", sign(proven.secret, []byte(from.idHeader+id)))})
		}
		switch fresh, err := s.Store.Receive(ctx, receipts, errands...); {
		case err != nil:
			return unavailable(err)
		case !fresh:
			return answer{http.StatusOK, "ignored: it was delivered before"}
		case len(errands) == 0:
			return answer{http.StatusOK, "ignored: " + cmp.Or(event.ignore, "it meets no trigger's condition")}
		}
		s.nudge()
		var names []string
		for _, errand := range errands {
			names = append(names, errand.Firing.Name)
		}
		return answer{http.StatusAccepted, "accepted for " + strings.Join(names, ", ")}
	}
}

// errandsFor fails if a trigger could not judge the event and none takes it. The delivery then leaves no
// receipt, and can be sent again.
func (s *Service) errandsFor(ctx context.Context, triggers []config.Trigger, event *trackerEvent) (errands []protocol.Errand, failures error) {
	if err := s.recogniseLabels(ctx, event); err != nil || event.ignore != "" {
		return nil, err
	}
	state, err := s.Store.Triggers(ctx)
	if err != nil {
		return nil, err
	}
	for _, t := range triggers {
		firing, err := s.judge(t, state.Budgeted, protocol.TriggerWebhook, event.Occurrence)
		switch {
		case err != nil:
			s.noteFailure(ctx, t.Name, err)
			failures = errors.Join(failures, err)
		case firing != nil && event.Ticket == nil && t.Batch == nil && !t.Input.Given():
			event.ignore = "it has no ticket to run on"
		case firing != nil:
			firing.Text = ""
			errands = append(errands, protocol.Errand{Firing: firing})
		}
	}
	if len(errands) > 0 {
		return errands, nil
	}
	return nil, failures
}

// judge is firingOf for a trigger that may not be fit to fire.
func (s *Service) judge(t config.Trigger, budgeted bool, way protocol.Trigger, event protocol.Occurrence) (*protocol.Firing, error) {
	if problems := s.obstacles(t, budgeted); len(problems) > 0 {
		return nil, problems
	}
	return firingOf(t, way, event)
}

// recogniseLabels goes by the record of our writes and not by the sender, whose account may also be a person's.
func (s *Service) recogniseLabels(ctx context.Context, event *trackerEvent) error {
	if !event.onlyLabels || event.Ticket == nil || len(event.Labels) == 0 {
		return nil
	}
	for _, label := range event.Labels {
		ours, err := s.Store.Labelled(ctx, event.Ticket.Key, label)
		if err != nil || ours.IsZero() || !event.at.IsZero() && event.at.Sub(ours).Abs() > labelWindow {
			return err
		}
	}
	event.ignore = "it is agentfleet's own label"
	return nil
}
