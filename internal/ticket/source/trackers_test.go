package source_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"agentfleet/internal/ticket/source"
	"agentfleet/protocol"
)

type (
	list   = []string
	fields = map[string]json.RawMessage
)

const (
	azure = `ID,Work Item Type,Title 1,Title 2,Assigned To,State,Tags,Area Path,Iteration Path,Description,Repro Steps
"7","Feature","Drop the <br> tag",,"lead-1 <lead-1@example.com>","Active","web; a, b","Shop\Web","Shop\R1","<div>One &amp; two</div><div>Three</div>",
"8","Bug",,"Crash",,"New",,"Shop","Shop\R1\Sprint 3",,"<ol><li>Open List&lt;T&gt;</li></ol>"
`
	gitLab = `Title,Description,Issue ID,URL,State,Assignee,Assignee Username,Milestone,Labels
Crash,'- first,4,https://git.example.com/shop/web/api/-/issues/4,Open,"Dev 1, Dev 2","dev-1, dev-2",1.0,"type::bug,needs review"
Export,,4,https://git.example.com/shop/app/-/issues/4,Closed,"One, Dev",dev-1,,
`
	linear = `"ID","Team","Title","Description","Status","Project","Assignee","Labels","Cycle Number","Cycle Name","Archived","Roadmaps"
"WEB-1","Web","'=SUM is wrong","'quoted'","Todo","Launch","dev-1@example.com","Bug, ui",3,,
"WEB-2","Web","Old",,"Done",,,"",2,"Polish","Sat Feb 11 2023"`

	jiraPage = `{"startAt":0,"total":1,"issues":[
{"self":"https://example.com/jira/rest/api/3/issue/1","key":"APP-1","fields":{"summary":"Export","assignee":null,
 "description":{"type":"doc","content":[{"type":"paragraph","content":[{"type":"text","text":"Café"}]}]},
 "customfield_7":[{"name":"S2","state":"active"}],"customfield_8":"Given a cart"}}
],"names":{"customfield_8":"Criteria"}}`
	jiraXML = `<?xml version="1.0" encoding="UTF-16"?>
<!-- RSS, generated -->
<rss version="0.92"><channel><title>Jira</title><issue start="0" end="1" total="1"/>
<item><title>[APP-1] Export</title><link>https://example.com/jira/browse/APP-1</link><key id="1">APP-1</key>
<description>&lt;p&gt;Caf&#233;&lt;/p&gt;</description><assignee accountid="-1">Non assigné</assignee>
<customfields>
<customfield key="com.pyxis.greenhopper.jira:gh-sprint"><customfieldname>Itération</customfieldname>
<customfieldvalues><customfieldvalue id="2">S2</customfieldvalue></customfieldvalues></customfield>
<customfield><customfieldname>Criteria</customfieldname><customfieldvalues><customfieldvalue>Given a cart</customfieldvalue></customfieldvalues></customfield>
</customfields></item></channel></rss>`

	ghOne    = `{"repository":{"nameWithOwner":"o/web"},"number":1,"title":"One","body":"","assignees":[],"url":"https://github.com/o/web/issues/1"}`
	ghTwo    = `{"number":1,"title":"Two","body":"","assignees":[],"url":"https://github.com/o/api/issues/1"}`
	ghIssues = "[" + ghOne + ",\n" + ghTwo + "]"
)

func wantFile(t *testing.T, file source.File, format string, notices ...string) {
	t.Helper()
	if file.Format != format || !slices.EqualFunc(file.Notices, notices, strings.Contains) {
		t.Errorf("got %s with the notices %q, want %s with %q", file.Format, file.Notices, format, notices)
	}
}

func TestAzureDevOps(t *testing.T) {
	file := read(t, azure)
	wantFile(t, file, "Azure DevOps CSV")
	wantTickets(t, file.Tickets, protocol.Ticket{
		Key: "7", Type: "Feature", Title: "Drop the <br> tag", Assignee: "lead-1 <lead-1@example.com>", Status: "Active", Project: "Shop",
		Labels: list{"web", "a, b"}, Sprints: list{`Shop\R1`}, Description: "One & two\nThree", Fields: fields{"Area Path": []byte(`"Shop\\Web"`)},
	}, protocol.Ticket{
		Key: "8", Parent: "7", Type: "Bug", Title: "Crash", Status: "New", Project: "Shop", Sprints: list{`Shop\R1\Sprint 3`}, Description: "1. Open List<T>",
		Fields: fields{"Area Path": []byte(`"Shop"`), "Repro Steps": []byte(`"1. Open List<T>"`)},
	})
}

