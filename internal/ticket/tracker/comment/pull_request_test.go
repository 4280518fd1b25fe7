package comment

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestAPullRequestsTextCannotAct(t *testing.T) {
	for _, want := range []string{
		"¦/close",
		"Fixes #¦7, acme/shop#¦8, GH-¦9, gl-¦9, !¦10 and [¦issue:11]",
		"Closes https://gitlab.example.com/a/b/-/issues/¦7 https://example.com/a/b/pull/¦8",
		"Resolves OPS-¦7, unlike OPS-8",
		"Ask @¦lead-1 (@¦acme/core), not lead-1@example.com",
		"[¦skip ci] [¦CI SKIP] [¦no ci] [¦skip actions] [¦actions skip] [¦ci-skip] ***NO_¦CI*** skip-¦checks: true",
		"Keep a/b, x[0], # 7 and 2>&1 as they are!",
	} {
		text := strings.ReplaceAll(want, "¦", "")
		if got := strings.ReplaceAll(Subject(text), joiner, "¦"); got != want {
			t.Errorf("got the subject %q, want %q", got, want)
		}
		if got := strings.ReplaceAll(ForPullRequest(Document{{Code, text}}), joiner, "¦"); got != "```\n"+want+"\n```" {
			t.Errorf("got the body %q, want %q as code", got, want)
		}
	}
}

func TestASubjectIsOnePlainLine(t *testing.T) {
	if got, want := Subject(" Fix *the*\r\n\n<cart>\x1b "), `Fix *the* <cart>\x1b`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnIssuesAddressInProseStaysFitToCopy(t *testing.T) {
	got := ForPullRequest(prose("Closes https://example.com/a/b/issues/7\n/merge\n`closes https://example.com/a/b/issues/8`"))
	if want := "Closes `https://example.com/a/b/issues/7`\n¦/merge\n`closes https://example.com/a/b/issues/¦8`"; strings.ReplaceAll(got, joiner, "¦") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALongBodyKeepsItsStart(t *testing.T) {
	body := ForPullRequest(prose("The check failed.\n```\n" + strings.Repeat("/é😀 #1\n", 20_000)))
	if size := units(body); size > gitHubLimit || size < gitHubLimit-1000 || !utf8.ValidString(body) ||
		!strings.HasPrefix(body, "The check failed.") || !strings.HasSuffix(body, "```\n\nShortened to fit.") {
		t.Errorf("got %d units that end in %q", size, body[len(body)-100:])
	}
}

func TestMixturesOfTriggersStayInert(t *testing.T) {
	parts := []string{"@", "a", "`", "```", "\\", "\n", "\r", " ", "/", "close", "#", "!", "GH-", "7", "[", "skip ci", "]", "- ", "https://h/a/b/issues/"}
	active := regexp.MustCompile(`(?m)^\s*/|[#!]\d|GH-\d|\B@\w|\[skip ci\]|close +https://\S*/issues/\d`)
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var text strings.Builder
		for range 1 + random.IntN(10) {
			text.WriteString(parts[random.IntN(len(parts))])
		}
		for _, got := range []string{Subject(text.String()), ForPullRequest(prose(text.String())), ForPullRequest(Document{{Code, text.String()}})} {
			if active.MatchString(got) {
				t.Fatalf("%q gave %q", text.String(), got)
			}
		}
	}
}
