package comment

import (
	"regexp"
	"strings"

	"agentfleet/internal/text/sanitize"
)

// ForPullRequest writes a pull request's body in Markdown that fits every forge, and that none of them acts on.
func ForPullRequest(d Document) string {
	return shorten(d, gitHubLimit, units, func(kept Document, whole bool) string {
		if !whole {
			kept.Add(Paragraph, "Shortened to fit.")
		}
		// Code is not exempt: GitLab looks for closing keywords in the raw text, and a squash can copy the body into a commit.
		return word.ReplaceAllStringFunc(disarm(sanitize.Terminal(kept.markdown())), func(word string) string {
			if strings.HasPrefix(word, "`") {
				// The backtick parts an address from any keyword before it, so the address stays fit to copy.
				return word
			}
			return split(issueAddress, word)
		})
	})
}

// Subject puts text on one line that no forge acts on, for a pull request's title or a commit's subject.
func Subject(text string) string { return split(issueAddress, disarm(sanitize.Line(text, 0))) }

var word = regexp.MustCompile(`\S+`)

// Each of these patterns has two groups, and matches what a forge acts on unless a joiner is between them.
var (
	issueAddress = regexp.MustCompile(`(?i)(/(?:issues|issues/incident|work_items|pulls?|merge_requests)/)(\d)`)
	triggers     = []*regexp.Regexp{
		// GitLab runs a line that starts with a slash as a quick action.
		regexp.MustCompile(`(?m)(^[ \t]*)(/)`),
		// A reference adds a note to the issue, and closes it after a keyword.
		regexp.MustCompile(`(?i)([#!]|G[HL]-)(\d)`),
		regexp.MustCompile(`(\[)((?:issue|work_item):)`),
		// GitLab closes a Jira ticket whose key follows a keyword.
		regexp.MustCompile(`((?i:clos|fix|resolv|implement)\w*:? +(?:issues? +)?[A-Z][A-Z0-9_]+-)(\d)`),
		// A mention notifies an account. The at sign of an email address follows a letter or a digit.
		regexp.MustCompile(`((?:^|[^A-Za-z0-9])@)([\w-])`),
		// These markers keep CI from running.
		regexp.MustCompile(`(?i)(\[)( *(?:\w+[ _-])?(?:skip|no[ _-]ci))`),
		regexp.MustCompile(`(?i)(\*NO_)(CI\*)`),
		regexp.MustCompile(`(?i)(skip-)(checks *:)`),
	}
)

func disarm(text string) string {
	for _, trigger := range triggers {
		text = split(trigger, text)
	}
	return text
}

// split repeats until nothing matches, because one match can take up the character that the next starts with.
func split(pattern *regexp.Regexp, text string) string {
	for pattern.MatchString(text) {
		text = pattern.ReplaceAllString(text, "${1}"+joiner+"${2}")
	}
	return text
}