func TestGitLab(t *testing.T) {
	file := read(t, gitLab)
	wantFile(t, file, "GitLab CSV")
	wantTickets(t, file.Tickets, protocol.Ticket{
		Key: "shop/web/api#4", Title: "Crash", Description: "- first", URL: "https://git.example.com/shop/web/api/-/issues/4", Status: "Open",
		Project: "shop/web/api", Assignee: "Dev 1, Dev 2", Sprints: list{"1.0"}, Labels: list{"type::bug", "needs review"}, Type: "bug",
		Fields: fields{"Assignee Username": []byte(`"dev-1, dev-2"`), "Assignees": []byte(`["Dev 1","Dev 2"]`)},
	}, protocol.Ticket{
		Key: "shop/app#4", Title: "Export", URL: "https://git.example.com/shop/app/-/issues/4", Status: "Closed", Done: true, Project: "shop/app",
		Assignee: "One, Dev", Fields: fields{"Assignee Username": []byte(`"dev-1"`)},
	})
	newer := read(t, "ID,IID,Title,Type,URL\n9001,4.0,Crash,Task,https://git.example.com/shop/app/-/work_items/4\n").Tickets[0]
	if newer.Key != "shop/app#4" || newer.Type != "Task" {
		t.Errorf("got %+v", newer)
	}
}

func TestLinear(t *testing.T) {
	file := read(t, linear)
	wantFile(t, file, "Linear CSV", "archived tickets count here")
	wantTickets(t, file.Tickets, protocol.Ticket{
		Key: "WEB-1", Project: "Web", Title: "=SUM is wrong", Description: "'quoted'", Status: "Todo", Assignee: "dev-1@example.com",
		Labels: list{"Bug", "ui"}, Type: "Bug", Sprints: list{"Cycle 3"}, Fields: fields{"Project": []byte(`"Launch"`), "Cycle Number": []byte(`"3"`)},
	}, protocol.Ticket{
		Key: "WEB-2", Project: "Web", Title: "Old", Status: "Done", Done: true, Sprints: list{"Polish"},
		Fields: fields{"Cycle Number": []byte(`"2"`), "Archived": []byte(`"Sat Feb 11 2023"`)},
	})
}

func TestJiraJSONAndXMLAgree(t *testing.T) {
	want := protocol.Ticket{
		Key: "APP-1", Title: "Export", Description: "Café", Project: "APP", Sprints: list{"S2"},
		URL: "https://example.com/jira/browse/APP-1", Fields: fields{"Criteria": []byte(`"Given a cart"`)},
	}
	for _, c := range []struct{ format, text string }{
		{"Jira JSON", jiraPage},
		{"Jira JSON", "[" + jiraPage + "]"},
		{"Jira XML", jiraXML},
		{"Jira XML", "This XML file has no style information.\n" + jiraXML},
	} {
		for _, text := range []string{c.text, utf16(unicode.LittleEndian, strings.ReplaceAll(c.text, "\n", "\r\n"))} {
			file := read(t, text)
			wantFile(t, file, c.format)
			wantTickets(t, file.Tickets, want)
		}
		if got := read(t, c.text, "description=criteria").Tickets[0].Description; got != "Given a cart" {
			t.Errorf("%s with --map: the description is %q", c.format, got)
		}
	}
}

func TestGitHubInEveryWrapping(t *testing.T) {
	for name, text := range map[string]string{
		"array":        ghIssues,
		"stream":       ghOne + "\n" + ghTwo,
		"joined pages": "[" + ghOne + "][" + ghTwo + "]",
		"slurped":      "[[" + ghOne + "],[" + ghTwo + "]]",
		"search":       `{"total_count":2,"incomplete_results":false,"items":` + ghIssues + "}",
		"GraphQL":      `{"data":{"repository":{"issues":{"totalCount":2,"nodes":` + ghIssues + "}}}}",
	} {
		t.Run(name, func(t *testing.T) {
			file := read(t, text)
			wantFile(t, file, "GitHub JSON")
			wantTickets(t, file.Tickets,
				protocol.Ticket{Key: "o/web#1", Title: "One", Project: "o/web", URL: "https://github.com/o/web/issues/1"},
				protocol.Ticket{Key: "o/api#1", Title: "Two", Project: "o/api", URL: "https://github.com/o/api/issues/1"})
		})
	}
}

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.ReplaceAll(format, "№", fmt.Sprint(i+1)))
	}
	return text.String()
}

