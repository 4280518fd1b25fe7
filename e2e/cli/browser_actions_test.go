package cli_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"agentfleet/e2e/rig"
	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

// doubleClick leaves the gap that a hand does, in which the page has time to answer the first click.
func (b *browser) doubleClick(selector string) {
	b.tb.Helper()
	x, y := b.Aim(selector)
	b.ClickAt(x, y)
	time.Sleep(300 * time.Millisecond)
	b.ClickAt(x, y)
}

// stopClock keeps a slow machine from making a click later than the test means it to be.
func (b *browser) stopClock() { b.Eval("(now => Date.now = () => now)(Date.now())") }

// advanceClock moves a stopped clock on.
func (b *browser) advanceClock(by time.Duration) {
	b.Eval(fmt.Sprintf("(now => Date.now = () => now + %d)(Date.now())", by.Milliseconds()))
}

// losePatience makes the page take every answer for a late one.
func (b *browser) losePatience() {
	b.Eval("(real => window.setTimeout = (work, ms) => real(work, ms == patience ? 0 : ms))(setTimeout)")
}

// interceptPost runs JavaScript between the server's answer to the next POST and the page's seeing it.
func (b *browser) interceptPost(statement string) {
	b.Eval(`(real => window.fetch = async (address, options) => {
		if (options?.method != 'POST') return real(address, options);
		window.fetch = real;
		const reply = await real(address, options);
		` + statement + `;
		return reply;
	})(fetch)`)
}

func (b *browser) valueOf(selector string) string { return b.Eval(element(selector) + ".value") }

