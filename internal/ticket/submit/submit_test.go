package submit_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/config"
	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/submit"
	"agentfleet/internal/ticket/tracker"
	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
)

const export = `Issue key,Summary,Status,Security Level
OPS-1,Write to ann@example.com,Open,
OPS-2,A quiet flaw,Open,Staff
OPS-3,Old news,Done,
`

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "Jira.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestABatchHasTheChosenTicketsAndSaysHowTheyWereChosen(t *testing.T) {
	t.Parallel()
	path, site := writeFile(t, export), trackertest.New(t, trackertest.GitHub, 3)
	for name, c := range map[string]struct {
		input           submit.Input
		keys, selection string
	}{
		"a file": {
			submit.Input{Location: path, Filter: selection.Filter{Statuses: []string{"Open"}}},
			"OPS-1 OPS-2(skipped)", `Jira.csv, status "Open"`,
		},
		"restricted tickets included": {
			submit.Input{Location: path, Filter: selection.Filter{IncludeRestricted: true}},
			"OPS-1 OPS-2 OPS-3", "Jira.csv, with restricted text",
		},
		"an upload that is named like a search": {
			submit.Input{Location: "jira:export.csv", Content: strings.NewReader(export)},
			"OPS-1 OPS-2(skipped) OPS-3", "jira:export.csv",
		},
		"a search": {
			submit.Input{Location: site.Source(), Trackers: tracker.New(site.Getenv(), tracker.Options{}), Filter: selection.Filter{Keys: []string{site.Key(2)}}},
			site.Key(2), site.Source() + `, key "` + site.Key(2) + `"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, batch, err := c.input.Read(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			var keys []string
			for _, next := range batch.Tickets {
				if next.Skip {
					next.Key += "(skipped)"
				}
				keys = append(keys, next.Key)
			}
			if got := strings.Join(keys, " "); got != c.keys {
				t.Errorf("got %s, want %s", got, c.keys)
			}
			sent := batch.Describe(protocol.BatchRequest{Concurrency: 7})
			if sent.Selection != c.selection || sent.IncludeRestricted != c.input.Filter.IncludeRestricted || sent.Concurrency != 7 {
				t.Errorf("got %+v, want the selection %s", sent, c.selection)
			}
		})
	}
}

func TestAFilterThatFailsStillGivesTheFile(t *testing.T) {
	t.Parallel()
	file, batch, err := submit.Input{Location: writeFile(t, export), Filter: selection.Filter{Statuses: []string{"Lost"}}}.Read(t.Context())
	if err == nil || len(file.Tickets) != 3 || batch.Tickets != nil {
		t.Errorf("got %d tickets, %+v and %v", len(file.Tickets), batch, err)
	}
}

func TestErrorsNameTheFile(t *testing.T) {
	t.Parallel()
	path := writeFile(t, "Issue key,Summary\n")
	for hide, want := range map[bool]string{false: path + ": ", true: "Jira.csv: "} {
		if _, _, err := (submit.Input{Location: path, HideFolder: hide}).Read(t.Context()); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want an error that starts with %s", err, want)
		}
	}
	if _, _, err := (submit.Input{Location: path + ".gone"}).Read(t.Context()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v for a missing file", err)
	}
}

func TestTheReadersRedactSettingApplies(t *testing.T) {
	t.Parallel()
	input := submit.Input{Location: writeFile(t, export), Redact: config.Redaction{Emails: true, Fields: []string{"salary"}}}
	file, batch, err := input.Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if title := batch.Tickets[0].Title; !strings.HasPrefix(title, "Write to [REDACTED") {
		t.Errorf("the title is %q", title)
	}
	if notices := strings.Join(file.Notices, "\n"); !strings.Contains(notices, `check their spelling: ["salary"]`) {
		t.Errorf("the notices are %q", notices)
	}
}

func TestARestrictedParentsTitleIsWithheldWhenItsColumnHoldsAnId(t *testing.T) {
	t.Parallel()
	_, batch, err := submit.Input{Relate: true, Filter: selection.Filter{Keys: []string{"OPS-1"}}, Location: writeFile(t,
		"Issue key,Issue id,Summary,Parent,Parent summary,Security Level\nOPS-1,101,Draft a letter,102,The merger,\nOPS-2,102,The merger,,,Staff\n",
	)}.Read(t.Context())
	if got, _ := protocol.PlainJSON(batch.Tickets); err != nil || strings.Contains(string(got), "merger") || !strings.Contains(string(got), `"parent":"OPS-2"`) {
		t.Errorf("got %s, %v", got, err)
	}
}
