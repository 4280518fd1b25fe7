package web

import (
	"testing"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/option"
	"agentfleet/protocol"
)

func TestThePagesLeaveOutAdviceForTheTerminal(t *testing.T) {
	for notice, want := range map[string]string{
		humanize.Screening(protocol.Screening{RestrictedComments: 2}, option.Flags)[0]:           "2 restricted comments left out",
		protocol.Summary{Overrun: protocol.Dollar}.OverrunNotices()[0]:                           "the provider reported usage that cost $1.00 more than one call's worst case, and it is charged as reported",
		"there is no description column; export all fields, or use --map description=COLUMN":     "there is no description column; export all fields",
		"some names were kept under fields (--map FIELD=NAME reads one as a field): team":        "some names were kept under fields: team",
		"only the first 5 issues were listed, which is enough for --limit 5":                     "only the first 5 issues were listed",
		"a--b.json: this file holds 50 of 117 results; export the other pages, and add them too": "a--b.json: this file holds 50 of 117 results; export the other pages, and add them too",
	} {
		if got := noticeText(notice); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for message, want := range map[string]string{
		"notify: its outcome is unknown. Check whether it did, and " + humanize.SettleAdvice("r-1", "post.1"): "notify: its outcome is unknown.",
		"shell: git failed; unknown option --fast. See `git help`":                                            "shell: git failed; unknown option --fast. See `git help`",
	} {
		if got := errorText(message); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
