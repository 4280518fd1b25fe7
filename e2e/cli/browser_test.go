package cli_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

var signInLink = regexp.MustCompile(`(http://\S+)/sign-in/\w+`)

// browse starts serve, and opens the link that it prints.
func (w workspace) browse() (b *browser, site string) {
	w.Helper()
	server := w.serve("serve")
	server.AwaitOutput("/sign-in/")
	link := signInLink.FindStringSubmatch(server.Stdout())
	if strings.Contains(server.Output(), strings.TrimSpace(w.read(".agentfleet/token"))) {
		w.Errorf("serve printed its token:\n%s", server.Output())
	}
	b = startBrowser(w.T)
	b.Open(link[0])
	b.AwaitText("main", "No batches yet")
	return b, link[1]
}

// markup is text that would show as elements if a page treated it as HTML or Markdown.
const markup = `</textarea></pre><img class=injected src=/seen.png><script class=injected>document.title=1</script> ![x](/seen.png)`

func wantEscaped(t *testing.T, b *browser, selector string) {
	t.Helper()
	b.AwaitText(selector, markup)
	wantEqual(t, "elements made of text", b.Eval(`document.querySelectorAll('.injected, main img').length`), "0")
}

func TestABrowserGoesFromAnUploadToAPostedWrite(t *testing.T) {
	t.Parallel()
	jira := trackertest.New(t, trackertest.Cloud, 4)
	w := newWorkspace(t, 0).with(jira.Env()...)
	w.write("agents/judge.yaml", "system_prompt: Judge.\nentrypoint: false\n")
	w.write("pipelines/review.yaml", `steps:
  - {name: warm, agent: helper, input: Use up the cap}
  - {name: read, agent: helper}
  - {name: never, agent: helper, when: {value: "${ticket.key}", equals: none}}
  - {name: judge, agent: judge, approval: required, when: {value: "${ticket.key}", equals: OPS-2}}
`)
	w.write("export.csv", "Issue key,Summary,Sprint\nOPS-1,"+markup+",One\nOPS-2,A ticket,One\nOPS-3,Third,One\nOPS-4,Later,Two\n")
	hold, fixed := make(chan struct{}), atomic.Bool{}
	w.model.SetScript(func(r modeltest.Request) modeltest.Answer {
		switch {
		case strings.Contains(r.Input(), "OPS-2") && !fixed.Load():
			return modeltest.Answer{Fault: modeltest.BadRequest}
		case strings.Contains(r.Input(), "OPS-3"):
			return modeltest.Answer{Hold: hold}
		case r.Input() == "Use up the cap":
			return modeltest.Answer{Usage: protocol.Usage{Output: r.MaxOutputTokens}}
		}
		return modeltest.Answer{Text: "Looks fine. " + markup}
	})
	b, site := w.browse()

	b.Open(site + "/batches/new?pipeline=review")
	b.Upload("#file", filepath.Join(w.dir, "export.csv"))
	b.AwaitText("#offer", "4 tickets to run")
	wantEscaped(t, b, "#sample")
	b.Click(`[name=sprint][value=One]`)
	b.Click(`[name=comment]`)
	b.Fill(`[name=max_cost]`, "0.01")
	b.AwaitText("#offer", "3 tickets to run")
	b.AwaitText("#estimate", "It may pause at the cap")
	b.PressEnter(0)
	wantEqual(t, "batches after previews", len(parse[[]protocol.BatchView](w.run(0, "batch list --json"))), 0)
	b.Click("#start")

	b.AwaitText("#halt", "Top up and resume")
	b.Fill("#halt input", "2")
	b.Click("#halt button")
	b.AwaitText("#notice", "Resumed")
	b.Fill("#search", "half typed")
	b.AwaitText("#progress", "2 of 3 tickets")
	close(hold)
	b.AwaitText("#progress", "3 of 3 tickets")
	wantEqual(t, "the field in use", b.Eval("document.activeElement.value"), "half typed")
	wantEscaped(t, b, "#tickets")

	b.Click(`#kinds a`)
	b.Await(`document.querySelectorAll('#tickets tbody tr').length == 1`)
	b.Click("#tickets a")
	b.AwaitText("#step-read.failed", "failed")
	fixed.Store(true)
	b.Click("#retry button")
	b.AwaitText("#step-never.skipped", "skipped")
	b.AwaitText("#step-judge.paused", "waits for approval")
	b.AwaitText("#notice", "The run of OPS-2 waits for an approval")
	b.Click("[value=approve]")
	b.AwaitText("#notice", "Approved")
	b.AwaitText("#step-judge.completed", "completed")
	b.Click("#step-read")
	b.AwaitText("#detail-read", "A call failed in attempt 1")
	wantEscaped(t, b, "#detail-read")

	b.Open(site + "/approvals")
	wantEscaped(t, b, "main")
	wantEqual(t, "writes before approval", len(jira.Writes()), 0)
	id := parse[[]protocol.BatchView](w.run(0, "batch list --json"))[0].ID
	b.Click(fmt.Sprintf("#write-r%s-2 .primary", id[1:]))
	b.AwaitText("#notice", "Posted 1 write")
	b.ClickAndAnswer(fmt.Sprintf("#write-r%s-3 .danger", id[1:]), true)
	b.AwaitText("#notice", "Rejected 1 write")
	wantEqual(t, "comments on OPS-2", len(jira.Issue(2).Comments), 1)
	wantEqual(t, "writes", len(jira.Writes()), 1)
	batch := w.run(0, "batch show --json", id).batch()
	wantEqual(t, "counts", batch.Counts, protocol.Counts{Total: 3, Completed: 3})
	wantEqual(t, "trigger", batch.Trigger, protocol.TriggerUI)

	b.Open(site + "/spend")
	b.AwaitText(".chart rect", w.model.Bill().String())
	b.Open(site + "/workers")
	b.AwaitText("tbody", "0 of 64")
}

