package source_test

import (
	"fmt"
	"strings"
	"testing"

	"agentfleet/internal/text/option"
	"agentfleet/internal/ticket/source"
)

func repeated(count int, format, separator string) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = fmt.Sprintf(format, i+1)
	}
	return strings.Join(parts, separator)
}

const oneJiraIssue = `{"key": "OPS-1", "fields": {"summary": "One", "customfield_1": 3}}`

func TestANoticeOfMissingTicketsIsRecognisedAndComesFirst(t *testing.T) {
	t.Parallel()
	for name, export := range map[string]string{
		"a total":              `{"total": 117, "issues": [` + oneJiraIssue + `]}`,
		"a further page":       `{"isLast": false, "nextPageToken": "x", "issues": [` + oneJiraIssue + `]}`,
		"an incomplete search": `{"total_count": 1, "incomplete_results": true, "items": [{"number": 1, "title": "One"}]}`,
		"a page of GitHub":     "[" + repeated(30, `{"number": %d, "title": "One"}`, ",") + "]",
		"a page of GitLab":     "[" + repeated(20, `{"iid": %d, "title": "One"}`, ",") + "]",
		"Jira's limit":         "Issue key,Summary,Issue id\n" + repeated(1000, "OPS-%d,One,%[1]d", "\n"),
	} {
		file, err := source.Read(strings.NewReader(export), "export", source.Options{Names: option.Fields})
		if err != nil || len(file.Notices) < 2 || !source.IsPartial(file.Notices[0]) || source.IsPartial(file.Notices[1]) {
			t.Errorf("%s: got %q, %v", name, file.Notices, err)
		}
		if all := strings.Join(file.Notices, "\n"); strings.Contains(all, "--") {
			t.Errorf("%s: a notice for a page names a flag: %s", name, all)
		}
	}
}

func TestMessagesNameTheOptionsAsTheReaderKnowsThem(t *testing.T) {
	t.Parallel()
	const table = "Issue key,Summary\nOPS-1,One\n"
	for _, c := range []struct{ export, mapped, flags, fields string }{
		{table, "", "use --map description=COLUMN", "use description=COLUMN in Columns (under More options)"},
		{table, "title", `like --map "title=Short name"`, "like title=Short name in Columns"},
		{table, "titel=Summary", "--map: a ticket has no field", "Columns: a ticket has no field"},
		{table, "title=Nowhere", "--map title: there is no column", "Columns title: there is no column"},
		{"A,B\n1,2\n", "", "--map key=COLUMN --map title=COLUMN", "key=COLUMN and title=COLUMN in Columns"},
		{`{"title": "One"}`, "", "--map key=NAME", "key=NAME in Columns"},
		{`{"key": "A-1", "title": "One", "size": 1}`, "", "--map FIELD=NAME", "FIELD=NAME in Columns"},
		{`{"idList": "1", "name": "One"}`, "", "--map FIELD=COLUMN", "FIELD=COLUMN in Columns"},
		{`{"repository_url": "x", "title": "One"}`, "", "export it with --json number,url and", "export it with its number, its url and"},
	} {
		for names, want := range map[option.Names]string{option.Flags: c.flags, option.Fields: c.fields} {
			file, err := source.Read(strings.NewReader(c.export), "export", source.Options{Map: strings.Fields(c.mapped), Names: names})
			if got := fmt.Sprint(file.Notices, err); !strings.Contains(got, want) || names == option.Fields && strings.Contains(got, "--") {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	}
}

func TestANoticeNeverQuotesHalfASecret(t *testing.T) {
	t.Parallel()
	lead := strings.Repeat("word ", 9)
	for _, secret := range []string{"4012 8888 8888 1881", "inhouse-4012-0123456789-0123456789"} {
		file, err := source.Read(strings.NewReader("Summary,Issue key,Description,Assignee\nOne,OPS-1,,\n"+lead+secret+"\n"), "export", source.Options{})
		if got := strings.Join(file.Notices, "\n"); err != nil || !strings.Contains(got, lead) || strings.Contains(got, "4012") {
			t.Errorf("got %s, %v", got, err)
		}
	}
}
