package comment

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"agentfleet/internal/ticket/markup"
	"agentfleet/protocol"
)

var scan = Scan{Pipeline: "sprint-scan", Run: "r-aaaaaaaa-1", At: time.UnixMilli(1_800_000_000_000).UTC()}

func prose(text string) (d Document) {
	d.AddProse(text)
	return d
}

func TestLayoutIsKept(t *testing.T) {
	d := prose("## Cause\nThe **cart** total\nis stale.\n\n* first\n* second\n```go\nif a {\n\tb()\n}\n```\n| a | b |\nDone.")
	for got, want := range map[string]string{
		d.markdown(): "### Cause\n\nThe cart total\nis stale.\n\n- first\n- second\n\n```\nif a {\n\tb()\n}\n```\n\n```\n| a | b |\n```\n\nDone.",
		d.wiki(): "*Cause*\n\nThe cart total\nis stale.\n\n* first\n* second\n\n{noformat}\nif a {\n\tb()\n}\n{noformat}\n\n" +
			"{noformat}\n| a | b |\n{noformat}\n\nDone.",
	} {
		if got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestTextCannotAct(t *testing.T) {
	for _, test := range []struct{ text, markdown, wiki string }{
		{"Ask @backend-1 and @acme/core", "Ask `@backend-1` and `@acme/core`", "Ask @backend-1 and @acme/core"},
		{"[~backend-1] [~accountid:7]", `\[\~backend-1\] \[\~accountid:7\]`, `\[\~backend-1\] \[\~accountid:7\]`},
		{"![x](a.png) !b.png! <img>", `!\[x\](a.png) !b.png! &lt;img>`, `\!\[x\](a.png) \!b.png\! <img>`},
		{"#1, acme/shop#2, `#333`", `\#¦1, acme/shop#¦2, ` + "`#333`", "\\#1, acme/shop#2, `#333`"},
		{`h1. \{code} &#64;x`, `h1. \\{code} &amp;#¦64;x`, `h1¦. \¦\{code\} &¦#64;x`},
		{"https://example.com/a", "`https://example.com/a`", "https:¦//example.com/a"},
		{"~~~\n```\n{noformat}[~x]\n~~~", "````\n```\n{noformat}[~x]\n````", "{noformat}\n```\n{¦noformat}[¦~x]\n{noformat}"},
	} {
		d := prose(test.text)
		if got := strings.ReplaceAll(d.markdown(), joiner, "¦"); got != test.markdown {
			t.Errorf("%q in Markdown: got %q, want %q", test.text, got, test.markdown)
		}
		if got := strings.ReplaceAll(d.wiki(), joiner, "¦"); got != test.wiki {
			t.Errorf("%q in wiki markup: got %q, want %q", test.text, got, test.wiki)
		}
	}
}

func TestALongCommentIsShortenedAndSaysSo(t *testing.T) {
	d := prose("```\n" + strings.Repeat("é界😀*", 17_500))
	for limit, c := range map[int]Comment{gitHubLimit: ForGitHub(d, scan), jiraLimit: ForJira(d, scan)} {
		if c.size() > limit || c.size() < limit-1000 || !utf8.ValidString(c.Text) || !strings.Contains(c.Text, "Shortened to fit") {
			t.Errorf("for a limit of %d, got %d units that end in %q", limit, c.size(), c.Text[len(c.Text)-300:])
		}
	}
}

func TestOnlyTheStampedWordsAreIntact(t *testing.T) {
	body := ForGitHub(prose("Ready."), scan).Text
	for text, want := range map[string]bool{
		body: true, strings.ReplaceAll(body, "\n", "\r\n") + "\r\n": true,
		"I disagree:\n" + body: false, body + "\nI disagree.": false, "> " + strings.ReplaceAll(body, "\n", "\n> "): false,
	} {
		if _, intact := ReadStamp(text); intact != want {
			t.Errorf("intact is %v for %q", intact, text)
		}
	}
}

var (
	markdownCode = regexp.MustCompile("\\\\.|`[^`]*`")
	mention      = regexp.MustCompile(`@[A-Za-z0-9]|<[^ ]|\[`)
)

func FuzzComment(f *testing.F) {
	for _, seed := range []string{
		"Ask @a `b` \\`@c` [~d] !e.png!", "# T\n- i\n```\n{noformat}\n\n x", "agentfleet:0123456789abcdef", "|a|\n\xff\x1b &amp; noformat",
	} {
		f.Add(seed)
	}
	f.Fuzz(checkComment)
}

func TestMixturesOfMarkupStayInertAndRecognisable(t *testing.T) {
	parts := []string{
		"@a", "@", "`", "```", "\\", "\n", "\n\n", " ", "[", "~", "]", "!", "<b>", "#", "1", "- ", "**", "_", "|", "&", "amp;",
		"{noformat}", "no", "format", "https://", "www.", "agentfleet:", "0123456789abcdef", "é", "\x1b",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 600 {
		var text strings.Builder
		for range 1 + random.IntN(14) {
			text.WriteString(parts[random.IntN(len(parts))])
		}
		checkComment(t, text.String())
	}
}

func checkComment(t *testing.T, text string) {
	d := prose(text)
	gitHub, jira := ForGitHub(d, scan), ForJira(d, scan)
	shown, err := markup.ADF(jira.ADF)
	if err != nil {
		t.Fatal(err)
	}
	for body, want := range map[string]Stamp{gitHub.Text: gitHub.Stamp, jira.Wiki: jira.Stamp, shown: jira.Stamp} {
		if got, intact := ReadStamp(body); !intact || got != want || !protocol.OwnComment(body) {
			t.Errorf("got %v, intact %v, from %q", got, intact, body)
		}
	}
	if protocol.OwnComment(d.Text()) || strings.Contains(jira.Wiki, "[~") || strings.Contains(jira.Wiki, "[@") {
		t.Errorf("a marker or a mention is in %q", jira.Wiki)
	}
	for _, block := range d {
		if line := (Document{block}).markdown(); block.Kind != Code && mention.MatchString(markdownCode.ReplaceAllString(line, " ")) {
			t.Errorf("markup is in %q", line)
		}
	}
}
