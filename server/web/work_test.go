package web_test

import (
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/server/web"
	"agentfleet/worker/model/modeltest"
)

// withWorkers gives a fleet that runs its work, and a visitor to it.
func withWorkers(t *testing.T, options fleettest.Options) (*fleettest.Fleet, browser) {
	t.Helper()
	t.Parallel()
	f := fleettest.Start(t, options)
	return f, newBrowser(t).elsewhere(func(c *web.Config) { c.Service, c.Auth.Store = f.Service, f.Store }).signedIn(token)
}

func scripted(script func(modeltest.Request) modeltest.Answer) fleettest.Options {
	return fleettest.Options{Provider: modeltest.Options{Script: script}}
}

// submitTitles starts the pipeline on a ticket for each title, from AB-1 onwards.
func submitTitles(f *fleettest.Fleet, who service.Principal, pipeline string, request protocol.BatchRequest, titles ...string) string {
	f.T.Helper()
	f.Write("pipelines/test.yaml", pipeline)
	batch, err := f.SubmitBatch(f.Ctx, who, request, func(yield func(protocol.BatchTicket, error) bool) {
		for i, title := range titles {
			next := protocol.BatchTicket{Ticket: protocol.Ticket{Key: fmt.Sprint("AB-", i+1), Title: title, Restricted: title == "Secret"}, Skip: title == "Skipped"}
			if !yield(next, nil) {
				return
			}
		}
	})
	f.Check(err)
	return batch.ID
}

// linkAfter gives the address of the first link that follows a text.
func (p page) linkAfter(text string) string {
	p.Helper()
	found := regexp.MustCompile(`(?s)` + regexp.QuoteMeta(text) + `.*?href="([^"#]*)`).FindStringSubmatch(p.Body.String())
	if found == nil {
		p.Fatalf("%s has no link after %q:\n%s", p.line, text, p.Body)
	}
	return html.UnescapeString(found[1])
}

func TestACancelledBatchSaysWhatItsCostAndItsStatusInclude(t *testing.T) {
	held, release := fleettest.Latch(t)
	f, b := withWorkers(t, fleettest.Options{Provider: fleettest.Holding("first", held)})
	id := f.StartBatch(fleettest.OneStep, 5, 1)
	batch, run := "/batches/"+id, protocol.TicketRunID(id, 1)
	f.AwaitInFlight(1)
	b.get(batch).has("waits for its turn in the batch").lacks("worst case")
	f.Check(f.CancelBatch(f.Ctx, service.Process, id))
	rig.Eventually(t, "the call to be charged", func() bool { return f.BatchView(id).EstimatedCost > 0 })
	worst := f.AwaitBatch(id, protocol.Counts{Total: 5, Cancelled: 5}).EstimatedCost.String()
	short, long := worst+" of it a worst case", "<small>"+worst+" of it is a worst case, charged for calls that were cut off"
	b.get("/batches").has(short)
	b.get("/runs").has(short)
	b.get(batch).has(short, long, "<b>0</b> of 5 tickets")
	b.get("/runs/"+run).has(short, long, "up to "+worst, "It was cancelled because the run was cancelled.")

	release()
	f.Retry(run, protocol.RetryRequest{}, protocol.Completed)
	f.AwaitBatch(id, protocol.Counts{Total: 5, Completed: 1, Cancelled: 4})
	const outcome = `<span class="status partial">partly cancelled</span>`
	b.get("/batches").has(outcome, "5 tickets, 4&nbsp;cancelled")
	b.get(batch).has(outcome, "<b>1</b> of 5 tickets", "1 completed, 4 cancelled", "Retry what is left")
	b.visit("POST "+batch+"/retry", nil)
	f.AwaitBatch(id, protocol.Counts{Total: 5, Completed: 5})
	b.get(batch).has("<b>5</b> of 5 tickets").lacks("partly", `id="retry"`)
}

