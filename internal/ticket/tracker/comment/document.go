// Package comment writes the comments that agentfleet posts, and recognises them again. It writes GitHub's Markdown,
// Jira's wiki markup and Atlassian documents. In each, only the layout is markup, and all text is escaped.
package comment

import (
	"regexp"
	"strings"

	"agentfleet/internal/text/sanitize"
)

// Kind is a block's part in the layout.
type Kind int

// The kinds of block.
const (
	Paragraph Kind = iota
	Heading
	Item
	Code
)

// Block is plain text. Only a Paragraph or Code has more than one line.
type Block struct {
	Kind Kind
	Text string
}

// Document is a comment's content, independent of any tracker's markup.
type Document []Block

var markerLike = regexp.MustCompile(`(agentfleet):([0-9a-f]{16})`)

// Add appends a block, unless its text is blank.
func (d *Document) Add(kind Kind, text string) {
	text = markerLike.ReplaceAllString(sanitize.Terminal(text), "$1 $2")
	if kind == Heading || kind == Item {
		text = sanitize.Line(text, 0)
	}
	if strings.TrimSpace(text) != "" {
		*d = append(*d, Block{kind, strings.Trim(text, "\n")})
	}
}

var (
	headingLine = regexp.MustCompile(`^#{1,6} +(.*)|^\*\*([^*]+)\*\*:?$`)
	itemLine    = regexp.MustCompile(`^[-*+•] +(.*)`)
	fenceLine   = regexp.MustCompile("^(```+|~~~+)[^`]*$")
	boldSpan    = regexp.MustCompile(`(^|\s)\*\*(\S|[^\s*][^*]*[^\s*])\*\*`)
)

// AddProse appends a model's text, which is mostly Markdown. Headings, bullets and code keep their
// layout, and tables their alignment.
func (d *Document) AddProse(text string) {
	var pending []string
	kind, fence := Paragraph, ""
	flush := func(next Kind) {
		d.Add(kind, strings.Join(pending, "\n"))
		pending, kind = nil, next
	}
	for raw := range strings.SplitSeq(sanitize.Terminal(text), "\n") {
		line := strings.TrimSpace(raw)
		plain := boldSpan.ReplaceAllString(line, "$1$2")
		switch heading, item := headingLine.FindStringSubmatch(line), itemLine.FindStringSubmatch(plain); {
		case fence != "" && strings.HasPrefix(line, fence) && strings.Trim(line, fence[:1]) == "":
			fence = ""
			flush(Paragraph)
		case fence != "":
			pending = append(pending, raw)
		case fenceLine.MatchString(line):
			fence = fenceLine.FindStringSubmatch(line)[1]
			flush(Code)
		case line == "":
			flush(Paragraph)
		case heading != nil:
			flush(Paragraph)
			d.Add(Heading, boldSpan.ReplaceAllString(heading[1]+heading[2], "$1$2"))
		case item != nil:
			flush(Paragraph)
			d.Add(Item, item[1])
		default:
			if isRow := line[0] == '|'; isRow && kind != Code {
				flush(Code)
			} else if !isRow && kind == Code {
				flush(Paragraph)
			}
			pending = append(pending, plain)
		}
	}
	flush(Paragraph)
}

// first gives the start of the document, up to a number of characters, and whether that is all of it.
func (d Document) first(characters int) (start Document, whole bool) {
	for _, block := range d {
		for offset := range block.Text {
			if characters--; characters < 0 {
				if offset > 0 {
					start = append(start, Block{block.Kind, strings.TrimRight(block.Text[:offset], "\n") + "…"})
				}
				return start, false
			}
		}
		start = append(start, block)
	}
	return start, true
}

// join lays blocks out with an empty line between them, but none between the items of a list.
func (d Document) join(render func(Block) string) string {
	var out strings.Builder
	for i, block := range d {
		if i > 0 && block.Kind == Item && d[i-1].Kind == Item {
			out.WriteString("\n")
		} else if i > 0 {
			out.WriteString("\n\n")
		}
		out.WriteString(render(block))
	}
	return out.String()
}

// Text gives the document as plain text.
func (d Document) Text() string {
	return d.join(func(b Block) string {
		if b.Kind == Item {
			return "- " + b.Text
		}
		return b.Text
	})
}