func TestABrowserEditsAPipelineAndRunsItInAChat(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 0)
	const file, first = "pipelines/mine.yaml", "steps:\n  - name: ask\n    agent: helper\n"
	w.write(file, first)
	w.model.SetScript(func(modeltest.Request) modeltest.Answer { return modeltest.Answer{Text: markup} })
	b, site := w.browse()

	b.Open(site + "/pipelines/mine")
	b.Fill("#source", strings.Replace(first, "helper", "helpr", 1))
	b.AwaitText("#verdict", `Line 3: there is no agent "helpr"; did you mean "helper"?`)
	b.Fill("#source", first+"budget: {max_seconds: 60}\n")
	b.AwaitText("#verdict", "Valid")
	b.AwaitText("#agent", "review-arbiter (step)")
	b.Eval(`document.querySelector('#agent').value = 'review-arbiter'`)
	b.Click("#add-step")
	b.AwaitText("#step-review-arbiter", "agent · review-arbiter")

	w.write(file, "# Another edit\n"+first)
	b.Click("#save")
	b.AwaitText("[data-refusal]", "has changed since this page was opened")
	wantEqual(t, "the other edit", w.read(file), "# Another edit\n"+first)
	w.write(file, first)
	b.Click("#save")
	b.AwaitText("#saved", "Saved")
	wantEqual(t, "the file", w.read(file), first+"  - name: review-arbiter\n    agent: review-arbiter\nbudget: {max_seconds: 60}\n")

	w.write(file, first)
	b.Open(site + "/chat")
	b.Click("#picker [value=helper]")
	b.Click("main .primary")
	b.Fill("#message", "Hello")
	b.Click("#send")
	wantEscaped(t, b, ".answer")
	b.Fill("#message", "/pipelines")
	b.Click("#send")
	b.AwaitText("#composer", "/run mine")
	b.Fill("#message", "/run mine the input")
	b.Click("#send")
	wantEscaped(t, b, "article:nth-of-type(2) .answer")
	w.wantCalls(2)
}
