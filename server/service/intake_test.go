package service_test

import (
	"fmt"
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/submit"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

func TestAPipelineSkipsFinishedTickets(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	f.Write("pipelines/test.yaml", "skip: ticket.done\n"+withOverview)
	start := func(noSkip bool) string {
		request := fleettest.BatchRequest(1)
		request.NoSkip = noSkip
		batch, err := f.SubmitTickets(f.Ctx, service.Process, request, submit.Batch{Tickets: []protocol.BatchTicket{
			{Ticket: protocol.Ticket{Key: "AB-1", Done: true}}, {Ticket: protocol.Ticket{Key: "AB-2", Done: true, Restricted: true}},
		}})
		f.Check(err)
		return batch.ID
	}
	skipped := awaitOverview(f, start(false), protocol.Skipped)
	tickets, err := f.BatchTickets(f.Ctx, service.Process, skipped.ID, protocol.Page{Limit: 2})
	if err != nil || tickets[0].SkipReason != "it is finished" || tickets[1].SkipReason != "it is restricted" || f.Callers() != nil {
		t.Errorf("got %+v, %v after calls of %q", tickets, err, f.Callers())
	}
	if all := awaitOverview(f, start(true), protocol.Completed); all.Counts != (protocol.Counts{Total: 2, Completed: 1, Skipped: 1}) ||
		strings.Contains(overviewPrompts(f)[0], "AB-2") {
		t.Errorf("got %+v and %q", all.Counts, overviewPrompts(f))
	}
}

func TestTheServerRelatesTheTicketsOfARequestThatHasNoSurvey(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	f.Write("pipelines/test.yaml", fleettest.OneStep)
	ticket := func(key, blocker string) protocol.BatchTicket {
		return protocol.BatchTicket{Ticket: protocol.Ticket{
			Key: key, Title: "Export orders as CSV", Status: "Open", Links: []protocol.Link{{Type: protocol.BlockedBy, Key: blocker}},
		}}
	}
	batch, err := f.SubmitTickets(f.Ctx, service.Process, fleettest.BatchRequest(1), submit.Batch{
		Tickets: []protocol.BatchTicket{ticket("AB-1", "AB-2"), ticket("AB-2", "AB-1")},
	})
	f.Check(err)
	if facts := batch.Facts; fmt.Sprint(facts.Cycles) != "[[AB-1 AB-2]]" || len(facts.Similar) != 2 || len(facts.Waits) != 2 || !facts.Waits[0].Selected {
		t.Errorf("got %+v", facts)
	}
	if stored, _, err := f.Subject(f.Ctx, service.Process, protocol.TicketRunID(batch.ID, 1)); err != nil || stored.Related != nil {
		t.Errorf("no step reads the related tickets, but the store has %+v, %v", stored, err)
	}
}

func TestAChangeAroundATicketRunsItAgain(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, fleettest.Options{})
	f.Write("pipelines/test.yaml", `steps: [{name: a, agent: first, input: "${input} ${ticket.related}"}]`)
	export := `Issue key,Summary,Status,Sprint,Description,Parent,Inward issue link (Blocks),Attachment
AB-1,Add a basket,Open,Now,,AB-5,,
AB-2,Tune the index,Open,Now,,,AB-6,
AB-3,Invoices lack the tax number,Open,Now,,,,
AB-4,Redraw the logo,Open,Now,,,,01/Mar/26 9:00 AM;dev-1;old.png;https://example.com/1
AB-5,Shopping,Open,,For guests,,,
AB-6,Buy a server,Open,,,,,
AB-7,Invoices lack the tax number,Open,,,,,
AB-8,Print labels for parcels,Open,,,,,
`
	scan := func(old, edited, want string) {
		t.Helper()
		export = strings.Replace(export, old, edited, 1)
		input := submit.Input{Location: "Jira.csv", Content: strings.NewReader(export), Filter: selection.Filter{Sprints: []string{"Now"}}, Relate: true}
		_, chosen, err := input.Read(f.Ctx)
		f.Check(err)
		request := fleettest.BatchRequest(4)
		request.Changed = true
		batch, err := f.SubmitTickets(f.Ctx, service.Process, request, chosen)
		f.Check(err)
		batch = f.AwaitBatch(batch.ID, protocol.Counts{Total: 4, Completed: 4})
		batch.Tickets, err = f.BatchTickets(f.Ctx, service.Process, batch.ID, protocol.Page{Limit: 4})
		f.Check(err)
		f.WantCauses(batch, want)
	}
	scan("", "", "first_scan first_scan first_scan first_scan")
	scan("labels for parcels", "the tax on parcels", "reused reused reused reused")
	scan("For guests", "For members", "ticket_changed reused reused reused")
	scan("a server,Open", "a server,Done", "reused ticket_changed reused reused")
	scan("number,Open,,", "number,Done,,", "reused reused ticket_changed reused")
	scan("old.png", "new.png", "reused reused reused ticket_changed")
}
