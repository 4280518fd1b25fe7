package web_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"agentfleet/server/service"
	"agentfleet/server/web"
)

const (
	askPreview    = "POST /batches/preview"
	partialExport = `{"total": 117, "issues": [{"key": "OPS-1", "fields": {"summary": "One"}}]}`
	twoSprints    = "Issue key,Summary,Sprint,Status\nOPS-1,First,One,Open\nOPS-2,Second,Two,Open\nOPS-3,Third,Two,Done\n"
)

// field gives the value of a page's hidden field.
func (p page) field(name string) string {
	p.Helper()
	found := regexp.MustCompile(`name="` + name + `"[^>]* value="([^"]*)"`).FindStringSubmatch(p.Body.String())
	if found == nil {
		p.Fatalf("%s has no field %s:\n%s", p.line, name, p.Body)
	}
	return html.UnescapeString(found[1])
}

func TestTheImportersNoticesReachThePreviewTheBatchAndItsReports(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	form := with(batchForm(""), "tickets", partialExport)
	const partial, missing = "it holds 1 of the 117 results", "no description field"
	b.visit(askPreview, form).has(`id="partial"`, partial, missing).lacks("<details")
	batch := "/batches/" + b.startBatch(form)
	for _, path := range []string{"", "/report/md", "/report/html", "/report/json"} {
		b.get(batch+path).has(partial, missing)
	}
}

func TestAPreviewKeepsEveryTickedValue(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	form := with(with(batchForm(""), "tickets", twoSprints), "sprint", "One")
	const ticked = `name="sprint" value="One" checked`
	for _, columns := range []string{"t", "title=", "title=Nowhere"} {
		b.visit(askPreview, with(form, "map", columns)).has(ticked).lacks(`id="start"`, "not in the file")
	}
	b.visit(askPreview, with(form, "tickets")).has(ticked, "Choose a file")
	b.visit(askPreview, with(form, "map", "sprint=Status")).has(ticked, "not in the file", `value="Open">`).lacks(`id="start"`)
	b.visit(askPreview, with(form, "tickets", strings.ReplaceAll(twoSprints, "One", "ONE"))).has(ticked, "1 ticket to run").lacks(`value="ONE"`)

	var more strings.Builder
	for i := range 500 {
		fmt.Fprintf(&more, "APP-%d,More,Sprint %d,Open\n", i, i/2)
	}
	b.visit(askPreview, with(form, "tickets", twoSprints+more.String())).has(ticked, "1 ticket to run")
}

func TestStartStartsOnlyWhatThePreviewShowed(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	const start, steps = "POST /batches", "steps: [{agent: assistant}]\n"
	b.write("pipelines/mine.yaml", "skip: ticket.done\n"+steps)
	form := url.Values{"tickets": {twoSprints}, "name": {"mine"}, "dry_run": {"on"}, "sprint": {"Two"}, "once": {"one page"}}
	form.Set("seen", b.visit(askPreview, form).has("1 ticket to run, 1 skipped").field("seen"))
	for _, changed := range []url.Values{with(form, "sprint"), with(form, "max_cost", "900"), with(form, "tickets", twoSprints+"OPS-4,New,Two,Open\n")} {
		b.visit(start, changed).is(http.StatusConflict).has("Preview again")
	}
	b.write("pipelines/mine.yaml", steps)
	b.visit(start, form).is(http.StatusConflict)
	b.wantBatches(0)

	form.Set("seen", b.visit(askPreview, form).field("seen"))
	first := b.startBatch(form)
	if again := b.startBatch(form); again != first {
		t.Errorf("one form started %s and %s", first, again)
	}
	// The page keeps its key when the browser goes back to it.
	form.Set("limit", "1")
	form.Set("seen", b.visit(askPreview, form).field("seen"))
	b.startBatch(form)
	b.wantBatches(2)
}

func TestACapThatNoCallFitsIsRefused(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	b.fleet.Getenv = func(name string) string { return map[string]string{"ANTHROPIC_API_KEY": "a key"}[name] }
	b = b.elsewhere(func(c *web.Config) { c.Service = service.New(b.fleet) })
	dry := with(batchForm("OPS-1,First,Open\n"), "max_cost", "0.001")
	b.visit(askPreview, dry).lacks("disabled")
	b.visit(askPreview, with(dry, "dry_run")).has(`id="start" class="primary" disabled`, "Raise the cap to at least $0.")
	b.visit("POST /batches", with(dry, "dry_run")).is(http.StatusBadRequest).has("Raise the cap")
	b.wantBatches(0)
}

func TestThePreviewNamesItsOwnFields(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	form := with(batchForm(""), "tickets", twoSprints)
	b.get("/batches/new").lacks("agentfleet batch")
	for want, changed := range map[string]url.Values{
		"description=COLUMN in Columns (under More options)": form,
		"Include restricted text (under More options)":       with(form, "tickets", "Issue key,Summary,Security Level\nOPS-1,One,\nOPS-2,Two,Staff\n"),
		"Skip if: ":                     with(form, "skip", "ticket."),
		"Labels cannot be used":         with(form, "label", "urgent"),
		`Sprint "One" leaves 1, and St`: with(with(form, "sprint", "One"), "status", "Done"),
		"no model is chosen":            with(form, "dry_run"),
		"concurrency must be from 1":    with(form, "concurrency", "1000000"),
	} {
		if text := html.UnescapeString(b.visit(askPreview, changed, "Agentfleet-Fragment: 1").Body.String()); !strings.Contains(text, want) || strings.Contains(text, "--") {
			t.Errorf("want %q and no flag in:\n%s", want, text)
		}
	}
}

func TestEconomyIsOffUntilItIsTicked(t *testing.T) {
	b := newBrowser(t).signedIn(token)
	b.get("/batches/new").has(`name="economy">`)
	form := batchForm("OPS-1,First,Open\n")
	form.Set("seen", b.visit(askPreview, form).lacks("in economy").field("seen"))
	form.Set("economy", "on")
	b.visit("POST /batches", form).is(http.StatusConflict)
	form.Set("seen", b.visit(askPreview, form).has("in economy").field("seen"))
	batch := "/batches/" + b.startBatch(form)
	b.get("/batches").has(">economy</span>")
	b.get(batch).has(">economy</span>", "A real run in economy")
	b.get(batch + "/report/md").has("A real run in economy")
}
