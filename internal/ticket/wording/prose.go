package wording

import (
	"regexp"
	"slices"
	"strings"
)

var (
	givens       = gather(func(l language) string { return l.given })
	whens        = gather(func(l language) string { return l.when })
	thens        = gather(func(l language) string { return l.then })
	expectations = gather(func(l language) string { return l.expectations })
	chores       = gather(func(l language) string { return l.chores })
	triggers     = gather(func(l language) string { return l.when + "," + l.triggers })
	actions      = gather(func(l language) string { return l.actions })
	narrators    = gather(func(l language) string { return l.narrators })
	failures     = gather(func(l language) string { return l.failures })

	numberedItem = regexp.MustCompile(`^(?:[*_]*\d{1,2}(?:[.)º°]+-?|_| ?[-–:] )|#+ )\s*[^\d\s]`)
	inlineItems  = regexp.MustCompile(`\b1[.)] \S.* 2[.)] \S`)
	command      = regexp.MustCompile(`^(?:(?:\S+@\S+ ?\S*|\S*sh-[\d.]+|\W?\[\w+\])[$#>] ?\S|[$%❯] [\w./]+ |(?:GET|POST|PUT|PATCH|DELETE) (?:/|http)` +
		`|(?:[#>] )?(?:\./|bin/)[\w./-]+|(?:[#>] )?[a-z][\w.-]*(?: [a-z][\w./:-]*){0,3} --?[a-zA-Z])`)
	// programs are commands that are no word of any known language.
	programs = new(phrases).addList(`mvn|mvnw|gradle|gradlew|npm|npx|pnpm|pip|cargo|dotnet|go clean|install|test|run|build|package|verify|compile|ci,
		docker|kubectl|helm|terraform|git run|build|compose|exec|apply|install|clone|checkout, curl http|https|x|s|i|v|h, pytest tests`)
	testName = regexp.MustCompile(`^(?:I?[Tt]est[A-Z]\w+|[A-Z]\w+(?:Tests?|IT|Spec))$`)
)

// HasScenario reports whether the text has a given-when-then that is filled in. Either of the first two parts may be
// missing, but "when" alone must start its line, since much prose has it.
func (t Text) HasScenario() bool {
	// A scenario's parts stand close together, so a "then" further down belongs to something else.
	const reach = 12
	var s scenario
	for n, l := range t.lines {
		if n-s.line > reach {
			s = scenario{}
		}
		if !placeholder.MatchString(l.raw) && s.read(l.words, n) {
			return true
		}
	}
	return false
}

// scenario is how much of a given-when-then has been read.
type scenario struct {
	line              int
	given, when, then bool
	// said is set once a part before "then" has content.
	said bool
}

func (s *scenario) read(words []word, line int) (complete bool) {
	for i := 0; i < len(words); i++ {
		w, rest := words[i], words[i:]
		marked := w.opens || w.shouted()
		// In the middle of a sentence, "and then" tells a story.
		follows := s.given && (s.when || line == s.line && i > 0 && words[i-1].plain != "and")
		switch length := givens.starts(rest); {
		case length > 0 && marked:
			*s = scenario{line: line, given: true}
			i += length - 1
		case whens.starts(rest) > 0 && (s.given || i == 0):
			s.when, s.line = true, line
		case thens.starts(rest) > 0 && s.said && (follows || i == 0 || w.shouted() || s.given && marked):
			s.then = true
		case (s.given || s.when) && !fillers.covers(rest[:1]):
			if s.then {
				return true
			}
			s.said = true
		}
	}
	return false
}

// SaysExpected reports whether a bug's text says in prose what should happen instead.
func (t Text) SaysExpected() bool {
	return t.anyWord(func(l line, i int) bool {
		length := expectations.starts(l.words[i:])
		rest := l.words[i+length:]
		return length > 0 && !l.code && !l.words[i].literal && chores.starts(rest) == 0 && !fillers.covers(rest)
	})
}

// ShowsSteps reports whether a bug's text shows how to bring it about, with no heading that says so: by a numbered
// list, a command or an account of what somebody did.
func (t Text) ShowsSteps() bool {
	items, orders := 0, 0
	for n, l := range t.lines {
		// A number sign starts an item in Jira's markup and a heading in Markdown, but only items follow each other.
		if l.item() && (l.raw[0] != '#' || n > 0 && t.lines[n-1].item() || n+1 < len(t.lines) && t.lines[n+1].item()) {
			items++
		}
		if !l.code {
			orders += l.orders()
		}
		if items > 1 || orders > 1 || command.MatchString(l.raw) || programs.in(l.words) ||
			strings.Contains(l.raw, " 2") && !l.code && inlineItems.MatchString(l.raw) {
			return true
		}
	}
	return t.anyWord(line.recounts)
}

func (l line) item() bool {
	return l.level == 0 && numberedItem.MatchString(l.raw) && l.says(l.words) && !l.endsSection(0)
}

// NameFailingTest reports whether a title and description name a test and speak of a failure. To run the test is to reproduce the
// bug, and the expected result is that it passes.
func NameFailingTest(title, description Text) bool {
	t := Text{slices.Concat(title.lines, description.lines)}
	return t.anyWord(func(l line, i int) bool {
		w := l.words[i]
		return len(w.raw) > len("Tests") && testName.MatchString(w.raw) || w.raw == "test" && w.after == "_"
	}) && t.anyWord(func(l line, i int) bool { return failures.starts(l.words[i:]) > 0 })
}

// orders counts the clauses that start with something to do, as in "Open the list, then click Export".
func (l line) orders() (count int) {
	for i, w := range l.words {
		if (w.opens || strings.Contains(l.words[i-1].after, ",") || count > 0 && fillers.is(l.words[i-1:i])) &&
			w.after == " " && actions.starts(l.words[i:]) > 0 && !strings.HasSuffix(w.plain, "ing") {
			count++
		}
	}
	return count
}

// recounts reports whether words[i] starts a clause such as "when I click Export", in a line that goes on to say more.
func (l line) recounts(i int) bool {
	// A short line such as "It crashes when saving a file" only sums the bug up.
	const shortestAccount, longestSummary, reach = 8, 13, 4
	length := triggers.starts(l.words[i:])
	if length == 0 || l.code || len(l.words) < shortestAccount {
		return false
	}
	// The action needs an object, since "when I click" says too little.
	clause := l.words[i+length : max(i+length, min(len(l.words)-1, i+length+reach))]
	if end := slices.IndexFunc(clause, word.closes); end >= 0 {
		clause = clause[:end]
	}
	if narrators.starts(clause) > 0 {
		return whens.starts(l.words[i:]) > 0 || actions.in(clause)
	}
	return actions.in(clause) && (l.words[i].opens || len(l.words) > longestSummary)
}

func (t Text) anyWord(matches func(l line, i int) bool) bool {
	for _, l := range t.lines {
		for i := range l.words {
			if matches(l, i) {
				return true
			}
		}
	}
	return false
}
