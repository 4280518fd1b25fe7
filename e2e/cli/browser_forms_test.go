package cli_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"agentfleet/protocol"
)

// control is the DevTools modifier for the Ctrl key.
const control = 2

// AnswerNext has a JavaScript function stand in for fetch, for the next request to a path. It gets a function that
// sends the real request.
func (b *browser) AnswerNext(path, function string) {
	b.tb.Helper()
	b.Eval(fmt.Sprintf(`(real => window.fetch = (...request) => request[0] == %q ?
		(window.fetch = real, (%s)(() => real(...request))) : real(...request))(window.fetch.bind(window))`, path, function))
}

// formPages is a browser at a phone's width, and the server that it is signed in to.
type formPages struct {
	workspace
	*browser
	site string
}

func (p formPages) want(expression, want string) {
	p.Helper()
	wantEqual(p.T, expression, p.Eval(expression), want)
}

func TestABrowserKeepsWhatIsChosenAndTyped(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 0)
	b, site := w.browse()
	b.resizeTo(375, 700)
	for name, test := range map[string]func(formPages){"new batch": useNewBatch, "editor": useEditor} {
		t.Run(name, func(t *testing.T) {
			w.T, b.tb = t, t
			test(formPages{w, b, site})
		})
	}
}

func useNewBatch(p formPages) {
	const ticks = `[...document.querySelectorAll('#preview :checked')].map(box => box.value)`
	p.write("export.csv", "Issue key,Summary,Sprint,Team\nOPS-1,First,One,Red\nOPS-2,Second,Two,Red\nOPS-3,Third,Two,Blue\n")
	p.Open(p.site + "/batches/new")
	p.Eval(`document.querySelector('details').open = document.querySelector('[name=dry_run]').checked = true`)
	p.Upload("#file", filepath.Join(p.dir, "export.csv"))
	p.Click(`[name=sprint][value=One]`)
	p.Fill(`[name=map]`, "sprint=")
	p.AwaitText("#obstacle", "names no column")
	p.want(ticks, "One")
	p.TypeOn("Team")
	p.AwaitText("#facets", "not in the file")
	p.want(ticks, "One")
	p.wantNoSidewaysScroll()

	p.AnswerNext("/batches/preview", `async () => { throw new TypeError('Failed to fetch') }`)
	p.Fill(`[name=map]`, " ")
	p.Click("[data-recheck]")
	p.AwaitText("#offer", "1 ticket to run")
	p.AnswerNext("/batches/preview", `async () => new Response('', {status: 502})`)
	p.Fill(`[name=limit]`, "5")
	p.AwaitText("[data-refusal]", "the batch cannot start yet")
	p.want("byId('start').disabled", "true")
	p.Eval(`document.querySelector('[data-recheck]').focus()`)
	p.PressKey("Enter", 0)
	p.Await("!byId('start').disabled")
	p.PressKey("Tab", 0)
	p.want("document.activeElement.id", "start")
	p.PressKey("Enter", 0)
	p.PressKey("Enter", 0)
	p.Await("location.pathname.startsWith('/batches/b-')")

	p.Eval("history.back()")
	p.AwaitText("#offer", "1 ticket to run")
	p.want(ticks, "One")
	p.Click(`[name=sprint][value=Two]`)
	p.Click("#start")
	p.Await("location.pathname.startsWith('/batches/b-')")
	var sizes []int
	for _, batch := range parse[[]protocol.BatchView](p.run(0, "batch list --json")) {
		sizes = append(sizes, batch.Counts.Total)
	}
	wantEqual(p.T, "the batches' sizes", fmt.Sprint(sizes), "[3 1]")
}

func useEditor(p formPages) {
	const file, first = "pipelines/größe.yaml", "steps: [{name: a, agent: helper}] # 😀\n"
	const text, says = "byId('source').value", "byId('saved').textContent + '|' + byId('verdict').textContent"
	p.Open(p.site + "/editor")
	p.Fill("[name=file]", "größe")
	p.Fill("#source", first)
	p.wantNoSidewaysScroll()

	// The answer to the first save arrives after more is typed, and after a second save is asked for.
	p.AnswerNext("/editor/save", `send => send().then(reply => new Promise(resolve => window.answer = () => resolve(reply)))`)
	p.PressKey("s", control)
	p.Await("window.answer")
	p.TypeOn("# More")
	p.PressKey("s", control)
	p.Eval("byId('source').setSelectionRange(2, 5), answer()")
	p.Await(says + ` == 'Saved. It applies to the next run.|Valid'`)
	wantEqual(p.T, "the file", p.read(file), first+"# More")
	p.want("(e => [e.id, e.selectionStart, e.selectionEnd])(document.activeElement)", "source,2,5")
	p.want("[location.pathname, document.querySelector('h1').textContent, document.title]", "/pipelines/gr%C3%B6%C3%9Fe,größe,größe · agentfleet")
	p.wantNoSidewaysScroll()
	p.PressKey("z", control, "undo")
	p.want(text+".includes('More')", "false")
	p.want("byId('saved').textContent", "")
	p.PressKey("y", control, "redo")

	p.Eval(`byId('agent').value = 'helper', byId('add-step').focus()`)
	p.PressKey("Enter", 0)
	p.Await(text + `.startsWith('steps: [{name: a, agent: helper}, {name: helper, agent: helper}] # ')`)
	p.AwaitText("#verdict", "Valid")
	p.AnswerNext("/editor/check", `send => new Promise(resolve => window.release = () => resolve(send()))`)
	p.PressKey("z", control, "undo")
	p.want(text, first+"# More")
	p.want(says, "|Not checked yet")

	// A check that ends after a refused save does not hide the refusal.
	p.write(file, "# Another edit\n"+first)
	p.PressKey("s", control)
	p.AwaitText("[data-refusal]", "has changed since")
	p.Await("window.release")
	p.Eval("release()")
	p.Await("!byId('check').ariaBusy")
	p.want(says, "|Not saved")
	p.AwaitText("[data-refusal]", "has changed since")
	p.PressKey("Tab", 0)
	p.want("document.activeElement.id == 'source'", "false")

	// A save whose answer was lost does not stand in the way of the next.
	p.write(file, first+"# More")
	p.Fill("#source", first+"# Lost")
	p.AnswerNext("/editor/save", `send => send().then(() => { throw new TypeError('Failed to fetch') })`)
	p.PressKey("s", control)
	p.AwaitText("#verdict", "Perhaps not saved")
	p.Fill("#source", first)
	p.PressKey("s", control)
	p.AwaitText("#saved", "Saved")
	wantEqual(p.T, "the file", p.read(file), first)

	p.Open(p.site + "/pipelines")
	p.wantNoSidewaysScroll()
}