func TestEachStepSaysWhatBecameOfIt(t *testing.T) {
	f, b := withWorkers(t, scripted(func(r modeltest.Request) modeltest.Answer {
		if strings.HasPrefix(r.System, "first") {
			return modeltest.Answer{Text: "no JSON"}
		}
		return modeltest.Answer{}
	}))
	id := submitTitles(f, service.Process, `steps:
  - {name: lint, tool: ticket.lint}
  - {name: never, agent: second, when: {value: "${ticket.key}", equals: none}}
  - {name: saved, agent: first, output_schema: {type: object}, on_error: fallback, fallback: {agent: backup}}
  - {name: team, parallel: [{name: member, agent: first, output_schema: {type: object}}], on_error: fallback, fallback: {agent: backup}}
  - {name: broken, agent: first, output_schema: {type: object}}
  - {name: after, agent: second}
`, fleettest.BatchRequest(1), "A ticket", "Skipped")
	f.AwaitBatch(id, protocol.Counts{Total: 2, Failed: 1, Skipped: 1})
	for _, path := range []string{"/batches", "/batches/" + id} {
		b.get(path).has(`<span class="status failed">all failed</span>`).lacks("status completed")
	}
	b.get("/runs").has(`class="bad">step broken: `)
	run := "/runs/" + protocol.TicketRunID(id, 1)
	b.get(run).has(`id="detail-broken"`, `data-live="`+run+`?step=broken"`, `id="panel-error" class="banner bad`, `id="step-member"`)
	b.get(run+"?step=lint").has("It has no description.", "The run stopped at broken").lacks("It was empty")
	b.get(run + "/transcripts").has("It has no description.")
	b.get(run + "?step=never").has("It was skipped because its condition did not hold.")
	b.get(run + "?step=after").has("It was skipped because step broken failed.").lacks("condition")
	b.get(run+"?step=saved").has(`id="panel-error" class="banner info`, "The fallback, backup, answered after this failure", "completed by its fallback")
	b.get("/runs/"+protocol.TicketRunID(id, 2)).has("condition for skipping", "It was skipped because the ticket was skipped.").lacks("pending")
}

func TestFiltersSearchAndTabsKeepOneAnother(t *testing.T) {
	f, b := withWorkers(t, scripted(func(r modeltest.Request) modeltest.Answer {
		return modeltest.Answer{Text: fmt.Sprintf(`{"ready": %t}`, strings.Contains(r.Input(), "Good"))}
	}))
	const judge = `steps: [{name: a, agent: first, output_schema: {type: object, properties: {ready: {type: boolean}}, required: [ready]}}]`
	id := submitTitles(f, service.Process, judge, fleettest.BatchRequest(4), "Café Größe in Łódź", "Good café", "Tea", "Good tea", "Skipped")
	f.AwaitBatch(id, protocol.Counts{Total: 5, Completed: 4, Skipped: 1})
	tab := func(label string, count int) string {
		return fmt.Sprintf(`%s <span class="muted">%d</span>`, label, count)
	}
	batch := "/batches/" + id
	b.get(batch+"?q="+url.QueryEscape("lodz CAFE GRÖSSE")).has(">AB-1<", tab("All", 1)).lacks(">AB-2<")
	b.get(b.get(batch).linkAfter(`id="finding-`)).has(">AB-1<", ">AB-3<", tab("All", 2), tab("Completed", 2)).lacks(">AB-2<", "Skipped <")

	narrowed := b.get(b.get(batch+"?q=cafe&status=completed").has(tab("All", 2), "</span><b>1</b>").linkAfter(`id="finding-`))
	narrowed.has(">AB-1<", tab("All", 1), `name="q" value="cafe"`, `name="status" value="completed"`, `name="finding"`).lacks(">AB-2<", ">AB-3<")
	if all := narrowed.linkAfter(`class="tabs"`); !strings.Contains(all, "q=cafe") || !strings.Contains(all, "finding=") || strings.Contains(all, "status=") {
		t.Errorf("the first tab leads to %s", all)
	}
	if cleared := narrowed.linkAfter(`id="finding-filter"`); cleared != batch+"?q=cafe&status=completed" {
		t.Errorf("clearing the finding leads to %s", cleared)
	}
}

