package web_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"agentfleet/internal/store"
	"agentfleet/internal/store/accounts"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/protocol"
	"agentfleet/server/service"
	"agentfleet/server/web"
)

func with(form url.Values, name string, values ...string) url.Values {
	form = maps.Clone(form)
	form[name] = values
	return form
}

func TestAPreviewStoresNothingAndAgreesWithTheBatch(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	form := with(batchForm("OPS-1,First,Open\nOPS-2,Second,Done\nOPS-3,Third,Open\n"), "status", "Open")
	preview := b.visit("POST /batches/preview", form).has("2 tickets to run", `value="Done">`, `value="Open" checked`).lacks("Second")
	for field, words := range map[string]string{"status": "nothing", "limit": "whole number", "max_cost": "not an amount", "name": "no pipeline"} {
		b.visit("POST /batches/preview", with(form, field, "nothing")).has(words, `value="Done"`).lacks(`id="start"`)
		b.visit("POST /batches", with(form, field, "nothing")).is(http.StatusBadRequest)
	}
	b.visit("POST /batches/preview", with(form, "dry_run")).has(`id="start" class="primary" disabled`, "ANTHROPIC_API_KEY")
	b.wantBatches(0)

	form.Set("once", "the same form")
	if first, again := b.startBatch(form), b.elsewhere(func(*web.Config) {}).startBatch(form); first != again {
		t.Errorf("one form started %s and %s", first, again)
	}
	estimate := b.wantBatches(1)[0].Estimate
	preview.has(fmt.Sprintf("<b>%s</b> to <b>%s</b>", estimate.Low, estimate.High))
}

func TestABatchIsPagedAndFiltered(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	var csv strings.Builder
	for i := range 120 {
		fmt.Fprintf(&csv, "OPS-%d,Work on the %s,Open\n", i+1, []string{"cart", "search"}[i%2])
	}
	id := b.startBatch(with(batchForm(csv.String()), "skip", `ticket.key == "OPS-7"`))
	batch := "/batches/" + id
	b.get(batch).has(">OPS-50<", "1–50 of 120", `href="`+batch+`?page=2"`).lacks(">OPS-51<")
	b.get(batch+"?page=3").has(">OPS-120<", "101–120 of 120").lacks(`rel="next"`)
	b.get(batch+"?q=SEARCH&page=2").has(">OPS-102<", "51–60 of 60").lacks(">OPS-103<", ">OPS-100<")
	b.get(batch + "?status=skipped").has(">OPS-7<").lacks(">OPS-8<")
	b.get(batch + "?status=cancelled").has("No ticket matches")

	tag := "If-None-Match: " + b.visit("GET "+batch+"/findings", nil, "Agentfleet-Fragment: 1").lacks("<html").Header().Get("ETag")
	b.visit("GET "+batch+"/findings", nil, "Agentfleet-Fragment: 1", tag).is(http.StatusNotModified)
	b.visit("POST "+batch+"/cancel", nil, "Referer: http://127.0.0.1:7420"+batch).sets("Location", batch)
	b.get(batch + "?status=cancelled").has("1–50 of 119")
	b.get(batch + "/report/csv").has("OPS-120")
}

func TestABatchsPageAndItsDownloadsHaveTheFacts(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	const export = "Issue key,Summary,Status,Assignee,Inward issue link (Blocks)\n" +
		"OPS-1,<i>Cart</i>,Open,dev-1,OPS-2\nOPS-2,Search,Open,dev-2,OPS-1\nOPS-3,Login,Done,dev-2,\n"
	batch := "/batches/" + b.startBatch(with(batchForm(""), "tickets", export))
	for _, path := range []string{"", "/findings", "/report/html", "/report/md"} {
		b.get(batch+path).has("not known yet", "Skipped 1 ticket because it is finished.", "OPS-1 and OPS-2 block each other", "dev-2").lacks("<i>")
	}
	b.get(batch).has(`aria-label="Waits among`).lacks("style=", "retry-overview")
	b.get(batch + "?q=search").has(">OPS-2<").lacks("block each other")
	b.get(batch + "/report/html").has(".diagrams .box rect")
	b.get("/static/app.css").has("#findings", ".diagrams .box rect")
}

func TestATicketListsItsRuns(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	first, second := b.startBatch(batchForm("OPS-1,One,Open\n")), b.startBatch(batchForm("OPS-2,Two,Open\nOPS-1,One,Open\n"))
	b.get(b.visit("GET /tickets?key=ops-1", nil).is(http.StatusSeeOther).Header().Get("Location")).
		has(`href="/runs/r`+first[1:]+`-1"`, `href="/runs/r`+second[1:]+`-2"`).lacks(`href="/runs/r` + second[1:] + `-1"`)
	b.visit("GET /tickets?key=OPS-9", nil).is(http.StatusNotFound)
}

