package sanitize

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	// Renderers link addresses and mentions after they have removed backslashes, so only a code span
	// stops them. The first branch keeps the writer's own simple code spans, which read better than
	// escaped backticks.
	codeSpan = regexp.MustCompile("`[^`|<\\[\\\\]+`" +
		`|(?i:(?:[a-z][a-z0-9+.-]*://|www\.)(?:[^\s|<>\[\]\\` + "`" + `]*[^\s|<>\[\]\\` + "`" + `.,;:!?)'"])?)` +
		`|[\w.+-]*@[\w-](?:[\w./@-]*\w)?`)
	blockStart = regexp.MustCompile(`^(?:[-#>+=:]|\d+[.)](?: |$))`)
	entity     = regexp.MustCompile(`^&#?\w{1,32};`)
)

// Markdown puts s on one line that renders as itself in a paragraph, heading, list item or table cell.
// It escapes only where a character could take effect, so that the raw file stays readable.
func Markdown(s string) string {
	line := Line(s, 0)
	math := strings.Count(line, "$") > 1
	var out strings.Builder
	done := 0
	for _, span := range codeSpans(line) {
		escape(&out, line[done:span[0]], math)
		if span[0] == done && done > 0 {
			// Two spans that touch would read as one, with backticks in it.
			out.WriteByte(' ')
		}
		out.WriteString("`" + strings.Trim(line[span[0]:span[1]], "`") + "`")
		done = span[1]
	}
	escape(&out, line[done:], math)

	text := out.String()
	if marker := strings.TrimSpace(blockStart.FindString(text)); marker != "" {
		text = text[:len(marker)-1] + `\` + text[len(marker)-1:]
	}
	return text
}

// codeSpans spares most lines the pattern, which is slow because a match can start at any letter.
func codeSpans(line string) [][]int {
	if !strings.ContainsAny(line, "`@") && !strings.Contains(line, "://") && !strings.Contains(strings.ToLower(line), "www.") {
		return nil
	}
	return codeSpan.FindAllStringIndex(line, -1)
}

func escape(out *strings.Builder, text string, math bool) {
	var before rune
	for i, r := range text {
		after, _ := utf8.DecodeRuneInString(text[i+utf8.RuneLen(r):])
		switch {
		case r == '<' && after != ' ':
			out.WriteString("&lt;")
		case r == '&' && entity.MatchString(text[i:min(len(text), i+36)]):
			out.WriteString("&amp;")
		case strings.ContainsRune("\\`*[]|~", r),
			r == '_' && (!inWord(before) || !inWord(after)),
			r == '$' && math,
			r == '#' && i == len(text)-1 && !inWord(before) && i > 0:
			out.WriteByte('\\')
			out.WriteRune(r)
		default:
			out.WriteRune(r)
		}
		before = r
	}
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// MarkdownQuote formats s as a quotation. Text of several lines keeps its layout, inside a fence that the text cannot close.
func MarkdownQuote(s string) string {
	text := strings.TrimSpace(Terminal(s))
	if !strings.Contains(text, "\n") {
		return "> " + Markdown(text)
	}
	fence := fenceFor(text, 3)
	return "> " + strings.ReplaceAll(fence+"text\n"+text+"\n"+fence, "\n", "\n> ")
}

// MarkdownCode puts s in a code span that s cannot close.
func MarkdownCode(s string) string {
	line := Line(s, 0)
	fence := fenceFor(line, 1)
	if len(fence) > 1 {
		// A renderer drops these spaces, which keep a backtick at either end apart from the fence.
		line = " " + line + " "
	}
	return fence + line + fence
}

// fenceFor returns a run of backticks that is longer than any in the text.
func fenceFor(text string, shortest int) string {
	length := shortest
	for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return r != '`' }) {
		length = max(length, len(run)+1)
	}
	return strings.Repeat("`", length)
}

// IsWebAddress reports whether an address is safe to link to: http or https, with no password in it.
func IsWebAddress(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host != "" && parsed.User == nil && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

// MarkdownLink is Markdown(text), linked to address if that IsWebAddress.
func MarkdownLink(text, address string) string {
	if !IsWebAddress(address) {
		return Markdown(text)
	}
	var target strings.Builder
	for _, b := range []byte(address) {
		if b <= ' ' || b > '~' || strings.IndexByte("()<>[]\\|`\"'", b) >= 0 {
			fmt.Fprintf(&target, "%%%02X", b)
		} else {
			target.WriteByte(b)
		}
	}
	return "[" + Markdown(text) + "](" + target.String() + ")"
}