func TestABatchLinksToWhatWaitsForAPerson(t *testing.T) {
	f, b := withWorkers(t, fleettest.Options{})
	const size = 52
	id := f.StartBatch(`steps:
  - {name: draft, tool: ticket.comment, params: {body: Hello}, when: {value: "${ticket.key}", equals: AB-52}}
  - {name: ask, agent: first, approval: required, when: {value: "${ticket.key}", equals: AB-1}}
`, size, 16)
	f.AwaitBatch(id, protocol.Counts{Total: size, Completed: size - 1, Pending: 1})
	batch, link := "/batches/"+id, `<a href="/approvals?batch=`+id+`">`
	b.get(batch).has(link+"Waiting for approval: 1 ticket", link+"Staged comments or labels wait for a decision: 1 ticket").lacks(`id="retry-r`, ">AB-52</a><div>")
	b.get(batch + "/findings").has(link + "Staged") // A large batch's page fetches this part by itself.
	b.get("/batches").has("It waits for approval.")

	writes, err := f.OpenWrites(f.Ctx, service.Process, protocol.Page{Limit: 1})
	f.Check(err)
	_, err = f.RejectWrite(f.Ctx, service.Process, writes[0].Run, protocol.WriteDecision{Digest: writes[0].Digest})
	f.Check(err)
	b.get(batch).lacks(`id="staged"`)
}

func TestThePagesNameWhoStartedWorkAndSpeakOfNoCommands(t *testing.T) {
	f, b := withWorkers(t, fleettest.Options{Slots: -1})
	b.get("/batches").lacks("<code>")
	b.get("/runs").lacks("<code>")
	request := fleettest.BatchRequest(1)
	request.Trigger = protocol.TriggerUI
	id := submitTitles(f, service.Process, fleettest.OneStep, request, "A ticket", "Skipped", "Secret")
	rig.Eventually(t, "the batch to wait", func() bool { return f.BatchView(id).Waiting != "" })
	b.get("/batches").has("waits for a worker to start, since none is running")
	shown := b.get("/batches/"+id).has("</time> from the browser</p>", "Waiting for a worker to start").lacks("--", "<code>agentfleet").Body.String()
	if notice := strings.Index(shown, "1 restricted ticket skipped"); notice < 0 || notice > strings.Index(shown, `id="figures"`) {
		t.Errorf("the notice is not above the figures:\n%s", shown)
	}

	ana := service.Principal{Identity: protocol.Identity{Role: protocol.Member, Owner: protocol.Owner{User: "ana", Team: "shop"}}}
	request.Trigger, request.TriggeredBy = protocol.TriggerCLI, "bob"
	id = submitTitles(f, ana, fleettest.OneStep, request, "A ticket")
	run := protocol.TicketRunID(id, 1)
	rig.Eventually(t, "the run to start", func() bool { return f.RunView(run).Status == protocol.Running })
	f.Check(f.ResumeBatch(f.Ctx, ana, id, protocol.ResumeRequest{MaxCost: new(20 * protocol.Dollar)}))
	for _, path := range []string{"/batches", "/runs", "/batches/" + id, "/runs/" + run} {
		b.get(path).has(" by ana for team shop from a terminal").lacks("by bob")
	}
	for _, path := range []string{"/batches/" + id, "/runs/" + run} {
		b.get(path).has("ana raised the cap from $10.00 to $20.00").lacks("bob")
	}
	request.Trigger = protocol.TriggerAPI
	b.get("/batches/" + submitTitles(f, ana, fleettest.OneStep, request, "A ticket")).has("by ana for team shop from the API, labelled “bob”")
}
