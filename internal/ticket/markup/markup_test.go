package markup_test

import (
	"encoding/json"
	"strings"
	"testing"

	"agentfleet/internal/ticket/markup"
)

func block(kind string, content ...string) string {
	return `{"type":"` + kind + `","content":[` + strings.Join(content, ",") + `]}`
}

func text(words string) string { return `{"type":"text","text":"` + words + `"}` }

func paragraph(words string) string { return block("paragraph", text(words)) }

var document = block("doc",
	`{"type":"heading","attrs":{"level":2},"content":[`+text("Steps")+`]}`,
	block("orderedList", block("listItem", paragraph("Open"), block("bulletList", block("listItem", paragraph("twice")))), block("listItem", paragraph("Pay"))),
	block("paragraph", `{"type":"mention","attrs":{"text":"@qa-1"}}`, `{"type":"hardBreak"}`,
		`{"type":"text","text":"spec","marks":[{"type":"link","attrs":{"href":"https://example.com"}}]}`, text(" "),
		`{"type":"text","text":"old","marks":[{"type":"strike"}]}`),
	block("table", block("tableRow", block("tableHeader", paragraph("a")), block("tableHeader", paragraph("b"))),
		block("tableRow", block("tableCell"), block("tableCell", paragraph("c"), paragraph("d")))),
	block("codeBlock", text(`x <  1\ny`)),
	block("fromAnApp", paragraph("End")))

const (
	page = `<h2><a name="s"></a>Steps</h2>
<ol> <li>Open<ul><li>twice</li></ul></li> <li><p>Pay</p></li></ol>
<p>@qa-1<br/>
<a href="https://example.com">spec</a>&nbsp;<del>old</del></p><style>p {}</style>
<table><tr><th>a</th><th>b</th></tr><tr><td></td><td><p>c</p><p>d</p></td></tr></table>
<pre>x &lt;  1
y</pre><div>End</div>`
	want = "## Steps\n\n1. Open\n  - twice\n2. Pay\n\n@qa-1\nspec (https://example.com) ~~old~~\n\n| a | b\n| | c d\n\n```\nx <  1\ny\n```\n\nEnd"
)

func TestBothFormsGiveTheSameText(t *testing.T) {
	if got, err := markup.ADF([]byte(document)); got != want || err != nil {
		t.Errorf("ADF gives %q, %v", got, err)
	}
	if got := markup.HTML(page); got != want {
		t.Errorf("HTML gives %q", got)
	}
}

func TestADFKeepsWhatStandsInAttributes(t *testing.T) {
	got, err := markup.ADF([]byte(block("doc",
		block("taskList", `{"type":"taskItem","attrs":{"state":"DONE"},"content":[`+text("Ship ")+`,{"type":"date","attrs":{"timestamp":"86400000"}}]}`),
		`{"type":"expand","attrs":{"title":"Logs"},"content":[`+block("paragraph", `{"type":"inlineCard","attrs":{"url":"https://example.com/1"}}`)+`]}`,
		block("mediaSingle", `{"type":"media","attrs":{"alt":"a.png","width":3}}`))))
	if want := "- [x] Ship 1970-01-02\n\nLogs\n\nhttps://example.com/1\n\n[attachment: a.png]"; got != want || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzADF(f *testing.F) {
	f.Add(document, "word")
	f.Fuzz(func(t *testing.T, before, word string) {
		quoted, _ := json.Marshal("<" + strings.ToValidUTF8(word, "") + ">")
		got, err := markup.ADF([]byte(block("doc", before, `{"type":"text","text":`+string(quoted)+`}`)))
		if err == nil && json.Valid([]byte(before)) && !strings.HasSuffix(got, strings.ToValidUTF8(word, "")+">") {
			t.Errorf("%q is lost from %q", word, got)
		}
	})
}

func FuzzHTML(f *testing.F) {
	f.Add(page)
	f.Fuzz(func(t *testing.T, fragment string) {
		if got := markup.HTML(fragment); len(got) > 10*len(fragment) {
			t.Errorf("%d bytes became %d", len(fragment), len(got))
		}
	})
}
