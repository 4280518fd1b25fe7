package service_test

import (
	"errors"
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/worker/model/modeltest"
)

func TestARefusedBatchRunsNothingAndLeavesNothing(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	f.Write("pipelines/test.yaml", fleettest.OneStep)
	for cause, last := range map[string]struct {
		ticket protocol.Ticket
		err    error
	}{
		"given twice": {ticket: protocol.Ticket{Key: "ab-1"}},
		"MiB":         {ticket: protocol.Ticket{Key: "AB-0", Description: strings.Repeat("x", protocol.MaxTicketBytes)}},
		"cut short":   {err: errors.New("the upload was cut short")},
	} {
		_, err := f.SubmitBatch(f.Ctx, service.Process, fleettest.BatchRequest(4), func(yield func(protocol.BatchTicket, error) bool) {
			fleettest.Tickets(600)(yield)
			yield(protocol.BatchTicket{Ticket: last.ticket}, last.err)
		})
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
	rig.Eventually(t, "Redis to hold no work", func() bool { return !f.HoldsWork() })
	if calls := len(f.Provider.Requests()); calls > 0 {
		t.Errorf("%d calls were made", calls)
	}
}

func TestACallAttachesToOneTicketOfABatch(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{Provider: modeltest.Options{Script: func(r modeltest.Request) modeltest.Answer { return modeltest.Answer{Text: r.System} }}})
	f.Write("pipelines/test.yaml", fleettest.PlainStep)
	request := fleettest.BatchRequest(4)
	request.Attach = map[string][]protocol.AttachRequest{
		"ab-2": {{Agent: "second", Mode: protocol.ModeStandalone}}, "AB-3": {{Agent: "third", Mode: protocol.ModeParallel}},
	}
	if _, err := f.SubmitBatch(f.Ctx, service.Process, request, fleettest.Tickets(2)); !protocol.IsRefusal(err, protocol.Invalid) {
		t.Errorf("attaching to a ticket outside the batch gave %v", err)
	}
	batch, err := f.SubmitBatch(f.Ctx, service.Process, request, fleettest.Tickets(3))
	f.Check(err)
	f.AwaitBatch(batch.ID, protocol.Counts{Total: 3, Completed: 3})
	views, err := f.BatchTickets(f.Ctx, service.Process, batch.ID, protocol.Page{Limit: 3})
	f.Check(err)
	for i, want := range []string{"first|", "second|", "first|third:\nthird"} {
		if got := views[i].Output + "|" + views[i].AgentSummary; got != want {
			t.Errorf("%s gave %q, want %q", views[i].Key, got, want)
		}
	}
}