func TestARunThatHasOutlivedItsBatchKeepsItsPage(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	form := batchForm("OPS-1,One,Done\nOPS-2,Two,Open\n")
	form.Set("changed", "on")
	first := b.startBatch(form)
	b.startBatch(form)
	check(t, b.config.Service.CancelBatch(t.Context(), service.Process, first))
	_, err := b.config.Service.DeleteBatch(t.Context(), service.Process, first)
	check(t, err)
	b.get("/runs/r" + first[1:] + "-1").has("One").lacks(`href="/batches/` + first)
}

func TestTheChatPickerLeavesOutStepAgents(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	b.get("/chat").has(`value="assistant" checked`).lacks("review-arbiter")
	b.get("/agents").has(`href="/chat?agent=review-arbiter"`)
	b.get("/chat?agent=review-arbiter").has(`value="review-arbiter" checked`)
	started := b.visit("POST /chat", url.Values{"agent": {"review-arbiter"}, "dry_run": {"on"}}).is(http.StatusSeeOther)
	b.get(started.Header().Get("Location")).has("Message review-arbiter")
}

func TestTheEditorSavesOnlyWhatIsSafe(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	const old, edited = "steps:\r\n  - {name: a, agent: assistant}\r\n", "steps:\r\n  - {name: b, agent: assistant}\r\n"
	b.write("pipelines/mine.yaml", old)
	path := filepath.Join(b.dir, "pipelines", "mine.yaml")
	wantFile := func(path, want string) {
		t.Helper()
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Fatalf("%s holds %q, want %q", path, got, want)
		}
	}
	version := regexp.MustCompile(`name="version" value="(\w+)"`).FindStringSubmatch(b.get("/pipelines/mine").Body.String())[1]
	form := url.Values{"file": {"mine.yaml"}, "version": {version}, "text": {edited}}

	const save = "POST /editor/save"
	b.visit(save, form, "Peer: 192.0.2.7:50000").is(http.StatusForbidden)
	b.visit(save, form, "X-Forwarded-For: 192.0.2.7").is(http.StatusForbidden)
	b.fleet.EditableDir = ""
	ofFleet := b.elsewhere(func(c *web.Config) { c.Service = service.New(b.fleet) })
	ofFleet.visit(save, form).is(http.StatusForbidden)
	ofFleet.get("/pipelines/mine").has("not save them").lacks(`id="save"`)
	b.visit(save, with(form, "text", "steps: []")).is(http.StatusBadRequest)
	b.visit(save, with(form, "version", "")).is(http.StatusConflict).has("a file of that name exists")
	b.visit(save, with(with(form, "file", "other"), "text", "name: mine\n"+edited)).is(http.StatusBadRequest).has("also given by")
	for _, name := range []string{"../models.yaml", "a/b.yaml", `..\tools.yaml`, ".hidden.yaml", ""} {
		b.visit(save, with(with(form, "version", ""), "file", name)).is(http.StatusBadRequest)
	}
	check(t, os.Chmod(path, 0o444))
	b.visit(save, form).is(http.StatusConflict).has("read-only")
	check(t, os.Chmod(path, 0o644))
	wantFile(path, old)

	b.visit(save, form).is(http.StatusSeeOther)
	b.visit(save, with(form, "text", old)).is(http.StatusConflict).has("has changed")
	wantFile(path, edited)

	b.get("/pipelines/sprint-scan").has("saving makes a copy", `name="version" value=""`)
	b.visit(save, url.Values{"file": {"sprint-scan"}, "text": {edited}}).is(http.StatusSeeOther)
	wantFile(filepath.Join(filepath.Dir(path), "sprint-scan.yaml"), strings.ReplaceAll(edited, "\r", ""))
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 2 {
		t.Errorf("the folder holds %v", entries)
	}
}

func BenchmarkOpeningABatchOf10000(bench *testing.B) {
	b := newBrowser(bench).signedIn(token)
	var csv strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&csv, "OPS-%d,A ticket,Open\n", i+1)
	}
	id := b.startBatch(batchForm(csv.String()))
	for bench.Loop() {
		b.elsewhere(func(*web.Config) {}).get("/batches/" + id + "?page=100").has(">OPS-5000<")
	}
}

func TestSpendShowsTheFleetsBudgetAndNotItsOwnSetting(t *testing.T) {
	records, err := store.Open(t.Context(), memory.New())
	check(t, err)
	_, err = accounts.NewBudgetSync(records.DB, protocol.BudgetSettings{protocol.DailyBudget: {Limit: new(7 * protocol.Dollar), Source: "another dispatcher"}}).Sync(t.Context())
	check(t, err)
	b := newBrowser(t).elsewhere(func(c *web.Config) {
		c.Service, c.Settings.Budgets = service.New(service.Config{Store: records}), protocol.BudgetSettings{protocol.DailyBudget: {Limit: new(90 * protocol.Dollar)}}
	})
	b.signedIn(token).get("/spend").has("of the $7.00 budget", "Set by another dispatcher", "no monthly budget").lacks("$90.00")
}
