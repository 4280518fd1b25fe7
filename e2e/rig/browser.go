package rig

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// Browser is a tab of headless Chromium, driven over its DevTools pipe. The few commands that tests need
// do not justify compiling a client for the whole protocol. The test fails if a page throws or breaks its CSP.
type Browser struct {
	tb       TB
	commands *os.File
	replies  *os.File
	reader   *bufio.Reader
	session  string
	sent     int
}

// Params are the parameters of a DevTools command.
type Params map[string]any

type devToolsMessage struct {
	ID     int             `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  *struct {
		Message string `json:"message"`
	} `json:"error"`
}

// StartBrowser starts Chromium, which stops when the test ends.
func StartBrowser(tb TB) *Browser {
	tb.Helper()
	home := Dir(tb)
	cmd := exec.Command(chromium(tb), "--headless", "--remote-debugging-pipe", "--user-data-dir="+home, "--window-size=1280,900",
		"--disable-gpu", "--disable-quic", "--disable-dev-shm-usage", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--disable-crash-reporter", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "about:blank")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // Chromium does not start as root with its sandbox.
	}
	theirCommands, commands, err := os.Pipe()
	Must(tb, err)
	replies, theirReplies, err := os.Pipe()
	Must(tb, err)
	cmd.ExtraFiles, cmd.Env = []*os.File{theirCommands, theirReplies}, append(os.Environ(), "XDG_CONFIG_HOME="+home, "XDG_CACHE_HOME="+home)
	process := Start(tb, cmd)
	theirCommands.Close()
	theirReplies.Close()
	tb.Cleanup(func() {
		// Chromium and its child processes exit when the pipe closes.
		commands.Close()
		process.Wait()
		replies.Close()
	})
	b := &Browser{tb: tb, commands: commands, replies: replies, reader: bufio.NewReader(replies)}
	var tab struct{ TargetID, SessionID string }
	b.Call("Target.createTarget", Params{"url": "about:blank"}, &tab)
	b.Call("Target.attachToTarget", Params{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	for _, domain := range []string{"Page", "Runtime", "Log"} {
		b.Call(domain+".enable", Params{}, nil)
	}
	return b
}

func chromium(tb TB) string {
	tb.Helper()
	for _, name := range []string{"chromium-browser", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return Program(tb, "chromium", "make test installs it")
}

// Call sends a DevTools command, and decodes the reply into result unless result is nil.
func (b *Browser) Call(method string, params Params, result any) {
	b.tb.Helper()
	Must(b.tb, b.try(method, params, result))
}

func (b *Browser) try(method string, params Params, result any) error {
	b.tb.Helper()
	b.sent++
	command := Params{"id": b.sent, "method": method, "params": params}
	if b.session != "" {
		command["sessionId"] = b.session
	}
	data, err := json.Marshal(command)
	Must(b.tb, err)
	_, err = b.commands.Write(append(data, 0))
	Must(b.tb, err)
	Must(b.tb, b.replies.SetReadDeadline(time.Now().Add(Patience)))
	for {
		data, err := b.reader.ReadBytes(0)
		Must(b.tb, err)
		var message devToolsMessage
		Must(b.tb, json.Unmarshal(data[:len(data)-1], &message))
		switch {
		case message.Method == "Runtime.exceptionThrown", message.Method == "Page.javascriptDialogOpening",
			message.Method == "Log.entryAdded" && bytes.Contains(message.Params, []byte(`"source":"security"`)):
			b.tb.Fatalf("%s: %s", message.Method, message.Params)
		case message.ID != b.sent:
		case message.Error != nil:
			return fmt.Errorf("%s: %s", method, message.Error.Message)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(message.Result, result)
		}
	}
}

// Eval gives an expression's value as text. If the expression throws or the page is unloading, Eval gives the error.
func (b *Browser) Eval(expression string) string {
	b.tb.Helper()
	var reply struct {
		Result struct{ Value, Description string }
	}
	if err := b.try("Runtime.evaluate", Params{"expression": "String(" + expression + ")"}, &reply); err != nil {
		return err.Error()
	}
	return reply.Result.Value + reply.Result.Description
}

// Await waits until the page has loaded and an expression is true.
func (b *Browser) Await(expression string) {
	b.tb.Helper()
	held := false
	defer func() {
		if !held {
			b.tb.Logf("the page says:\n%s", b.Eval("document.body.innerText"))
		}
	}()
	Eventually(b.tb, expression, func() bool {
		held = b.Eval("document.readyState == 'complete' && !window.leaving && !!("+expression+")") == "true"
		return held
	})
}

// Open goes to an address, and waits for its page.
func (b *Browser) Open(address string) {
	b.tb.Helper()
	b.Eval("window.leaving = true")
	b.Call("Page.navigate", Params{"url": address}, nil)
	b.Await("true")
}

func element(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }

// AwaitText waits until the first element that a selector finds has a text in it.
func (b *Browser) AwaitText(selector, text string) {
	b.tb.Helper()
	b.Await(fmt.Sprintf("%s.textContent.includes(%q)", element(selector), text))
}

// Click presses the mouse on an element, once it is enabled and nothing covers it.
func (b *Browser) Click(selector string) {
	b.tb.Helper()
	b.Await(`(e => {
		e.scrollIntoView({block: 'center'});
		const box = e.getBoundingClientRect();
		window.aim = [box.x + box.width / 2, box.y + box.height / 2];
		return !e.disabled && !e.closest('[aria-busy]') && e.contains(document.elementFromPoint(...aim));
	})(` + element(selector) + `)`)
	var x, y float64
	_, err := fmt.Sscan(strings.ReplaceAll(b.Eval("aim"), ",", " "), &x, &y)
	Must(b.tb, err)
	for _, event := range []string{"mousePressed", "mouseReleased"} {
		b.Call("Input.dispatchMouseEvent", Params{"type": event, "x": x, "y": y, "button": "left", "clickCount": 1}, nil)
	}
}

// Fill types a text over what a field holds.
func (b *Browser) Fill(selector, text string) {
	b.tb.Helper()
	b.Await(fmt.Sprintf("(e => (e.focus(), e.select(), !e.closest('[aria-busy]')))(%s)", element(selector)))
	b.Call("Input.insertText", Params{"text": text}, nil)
}

// Upload chooses a file in a file field.
func (b *Browser) Upload(selector, path string) {
	b.tb.Helper()
	var field struct{ Result struct{ ObjectID string } }
	b.Call("Runtime.evaluate", Params{"expression": element(selector)}, &field)
	b.Call("DOM.setFileInputFiles", Params{"objectId": field.Result.ObjectID, "files": []string{path}}, nil)
}