func TestNoticesExplainACountThatDiffers(t *testing.T) {
	const table = "Summary,Issue key,Description,Assignee,Status,Points\nTotal,A-1\n"
	second := strings.ReplaceAll(jiraPage, "APP-1", "APP-2")
	for _, c := range []struct {
		name, text string
		tickets    int
		notices    list
	}{
		{"one page", strings.Replace(jiraPage, `"total":1`, `"total":117`, 1), 1, list{"it holds 1 of the 117 results"}},
		{"every page", strings.ReplaceAll(jiraPage+second, `"total":1`, `"total":2`), 2, nil},
		{"next token", strings.Replace(jiraPage, `"total":1`, `"nextPageToken":"x"`, 1), 1, list{"more follow"}},
		{"token and last page", strings.Replace(jiraPage, `"total":1`, `"isLast":false`, 1) + strings.Replace(second, `"total":1`, `"isLast":true`, 1), 2, nil},
		{"XML page", strings.Replace(jiraXML, `total="1"`, `total="9"`, 1), 1, list{"it holds 1 of the 9 results"}},
		{"incomplete search", `{"incomplete_results":true,"items":` + ghIssues + "}", 2, list{"incomplete"}},
		{"pull request", `{"total_count":2,"items":[` + ghOne + `,{"number":2,"pull_request":{}}]}`, 1, list{"pull requests are not tickets; left out: 1"}},
		{"gh defaults", numbered(`{"number":№,"title":"x"}`, 30), 30, list{"only one page", "add url", "no description", "no assignee"}},
		{"Jira's limit", table + numbered("x,B-№\n", 999), 1000, list{"Jira stops an export at 1000"}},
		{"total", table + "Total,1,,,,5\n", 1, list{"left out: Total (line 3)"}},
		{"total between parts", table + "Subtotal:,,,,,5\nTwo,A-2\n", 2, list{"left out: Subtotal: (line 3)"}},
		{"bare sum and footnote", table + ",,,,,5\n\nExported on Monday\n", 1, list{"left out: 5 (line 3), Exported on Monday (line 5)"}},
		{"ticket with a list", `{"items":[1],"key":"A-1","title":"One"}`, 1, list{"kept under fields"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			file := read(t, c.text)
			if len(file.Tickets) != c.tickets || !slices.EqualFunc(file.Notices, c.notices, strings.Contains) {
				t.Errorf("got %d tickets with the notices %q", len(file.Tickets), file.Notices)
			}
		})
	}
}

func TestSprintsInOneCell(t *testing.T) {
	for cell, want := range map[string]list{
		"Alpha;Beta":          {"Alpha", "Beta"},
		"Sprint 9, Sprint 10": {"Sprint 9", "Sprint 10"},
		"Sprint 9, extended":  {"Sprint 9, extended"},
		"1,5":                 {"1,5"},
	} {
		if got := read(t, "Key,Summary,Sprint\nA-1,One,\""+cell+"\"").Tickets[0].Sprints; !slices.Equal(got, want) {
			t.Errorf("%s gives %q", cell, got)
		}
	}
}

func TestAPageMayBeLargerThanATicket(t *testing.T) {
	t.Parallel()
	issue := `{"key":"A-№","title":"x"},` + strings.Repeat(" ", 1<<20)
	if file := read(t, `{"issues":[`+numbered(issue, 7)+`{"key":"B-1"}]}`); len(file.Tickets) != 8 {
		t.Errorf("got %d tickets", len(file.Tickets))
	}
}

func TestAttachmentsGiveJiraTablesTheirLinks(t *testing.T) {
	const text = "Issue key,Summary,Attachment\nA-1,One\nA-2,Two,1/Jan/26 9:00 AM;qa-1;a;b.png;https://one.example.com/secure/attachment/7/a.png\n"
	if got := read(t, text).Tickets[0]; got.URL != "https://one.example.com/browse/A-1" || !got.URLInferred {
		t.Errorf("got %+v", got)
	}
	if got := read(t, text+"B-1,Three,x;y;z;https://two.example.com/rest/api/3/attachment/content/8\n").Tickets[0].URL; got != "" {
		t.Errorf("with two sites, got %q", got)
	}
}