func TestABrowsersActionsHappenOnceAndKeepThePlace(t *testing.T) {
	t.Parallel()
	jira := trackertest.New(t, trackertest.Cloud, 6)
	w := newWorkspace(t, 0).with(jira.Env()...)
	w.write("pipelines/asks.yaml", "steps: [{name: judge, agent: helper, approval: required}]\n")
	w.write("pipelines/twice.yaml", "steps: [{name: a, agent: helper, approval: required}, {name: b, agent: helper, approval: required}]\n")
	w.write("export.csv", "Issue key,Summary\nOPS-1,A ticket\nOPS-2,A ticket\nOPS-3,A ticket\nOPS-4,A ticket\nOPS-5,A ticket\nOPS-6,A ticket\n")
	calls := func(text string) (count int) {
		for _, request := range w.model.Requests() {
			if request.Messages[len(request.Messages)-1].Text == text {
				count++
			}
		}
		return count
	}
	never := make(chan struct{})
	w.model.SetScript(func(r modeltest.Request) modeltest.Answer {
		if r.Messages[len(r.Messages)-1].Text == "Take long" {
			return modeltest.Answer{Hold: never}
		} else if r.Input() == "Fail" {
			return modeltest.Answer{Fault: modeltest.BadRequest}
		}
		return modeltest.Answer{Text: "Looks fine."}
	})
	b, site := w.browse()
	// At a phone's width an item's buttons take more room than its outcome does.
	b.resizeTo(375, 700)
	b.Await("innerWidth == 375")
	step := func(name string, test func(t *testing.T, w workspace)) {
		outer := b.tb
		t.Run(name, func(t *testing.T) {
			inner := w
			inner.T, b.tb = t, t
			test(t, inner)
		})
		b.tb = outer
	}

	step("an answered question keeps its place", func(t *testing.T, w workspace) {
		id := w.run(3, "batch run asks --tickets export.csv --comment --json").batch().ID
		b.Open(site + "/approvals?batch=" + id)
		b.wantNoSidewaysScroll()
		const layout = "[scrollY, ...[...document.querySelectorAll('.asks')].map(card => card.offsetTop)]"
		b.Aim(".asks:nth-of-type(3) [value=approve]")
		before := b.Eval(layout)
		b.doubleClick(".asks:nth-of-type(3) [value=approve]")
		b.AwaitText(".asks:nth-of-type(3) .outcome", "Approved")
		wantEqual(t, "the scroll and the cards' places", b.Eval(layout), before)

		b.Eval(element(".asks:nth-of-type(4) [value=approve]") + ".focus()")
		b.PressEnter(3)
		b.AwaitText(".asks:nth-of-type(4) .outcome", "Approved")
		b.PressEnter(3)
		wantEqual(t, "the focus is in the card", b.Eval("document.activeElement.matches('.asks:nth-of-type(4) .outcome')"), "true")
		wantEqual(t, "open questions", len(parse[[]protocol.Approval](w.run(0, "run approvals --json"))), 4)
	})

	step("a decided write keeps its place", func(t *testing.T, w workspace) {
		id := w.run(0, "batch run helper --tickets export.csv --comment --json").batch().ID
		b.Open(site + "/approvals?batch=" + id)
		b.wantNoSidewaysScroll()
		const layout = "[...document.querySelectorAll('.write')].map(card => card.offsetTop)"
		before := b.Eval(layout)
		b.doubleClick(".write .primary")
		b.AwaitText(".write .outcome", "Posted")
		wantText(t, b.ClickAndAnswer(".write:nth-of-type(3) .danger", false), "OPS-3", "cannot be posted afterwards")
		b.ClickAndAnswer(".write:nth-of-type(5) .danger", true)
		b.AwaitText("#notice", "Rejected 1 write.")
		wantEqual(t, "the cards' places", b.Eval(layout), before)
		wantEqual(t, "writes", len(jira.Writes()), 1)
		wantEqual(t, "writes left for Post all", b.Eval("new FormData(byId('post-all')).getAll('write').length"), "4")
	})

	step("a click does not land on what has just taken a control's place", func(t *testing.T, w workspace) {
		id := startedID(w.start("agent run helper", "Take long"))
		b.Open(site + "/runs/" + id)
		x, y := b.Aim("#cancel button")
		b.stopClock()
		w.run(0, "run cancel", id)
		b.AwaitText("#retry", "Retry")
		b.ClickAt(x, y)
		b.AwaitText("#notice", "The page changed just as you clicked")
		wantEqual(t, "status", parse[protocol.RunView](w.run(0, "run show --json", id)).Status, protocol.Cancelled)
	})

	step("an impatient second click does not answer the next question", func(t *testing.T, _ workspace) {
		b.Open(site + "/chat?agent=helper")
		b.Click("main .primary")
		b.Fill("#message", "/run twice now")
		b.PressEnter(0)
		b.AwaitText(".asks h2", "Run the step a")
		b.Fill("#message", "Meanwhile")
		b.PressEnter(0)
		b.AwaitText("#notice", "the last turn is still open")

		// Pinning the buttons puts each question's in the place of the last one's, whatever the height of the fonts.
		b.Eval(`document.styleSheets[0].insertRule('[value=approve] { position: fixed; z-index: 9; top: 300px; left: 100px }')`)
		x, y := b.Aim("[value=approve]")
		b.stopClock()
		b.ClickAt(x, y)
		b.AwaitText(".asks:has([value=approve]) h2", "Run the step b")
		b.advanceClock(2 * time.Second)
		b.ClickAt(x, y)
		b.AwaitText("#notice", "so nothing was done")
		wantText(t, b.Eval(element(".asks:has([value=approve]) h2")+".textContent"), "Run the step b")
		b.advanceClock(time.Second)
		b.ClickAt(x, y)
		b.AwaitText(".answer", "Looks fine.")
	})

	step("a click after scrolling is a new click", func(_ *testing.T, w workspace) {
		id := w.run(3, "batch run asks --tickets export.csv --json").batch().ID
		b.Open(site + "/approvals?batch=" + id)
		x, y := b.Aim(".asks:nth-of-type(3) [value=approve]")
		b.stopClock()
		b.ClickAt(x, y)
		b.AwaitText(".asks:nth-of-type(3) .outcome", "Approved")
		b.Eval("dispatchEvent(new WheelEvent('wheel'))")
		b.Eval(element(".asks:nth-of-type(4) [value=approve]") + ".scrollIntoView({block: 'center'})")
		b.ClickAt(x, y)
		b.AwaitText(".asks:nth-of-type(4) .outcome", "Approved")
	})

	step("a table holds still under a moving pointer", func(t *testing.T, w workspace) {
		b.Open(site + "/runs")
		x, y := b.Aim("tbody a")
		b.stopClock()
		b.Call("Input.dispatchMouseEvent", params{"type": "mouseMoved", "x": x, "y": y}, nil)
		b.Await("aimingUntil > 0")
		// Each reading of the interval is a round of polling, and the first may have begun before the pointer moved.
		b.Eval(`Object.defineProperty(byId('content'), 'dataset', {value: {live: '/runs', get every() { window.rounds = (window.rounds ?? 0) + 1; return 1 }}})`)
		b.Await("window.rounds > 0")
		id := parse[protocol.RunView](w.run(0, "agent run helper New --json")).ID
		b.Eval("window.rounds = 0")
		b.Await("rounds > 2")
		wantEqual(t, "the new run is drawn", b.Eval(fmt.Sprintf("byId('content').innerHTML.includes(%q)", id)), "false")
		b.advanceClock(2 * time.Second)
		b.Await(fmt.Sprintf("byId('content').innerHTML.includes(%q)", id))
		b.Call("Input.dispatchMouseEvent", params{"type": "mouseMoved", "x": 0, "y": 0}, nil)
	})

	step("a server that hangs does not look well", func(_ *testing.T, _ workspace) {
		b.Open(site + "/approvals")
		b.losePatience()
		b.interceptPost("await new Promise(resolve => window.release = resolve)")
		b.Click("[value=approve]")
		b.AwaitText("#notice", "the answer has not come yet")
		b.Await("window.release")
		b.Eval("release()")
		b.AwaitText("#notice", "Approved")

		b.Open(site + "/runs")
		b.losePatience()
		b.Eval("window.fetch = () => new Promise(() => {})")
		b.Await("!byId('offline').hidden")
	})

	step("a retry that fails at once is not made twice", func(t *testing.T, w workspace) {
		id := parse[protocol.RunView](w.run(1, "agent run helper Fail --json")).ID
		b.Open(site + "/runs/" + id)
		b.Eval("(real => window.fetch = (address, options) => (window.sent += options.method == 'POST', real(address, options)))(fetch, window.sent = 0)")
		x, y := b.Aim("#retry button")
		b.stopClock()
		b.ClickAt(x, y)
		b.AwaitText("#notice", "The run has failed")
		b.Await("byId('retry')")
		b.ClickAt(x, y)
		b.Eval(element("#retry button") + ".focus()")
		b.PressEnter(0)
		wantEqual(t, "requests", b.Eval("sent"), "1")
	})

	step("an update keeps the reader's place", func(t *testing.T, _ workspace) {
		b.Open(site + "/approvals?batch=nothing")
		entries := strings.Repeat("<details open><summary>Entry</summary><pre>"+strings.Repeat(`line\n`, 40)+"</pre></details>", 4)
		page := func(top, read string) string {
			return fmt.Sprintf("keepingPlace(() => show(byId('content'), '<section>%s%s<details><summary>Read</summary><pre>%s</pre></details>%[2]s</section>'))",
				top, entries, read+strings.Repeat(`\nline`, 40))
		}
		b.Eval(page("<p>It waits.</p>", "Chosen words"))
		b.Eval(`(document.documentElement.style.overflowAnchor = 'none', window.fold = document.querySelectorAll('details')[4], fold.open = true,
			fold.scrollIntoView({block: 'center'}), fold.lastChild.scrollTop = 30, fold.firstChild.focus(),
			getSelection().setBaseAndExtent(fold.lastChild.firstChild, 0, fold.lastChild.firstChild, 6))`)
		const place = `[fold.isConnected, fold.open, Math.round(fold.getBoundingClientRect().top / 4), fold.lastChild.scrollTop,
			document.activeElement.textContent, getSelection()]`
		before := b.Eval(place)
		wantText(t, before, "true,true,", ",30,Read,Chosen")
		b.Eval(page("", "Chosen words"))
		b.Eval(page("<h2>New</h2><details><summary>Earlier</summary></details>", "Chosen words, and more"))
		wantEqual(t, "the place", b.Eval(place), before)
		b.AwaitText("main", "and more")
	})

	step("a chat pays once and keeps its draft", func(t *testing.T, w workspace) {
		b.Open(site + "/chat?agent=helper")
		b.Fill("[name=max_cost]", "ten")
		b.PressEnter(0)
		b.AwaitText("[data-refusal]", "not an amount")
		wantEqual(t, "the cap as typed", b.valueOf("[name=max_cost]"), "ten")
		b.Fill("[name=max_cost]", "0")
		b.PressEnter(3)
		b.Fill("#message", "Say hello")
		b.interceptPost("throw new Error('The connection broke.')")
		b.PressEnter(0)
		b.AwaitText("#composer", "No answer came")
		b.AwaitText("#halt", "Top up")
		b.wantNoSidewaysScroll()

		b.Fill("#halt input", "0.0000001")
		b.PressEnter(0)
		b.AwaitText("#notice", "The turn is paused")
		b.Fill("#halt input", "2")
		b.PressEnter(0)
		b.AwaitText(".answer", "Looks fine.")
		b.AwaitText("#notice", "The turn has completed")
		b.Fill("#message", "Say hello ")
		b.Click("#send")
		b.AwaitText("#notice", "had arrived already")
		wantEqual(t, "calls", calls("Say hello"), 1)
		wantEqual(t, "the draft after it is sent", b.valueOf("#message"), "")

		b.Fill("#message", "Take long")
		b.interceptPost("await new Promise(resolve => window.release = resolve)")
		b.PressEnter(0)
		b.Await("window.release")
		b.TypeOn("The next thought")
		b.Eval("release()")
		b.Await("byId('message').value == 'The next thought'")
		b.Click("#stop")
		b.AwaitText("#notice", "Stopped.")
		wantEqual(t, "the field in focus", b.Eval("document.activeElement.value"), "The next thought")
		wantEqual(t, "chats", len(parse[[]protocol.ChatView](w.run(0, "chat --list --json"))), 2)
	})

	step("signing in again keeps the token and the draft", func(t *testing.T, w workspace) {
		token := strings.TrimSpace(w.read(".agentfleet/token"))
		b.Fill("#message", "After the break")
		b.Eval("fetch('/sign-out', {method: 'POST', redirect: 'manual'})")
		b.Await("byId('signing-in')")
		wantEqual(t, "the field in focus", b.Eval("document.activeElement.id"), "message")
		b.Fill("#signing-in [name=token]", token[:5])
		b.Eval("ask(location.href).then(reply => window.answered = reply.status)")
		b.PressEnter(0)
		b.AwaitText("#signing-in", "That token is not one")
		b.TypeOn(token[5:])
		b.PressEnter(0)
		b.Await("window.answered == 200 && !byId('signing-in')")
		wantEqual(t, "the field in focus", b.Eval("document.activeElement.value"), "After the break")
		b.PressEnter(0)
		rig.Eventually(t, "the draft to be sent", func() bool { return calls("After the break") == 1 })

		b.Await("byId('message').value == ''")
		b.Eval("fetch('/sign-out', {method: 'POST', redirect: 'manual'})")
		b.Await("document.querySelector('main [name=token]') && !byId('conversation')")
	})
}
