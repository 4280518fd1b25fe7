package service_test

import (
	"slices"
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

func TestEventsAreReadByCursor(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	const size = 260
	id := f.StartBatch(fleettest.OneStep, size, 16)
	f.AwaitBatch(id, protocol.Counts{Total: size, Completed: size})
	var events []protocol.Event
	rig.Eventually(t, "the batch's last event", func() bool {
		var err error
		events, err = f.Events(f.Ctx, service.Process, id, 0)
		f.Check(err)
		return events[len(events)-1].Run == ""
	})
	last := events[len(events)-1]
	if len(events) != 1000 || last.Cursor != 4*size+2 || last.Status != protocol.Completed {
		t.Errorf("%d events, the last being %+v", len(events), last)
	}
	tail, err := f.Events(f.Ctx, service.Process, id, last.Cursor-40)
	if err != nil || !slices.Equal(tail, events[len(events)-40:]) {
		t.Errorf("read %d events after a cursor, want the last 40: %v", len(tail), err)
	}
	own, err := f.Events(f.Ctx, service.Process, protocol.TicketRunID(id, size), 0)
	f.Check(err)
	var story []string
	for _, event := range own {
		story = append(story, event.Step+":"+string(event.Status))
	}
	if got := strings.Join(story, " "); got != ":running a:running a:completed :completed" {
		t.Errorf("a ticket's events are %s", got)
	}
}
