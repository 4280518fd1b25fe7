// Package wording reads what a ticket's text says: whether it has acceptance criteria, steps to reproduce or an open
// point, and whether it is in a language for which the package can tell. Every answer takes time linear in the text.
package wording

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Text is a title, description, comment or field, in plain text, Markdown or Jira's markup.
type Text struct{ lines []line }

type line struct {
	// raw has no indentation.
	raw   string
	words []word
	// level is that of a heading written as "h2." or "##", and 0 for any other line.
	level int
	// code marks a line of a code block, a log or a stack trace.
	code bool
}

type word struct {
	// raw is the word as it was written, and plain is in lower case with no accents. A label such as "AC01" loses its number.
	raw, plain string
	// after holds the spaces, punctuation and markup up to the line's next word.
	after string
	// opens marks the first word of a line, a sentence, a table cell or what follows a colon. Numbering is passed over.
	opens bool
	// literal marks a word in quotation marks, inline code or an address, which is not the writer's own wording.
	literal bool
}

const digits = "0123456789"

var (
	// inlineTag and blockTag match markup that is made of words. The group holds a panel's title.
	inlineTag = regexp.MustCompile(`^(?:</?(?:b|i|u|em|strong|span)(?: [^<>\n]*)?>|\{color(?::[^{}\n]*)?\}|&nbsp;)`)
	blockTag  = regexp.MustCompile(`^(?:</?(?:p|br|div|h[1-6]|ul|ol|li|details|summary)(?: [^<>\n]*)?/?>` +
		`|\{(?:quote|panel)(?::(?:[^{}\n]*?title=([^{}|\n]*))?[^{}\n]*)?\})`)
	fence       = regexp.MustCompile("```+[\\w+-]*|~~~+|\\{(?:code|noformat)(?::[^{}]*)?\\}")
	fenceStarts = []string{"```", "~~~", "{code", "{noformat"}
	headingMark = regexp.MustCompile(`^(?:[hH]([1-6])\.|(#{2,6}) )`)
	logLine     = regexp.MustCompile(`^(?:at [\w$.<>/]+ ?\(|Caused by:|Traceback \(|File ".*", line |#\d+ +0x|\d+ +\S+ +0x|//|/\*|\$ ` +
		`|\[?(?:ERROR|WARN|WARNING|INFO|DEBUG|FATAL|TRACE)\]|(?:ERROR|WARN|INFO|DEBUG|FATAL) |\[?\d[\d/.-]{7,9}[ T]\d\d:\d\d:\d\d` +
		`|[\w.$]+(?:Exception|Error)(?::|$))`)
)

// Read splits a text into lines and words.
func Read(text string) Text {
	var t Text
	inBlock := false
	for raw := range strings.FieldsFuncSeq(visible(norm.NFKC.String(text)), func(r rune) bool { return r == '\n' || r == '\r' }) {
		from := 0
		if slices.ContainsFunc(fenceStarts, func(start string) bool { return strings.Contains(raw, start) }) {
			for _, at := range fence.FindAllStringIndex(raw, -1) {
				t.add(raw[from:at[0]], inBlock)
				from, inBlock = at[1], !inBlock
			}
		}
		t.add(raw[from:], inBlock)
	}
	return t
}

// visible takes out comments, and markup that would be read as words.
func visible(text string) string {
	// The bound keeps the search linear in a text that opens many tags and closes none.
	const longestTag = 200
	afterComments := len(text) - strings.LastIndex(text, "-->")
	var shown strings.Builder
	for {
		at := strings.IndexAny(text, "<{&")
		if at < 0 {
			return shown.String() + text
		}
		shown.WriteString(text[:at])
		text = text[at:]
		start := text[:min(len(text), longestTag)]
		if strings.HasPrefix(text, "<!--") && len(text) > afterComments {
			_, text, _ = strings.Cut(text, "-->")
		} else if tag := inlineTag.FindString(start); tag != "" {
			shown.WriteByte(' ')
			text = text[len(tag):]
		} else if tag := blockTag.FindStringSubmatch(start); tag != nil {
			shown.WriteString("\n" + tag[1] + "\n")
			text = text[len(tag[0]):]
		} else {
			shown.WriteByte(text[0])
			text = text[1:]
		}
	}
}

func (t *Text) add(raw string, inBlock bool) {
	l := line{raw: strings.TrimSpace(raw)}
	if l.raw == "" {
		return
	}
	l.code = inBlock || logLine.MatchString(l.raw)
	body := l.raw
	if mark := headingMark.FindStringSubmatch(body); mark != nil && !l.code {
		body, l.level = body[len(mark[0]):], len(mark[2])
		if mark[1] != "" {
			l.level = int(mark[1][0] - '0')
		}
	}
	l.words = split(body)
	t.lines = append(t.lines, l)
}

func split(text string) []word {
	words := make([]word, 0, strings.Count(text, " ")+1)
	gap, text := cutWhile(text, false)
	opens, quoted, address := true, false, false
	for text != "" {
		w := word{opens: opens}
		quoted = quoted != togglesQuote(gap)
		w.raw, text = cutWhile(text, true)
		w.after, text = cutWhile(text, false)
		address = address && !strings.Contains(gap, " ") || strings.HasPrefix(w.after, "://")
		w.plain, w.literal = Plain(w.raw), quoted || address
		if stem := strings.TrimRight(w.plain, digits); stem != "" {
			w.plain = stem
		}
		words = append(words, w)
		gap, opens = w.after, w.closes() || w.opens && w.number()
	}
	return words
}

// cutWhile cuts off the run of letters and digits, or the run of anything else, that the text starts with.
func cutWhile(text string, inWord bool) (run, rest string) {
	for i, r := range text {
		// A mark continues a word but starts none, because many emoji end with one.
		if (unicode.IsLetter(r) || unicode.IsDigit(r) || r >= utf8.RuneSelf && unicode.IsMark(r) && i > 0 && inWord) != inWord {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

func togglesQuote(gap string) bool {
	if gap == " " {
		return false
	}
	marks := strings.Count(gap, "{{") + strings.Count(gap, "}}")
	for _, r := range gap {
		if strings.ContainsRune("\"`“”„«»「」", r) {
			marks++
		}
	}
	return marks%2 == 1
}

// Plain gives a text in lower case and without its accents.
func Plain(raw string) string {
	lower := strings.ToLower(raw)
	if ascii(lower) {
		return lower
	}
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Mn, r):
			return -1
		case r == 'ł':
			return 'l'
		}
		return r
	}, norm.NFD.String(lower))
}

func ascii(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

func (w word) number() bool { return strings.TrimLeft(w.plain, digits) == "" }

// labels reports whether the word ends a label, as in "Expected: a file" and "Expected - a file".
func (w word) labels() bool {
	return w.after != " " && (strings.ContainsAny(w.after, ":|–—→") && !strings.HasPrefix(w.after, "://") || strings.Contains(w.after, " -"))
}

// closes reports whether a sentence or a label ends with the word.
func (w word) closes() bool {
	return w.labels() || strings.ContainsAny(w.after, ".!?;") && strings.Contains(w.after, " ")
}

// shouted reports whether the word is in capitals.
func (w word) shouted() bool { return len(w.raw) > 1 && !strings.ContainsFunc(w.raw, unicode.IsLower) }
