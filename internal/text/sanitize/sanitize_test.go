package sanitize_test

import (
	"testing"

	"agentfleet/internal/text/sanitize"
)

func check(t *testing.T, escape func(string) string, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if got := escape(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestTerminal(t *testing.T) {
	check(t, sanitize.Terminal, map[string]string{
		"a\tb\r\nc\rd\u2028e": "a\tb\nc\nd\ne",
		"\x1b[31mred\x07":     `\x1b[31mred\x07`,
		"\u009b2J\x00\b":      `\x9b2J\x00\x08`,
		"a\u202eb\u2066":      `a\u202eb\u2066`,
		"bad \x9b byte":       "bad \ufffd byte",
		"日本語 👩\u200d💻 \u200f": "日本語 👩\u200d💻 \u200f",
	})
}

func TestLine(t *testing.T) {
	check(t, func(s string) string { return sanitize.Line(s, 7) }, map[string]string{
		"a \n\n\tb\n": "a b",
		"1234567":     "1234567",
		"12345678":    "123456…",
		"日本語日本語":      "日本語…",
	})
}

func TestList(t *testing.T) {
	if got, want := sanitize.List([]string{"a\nb", "c, d", "e", "f"}, 2), `a b, "c, d" and 2 more`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMarkdown(t *testing.T) {
	check(t, sanitize.Markdown, map[string]string{
		"Plain text, snake_case (and 3 < 4) for $5.": "Plain text, snake_case (and 3 < 4) for $5.",
		"a | b\n# c":                    `a \| b # c`,
		"# Heading":                     `\# Heading`,
		"1. First":                      `1\. First`,
		"- item":                        `\- item`,
		"*a* _b_ ~c~":                   `\*a\* \_b\_ \~c\~`,
		"<img src=x> &amp;":             "&lt;img src=x> &amp;amp;",
		"![x](y)":                       `!\[x\](y)`,
		"see https://example.com/a.":    "see `https://example.com/a`.",
		"ask @team or a@example.com":    "ask `@team` or `a@example.com`",
		"call `run()` or ` alone":       "call `run()` or \\` alone",
		"$a$":                           `\$a\$`,
		`ends in \`:                     `ends in \\`,
		"`www.example.com``www.a.test`": "`www.example.com` `www.a.test`",
	})
}

func TestMarkdownQuote(t *testing.T) {
	check(t, sanitize.MarkdownQuote, map[string]string{
		"one *line*":    `> one \*line\*`,
		"a\n```\n<b>\n": "> ````text\n> a\n> ```\n> <b>\n> ````",
	})
}

func TestMarkdownCode(t *testing.T) {
	check(t, sanitize.MarkdownCode, map[string]string{"a *b*\nc": "`a *b* c`", "`a``": "``` `a`` ```"})
}

func TestMarkdownLink(t *testing.T) {
	check(t, func(address string) string { return sanitize.MarkdownLink("A-1", address) }, map[string]string{
		"https://example.com/a (b)":    "[A-1](https://example.com/a%20%28b%29)",
		"javascript:alert(1)":          "A-1",
		"https://me:secret@a.example/": "A-1",
		"":                             "A-1",
	})
}
