package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

// awaitOnScreen waits until an element's middle is in the viewport, with nothing that covers or clips it.
func (b *browser) awaitOnScreen(selector string) {
	b.tb.Helper()
	b.Await(`(e => {
		const box = e.getBoundingClientRect();
		return e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
	})(` + element(selector) + `)`)
}

// tabAndEnter presses Tab until an element has the focus, and then Enter.
func (b *browser) tabAndEnter(selector string) {
	b.tb.Helper()
	const mostPresses = 60
	for presses := 0; b.Eval("document.activeElement == "+element(selector)) != "true"; presses++ {
		if presses == mostPresses {
			b.tb.Fatalf("Tab does not reach %s", selector)
		}
		b.PressKey("Tab", 0)
	}
	b.PressKey("Enter", 0)
}

func TestABrowserFollowsALongRunOnADesktopAndOnAPhone(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 1)
	wide, pipeline := strings.Repeat("W", 60), "steps:\n"
	w.write("agents/顧客対応の品質を確認する担当者の代理人.yaml", "system_prompt: Check.\n")
	for i := 1; i <= 14; i++ {
		pipeline += fmt.Sprintf("  - {name: s%d, agent: helper, input: step %[1]d.}\n", i)
	}
	pipeline = strings.Replace(pipeline, "step 13.", "step 13., output_schema: {type: object}", 1)
	w.write("pipelines/long.yaml", pipeline+"  - {name: "+wide+", agent: 顧客対応の品質を確認する担当者の代理人}\n")
	second, last := make(chan struct{}), make(chan struct{})
	w.model.SetScript(func(r modeltest.Request) modeltest.Answer {
		switch r.Input() {
		case "step 2.":
			return modeltest.Answer{Hold: second, Text: "The second answer."}
		case "step 13.":
			return modeltest.Answer{Hold: last, Text: "no JSON"}
		}
		return modeltest.Answer{}
	})
	b, site := w.browse()
	batch := parse[protocol.BatchView](w.run(0, "batch run long --tickets tickets.jsonl --detach --json")).ID
	run := site + "/runs/" + protocol.TicketRunID(batch, 1)

	w.awaitCalls(2)
	b.resizeTo(1280, 700)
	b.Open(run)
	b.tabAndEnter("#detail-s2 summary")
	close(second)
	b.AwaitText("#step-s13.running", "running")
	b.AwaitText("#detail-s2", "The second answer.")
	wantEqual(t, "the fold that was opened, and has the focus", b.Eval("document.activeElement.parentNode.open"), "true")
	b.Open(b.Eval("location.href"))
	b.tabAndEnter("#detail-s2 #elsewhere")
	b.awaitOnScreen("#detail-s13 h2")
	b.awaitOnScreen("#step-s13")
	wantEqual(t, "the focus", b.Eval("document.activeElement.id"), "step-s13")
	const panelTop = "Math.round(document.querySelector('#detail-s13').getBoundingClientRect().top)"
	b.Eval("scrollTo(0, 0)")
	before := b.Eval(panelTop)
	close(last)
	b.AwaitText("#run-error", "step s13")
	b.Await(fmt.Sprintf("Math.abs(%s - %s) <= 1", panelTop, before))

	for _, screen := range [][2]int{{1280, 800}, {375, 667}} {
		b.resizeTo(screen[0], screen[1])
		b.Open(run)
		b.Eval("document.querySelector('#flow').scrollIntoView()")
		b.awaitOnScreen("#step-s13")
		b.awaitOnScreen("#detail-s13 h2")
		b.tabAndEnter("#step-" + wide)
		b.awaitOnScreen("#detail-" + wide + " h2")
		b.awaitOnScreen("#step-" + wide)
		wantEqual(t, "texts that leave their boxes", b.Eval(`[...document.querySelectorAll('.node :is(.name, .small)')].filter(text =>
			text.getBoundingClientRect().right > text.closest('.node').querySelector('rect').getBoundingClientRect().right).length`), "0")
	}
	for _, address := range []string{run, site + "/runs", site + "/batches", site + "/batches/" + batch} {
		b.Open(address)
		b.Eval("document.querySelector('#reports').open = true")
		wantEqual(t, "what scrolls sideways at "+address,
			b.Eval(`[...document.querySelectorAll('html, .card')].filter(e => e.scrollWidth > e.clientWidth).map(e => e.id || e.tagName)`), "")
	}
	wantText(t, b.Eval("document.querySelector('#tickets').innerText"), "step s13: ")
}
