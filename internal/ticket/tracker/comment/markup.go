package comment

import (
	"encoding/json"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"agentfleet/internal/text/sanitize"
)

// joiner is an invisible character. It is put inside a sequence that a tracker would act on and that has no escape.
const joiner = "\u2060"

func eachLine(text string, change func(string) string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = change(line)
	}
	return strings.Join(lines, "\n")
}

func (d Document) markdown() string {
	return d.join(func(b Block) string {
		switch b.Kind {
		case Heading:
			return "### " + markdownLine(b.Text)
		case Item:
			return "- " + markdownLine(b.Text)
		case Code:
			fence := "```"
			for _, run := range backticks.FindAllString(b.Text, -1) {
				fence = max(fence, run+"`")
			}
			return fence + "\n" + b.Text + "\n" + fence
		default:
			return eachLine(b.Text, markdownLine)
		}
	})
}

var (
	backticks = regexp.MustCompile("`{3,}")
	// The last two alternatives match escapes and code spans only to skip them.
	issueReference = regexp.MustCompile(`(\\?#|(?i:\bGH-))\d|\\.|` + "`[^`]*`")
)

// markdownLine escapes a line and breaks up references such as #7, because GitHub adds a note to each issue that is named.
func markdownLine(text string) string {
	return issueReference.ReplaceAllStringFunc(sanitize.Markdown(text), func(match string) string {
		if last := len(match) - 1; last > 0 && '0' <= match[last] && match[last] <= '9' {
			return match[:last] + joiner + match[last:]
		}
		return match
	})
}

const noFormat = "{noformat}"

var (
	// Jira looks for mentions in the raw text, code included.
	wikiCode = strings.NewReplacer("[~", "["+joiner+"~", "[@", "["+joiner+"@", "{n", "{"+joiner+"n", "{N", "{"+joiner+"N")
	// wikiActive matches what starts an entity, a link, a heading or a quotation.
	wikiActive = regexp.MustCompile(`(?i)(&)([#\w])|(:)(//)|(mailto|file)(:)|^(h[1-6]|bq)(\.)`)
)

func (d Document) wiki() string {
	return d.join(func(b Block) string {
		switch b.Kind {
		case Heading:
			return "*" + wikiLine(b.Text) + "*"
		case Item:
			return "* " + wikiLine(b.Text)
		case Code:
			return noFormat + "\n" + wikiCode.Replace(b.Text) + "\n" + noFormat
		default:
			return eachLine(b.Text, wikiLine)
		}
	})
}

func wikiLine(text string) string {
	text = wikiActive.ReplaceAllString(strings.TrimSpace(text), "${1}${3}${5}${7}"+joiner+"${2}${4}${6}${8}")
	var out strings.Builder
	var before rune
	for i, r := range text {
		after, _ := utf8.DecodeRuneInString(text[i+utf8.RuneLen(r):])
		switch {
		case r == '\\':
			// Two backslashes make a line break in Jira, so a backslash cannot be escaped with another.
			out.WriteString(`\` + joiner)
		case strings.ContainsRune("[]{}!|*^~+", r), r == '?' && after == '?', r == '#' && i == 0,
			(r == '-' || r == '_') && (!inWord(before) || !inWord(after)):
			out.WriteString(`\` + string(r))
		case r == '@' && before == '[':
			out.WriteString(joiner + "@")
		default:
			out.WriteRune(r)
		}
		before = r
	}
	return out.String()
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// node is a part of an Atlassian document. Jira never reads a node's text as markup.
type node struct {
	Type    string `json:"type"`
	Version int    `json:"version,omitempty"`
	Text    string `json:"text,omitempty"`
	Marks   []node `json:"marks,omitempty"`
	Content []node `json:"content,omitempty"`
}

func parent(kind string, children ...node) node { return node{Type: kind, Content: children} }

func (d Document) adf() json.RawMessage {
	var blocks []node
	for i, b := range d {
		text := node{Type: "text", Text: b.Text}
		switch b.Kind {
		case Heading:
			text.Marks = []node{{Type: "strong"}}
			blocks = append(blocks, parent("paragraph", text))
		case Item:
			if i == 0 || d[i-1].Kind != Item {
				blocks = append(blocks, parent("bulletList"))
			}
			list := &blocks[len(blocks)-1]
			list.Content = append(list.Content, parent("listItem", parent("paragraph", text)))
		case Code:
			blocks = append(blocks, parent("codeBlock", text))
		default:
			var lines []node
			for line := range strings.SplitSeq(b.Text, "\n") {
				// Jira refuses a text node that is empty.
				if line != "" {
					lines = append(lines, node{Type: "text", Text: line})
				}
				lines = append(lines, node{Type: "hardBreak"})
			}
			blocks = append(blocks, parent("paragraph", lines[:len(lines)-1]...))
		}
	}
	encoded, _ := json.Marshal(node{Type: "doc", Version: 1, Content: blocks}) // Strings always encode.
	return encoded
}
