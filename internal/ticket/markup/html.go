package markup

import (
	"regexp"
	"strings"

	"golang.org/x/net/html"
)

var (
	commonTag = regexp.MustCompile(`(?i)</(?:p|div|span|a|b|i|u|em|strong|li|ul|ol|h[1-6]|td|table|pre|tt|code|font|del|ins)>|<(?:br|hr) ?/?>|<img |<p>|<div>`)
	spaces    = regexp.MustCompile(`[\s\x{a0}]+`)
)

// IsHTML tells HTML from plain text that has angle brackets of its own, such as List<String>.
func IsHTML(text string) bool { return commonTag.MatchString(text) }

// HTML gives the text of a fragment of HTML.
func HTML(fragment string) string {
	var page htmlWriter
	tokens := html.NewTokenizer(strings.NewReader(fragment))
	for tokens.Next() != html.ErrorToken {
		switch token := tokens.Token(); token.Type {
		case html.TextToken:
			page.addText(token.Data)
		case html.StartTagToken, html.SelfClosingTagToken:
			page.open(token)
		case html.EndTagToken:
			page.close(token.Data)
		default:
		}
	}
	return page.String()
}

type htmlWriter struct {
	writer
	preformatted, hidden bool
	// link is the address of the open link. addText clears it if the link's text already shows the address.
	link string
	// space is set if a space must be written before any further text on the line.
	space bool
}

func (w *htmlWriter) addText(text string) {
	switch {
	case w.hidden:
	case w.preformatted:
		w.write(text)
	default:
		text = spaces.ReplaceAllString(text, " ")
		w.space = w.space || strings.HasPrefix(text, " ")
		words := strings.Trim(text, " ")
		if words == "" {
			return
		}
		if words == w.link {
			w.link = ""
		}
		if w.space && !w.atLineStart() {
			words = " " + words
		}
		w.write(words)
		w.space = strings.HasSuffix(text, " ")
	}
}

func attribute(tag html.Token, name string) string {
	for _, attr := range tag.Attr {
		if attr.Key == name {
			return attr.Val
		}
	}
	return ""
}

func (w *htmlWriter) open(tag html.Token) {
	switch tag.Data {
	case "br":
		w.lineBreak()
	case "h1", "h2", "h3", "h4", "h5", "h6":
		w.heading(int(tag.Data[1] - '0'))
	case "ul":
		w.openList(0)
	case "ol":
		w.openList(1)
	case "li":
		w.item()
	case "tr":
		w.row()
	case "td", "th":
		w.cell()
	case "pre":
		w.openFence("")
		w.preformatted = true
	case "img":
		w.addText(attachment(attribute(tag, "alt")))
	case "a":
		w.link = attribute(tag, "href")
	case "script", "style":
		w.hidden = true
	default:
		w.boundary(tag.Data)
	}
}

func (w *htmlWriter) close(name string) {
	switch name {
	case "h1", "h2", "h3", "h4", "h5", "h6":
		w.endHeading()
	case "ul", "ol":
		w.closeList()
	case "table":
		w.endTable()
	case "pre":
		w.closeFence()
		w.preformatted = false
	case "a":
		if strings.HasPrefix(w.link, "http") {
			w.addText(" (" + w.link + ")")
		}
		w.link = ""
	case "script", "style":
		w.hidden = false
	default:
		w.boundary(name)
	}
}

// boundary handles the tags that do the same when they open as when they close.
func (w *htmlWriter) boundary(name string) {
	switch {
	case name == "del" || name == "s" || name == "strike":
		w.addText("~~")
	case name == "div" && !w.inCell:
		w.endLine()
	case name == "p" || name == "div" || name == "blockquote" || name == "hr":
		w.endBlock()
	}
}
