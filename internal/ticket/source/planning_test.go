package source_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// plan writes a ticket's key and the planning fields that it has.
func plan(t protocol.Ticket) string {
	parts := []string{t.Key}
	add := func(has bool, text string) {
		if has {
			parts = append(parts, text)
		}
	}
	add(t.Done, "done")
	if t.Points != nil {
		add(true, fmt.Sprint("points=", *t.Points))
	}
	add(t.Created != "", "created="+t.Created)
	add(t.Due != "", "due="+t.Due)
	add(t.Parent != "", "parent="+t.Parent)
	for _, link := range t.Links {
		add(true, string(link.Type)+"="+link.Key)
		add(link.Status != "", fmt.Sprintf("(%s, %t)", link.Status, link.Done))
	}
	add(t.Attachments != nil, fmt.Sprintf("%q", t.Attachments))
	return strings.Join(parts, " ")
}

func wantPlans(t *testing.T, tickets []protocol.Ticket, want ...string) {
	t.Helper()
	var got []string
	for _, one := range tickets {
		got = append(got, plan(one))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

var planningFiles = []struct {
	name, text string
	mapped     list
	want       list
	notice     string
}{
	{
		name: "Jira CSV",
		text: `Summary,Issue key,Issue id,Status,Resolution,Created,Due date,Custom field (Story Points),Custom field (Story point estimate),Parent,` +
			`Custom field (Epic Link),Inward issue link (Blocks),Inward issue link (Blocks),Outward issue link (Blocks),Attachment,Status Category
One,A-1,101,Deploy,,20/Jul/23 3:25 PM,01/Aug/23 12:00 AM,,2.0,103,,102,B-7,,20/Jul/23 3:25 PM;dev-1;a;b.png;https://example.com/secure/attachment/1/x,Done
Two,A-2,102,Deploy,Fixed,,,5.0,8,999,A-3,998,,A-1,,In Progress
Three,A-3,103,Done,,,,,,999,,,,,,`,
		want: list{
			`A-1 done points=2 created=2023-07-20 due=2023-08-01 parent=A-3 blocked_by=A-2 blocked_by=B-7 ["a;b.png"]`,
			"A-2 points=5 parent=A-3 blocks=A-1", "A-3 done",
		},
		notice: `some blockers in "Inward issue link (Blocks)" are neither keys nor ids of tickets in this file, so they are not links: A-2`,
	},
	{
		name: "German Jira CSV",
		text: `Zusammenfassung;Vorgangsschlüssel;Vorgangs-ID;Status;Lösung;Erstellt;Fälligkeitsdatum;Benutzerdefinierte Felder (Story Points);Übergeordnet
Eins;A-1;101;Abnahme;Erledigt;05/Dez/25 09:00;02.01.2026;2,5;102
Zwei;A-2;102;Abnahme;Nicht erledigt;;;;`,
		want: list{"A-1 done points=2.5 created=2025-12-05 due=2026-01-02 parent=A-2", "A-2"},
	},
	{
		name: "Jira JSON",
		text: `{"issues":[{"key":"A-1","fields":{"summary":"One","status":{"name":"Deploy","statusCategory":{"key":"done","name":"Valmis"}},
"created":"2026-01-05T23:30:00.000-0800","duedate":"2026-02-01","customfield_1":3,"customfield_2":"A-8","customfield_3":40,
"attachment":[{"filename":"log.txt","content":"https://example.com/1"}],"issuelinks":[
{"type":{"name":"Blocks","inward":"is blocked by","outward":"blocks"},"inwardIssue":{"key":"A-2","fields":{"status":{"name":"Live","statusCategory":{"key":"done"}}}}},
{"type":{"name":"Blocks"},"outwardIssue":{"key":"A-3"}}]}},
{"key":"A-2","fields":{"summary":"Two","status":{"name":"Live"},"resolution":{"name":"Fixed"},"parent":{"key":"A-9"},"customfield_2":"A-8"}}],
"names":{"customfield_1":"Story Points","customfield_2":"Epic Link","customfield_3":"Business value"}}`,
		want: list{`A-1 done points=3 created=2026-01-05 due=2026-02-01 parent=A-8 blocked_by=A-2 (Live, true) blocks=A-3 ["log.txt"]`, "A-2 done parent=A-9"},
	},
	{
		name: "Jira JSON with no names", text: `{"key":"A-1","fields":{"summary":"One","customfield_1":3,"customfield_2":"A-8","epic":{"key":"A-7"}}}`,
		want: list{"A-1 parent=A-7"}, notice: "--map points=customfield_NUMBER",
	},
	{
		name: "mapped Jira JSON", text: `{"key":"A-1","fields":{"summary":"One","duedate":"2026-01-01","customfield_1":3,"customfield_2":"A-8","customfield_3":null}}
{"key":"A-2","fields":{"summary":"Two","customfield_3":"2026-05-06"}}`,
		mapped: list{"points=customfield_1", "parent=customfield_2", "due=customfield_3"}, want: list{"A-1 points=3 parent=A-8", "A-2 due=2026-05-06"},
	},
	{
		name: "Jira XML",
		text: `<rss><channel><item><key>A-1</key><summary>One</summary><status>Live</status><resolution id="1">Fixed</resolution>
<created>Mon, 5 Jan 2026 09:00:00 +0100</created><due></due><attachments><attachment name="log.txt"/></attachments>
<issuelinks><issuelinktype><name>Blocks</name><outwardlinks description="blocks"><issuelink><issuekey>A-3</issuekey></issuelink></outwardlinks>
<inwardlinks description="is blocked by"><issuelink><issuekey>A-2</issuekey></issuelink></inwardlinks></issuelinktype></issuelinks><customfields>
<customfield key="com.pyxis.greenhopper.jira:gh-epic-link"><customfieldname>Eepos</customfieldname>
<customfieldvalues><customfieldvalue key="A-9">Checkout</customfieldvalue></customfieldvalues></customfield>
<customfield><customfieldname>Story Points</customfieldname><customfieldvalues><customfieldvalue>3.0</customfieldvalue></customfieldvalues></customfield>
</customfields></item><item><key>A-2</key><summary>Two</summary><status>Live</status><resolution id="-1">Ratkaisematon</resolution></item></channel></rss>`,
		want: list{`A-1 done points=3 created=2026-01-05 parent=A-9 blocked_by=A-2 blocks=A-3 ["log.txt"]`, "A-2"},
	},
	{
		name: "GitHub",
		text: `[{"number":1,"title":"One","html_url":"https://github.com/o/r/issues/1","state":"closed","created_at":"2026-01-05T09:00:00Z",
"parent_issue_url":"https://api.github.com/repos/o/plans/issues/4","milestone":{"title":"M1","due_on":"2026-02-01T08:00:00Z"}},
{"number":2,"title":"Two","url":"https://github.com/o/r/issues/2","state":"OPEN","parent":{"number":1},"duplicateOf":null,
"blockedBy":{"nodes":[{"number":1,"state":"CLOSED"},{"number":5,"state":"OPEN","repository":{"nameWithOwner":"o/api"}}]},
"blocking":[{"url":"https://github.com/o/r/issues/3"}]}]`,
		want: list{
			"o/r#1 done created=2026-01-05 due=2026-02-01 parent=o/plans#4",
			"o/r#2 parent=o/r#1 blocked_by=o/r#1 (closed, true) blocked_by=o/api#5 (open, false) blocks=o/r#3",
		},
	},
	{
		name: "GitHub project", text: ghProject,
		want: list{"o/r#1 done points=3 due=2026-02-01", "PVTI_2"},
	},
	{
		name: "GitHub project from GraphQL",
		text: `{"data":{"organization":{"projectV2":{"items":{"nodes":[{"fieldValues":{"nodes":[{},{"name":"Done","field":{"name":"Status"}},
{"number":5,"field":{"name":"Story Points"}}]},"content":{"number":1,"title":"One","url":"https://github.com/o/r/issues/1"}}]}}}}}`,
		want: list{"o/r#1 done points=5"},
	},
	{
		name: "GitLab CSV",
		text: `ID,IID,Title,Type,URL,State,Created At (UTC),Due Date,Parent ID,Parent IID,Weight
901,1,One,Issue,https://example.com/g/p/-/issues/1,Closed,2026-01-05 09:00:00,2026-02-01,700,2,3
902,2,Two,Task,https://example.com/g/p/-/work_items/2,Open,,,901,1,
903,3,Three,Task,https://example.com/g/p/-/work_items/3,Open,,,800,9,`,
		want: list{"g/p#1 done points=3 created=2026-01-05 due=2026-02-01 parent=g&2", "g/p#2 parent=g/p#1", "g/p#3 parent=g/p#9"},
	},
	{name: "GitLab JSON", text: gitLabIssues, want: list{"g/p#1 done points=3 created=2026-01-05 due=2026-02-01 parent=g&2", "g/p#2"}},
	{
		name: "Linear",
		text: `ID,Team,Title,Status,Estimate,Created,Completed,Canceled,Parent issue,Related to,Blocked by,Duplicate of
W-1,Web,One,Live,2,Mon Jan 05 2026 09:00:00 GMT+0000 (GMT),2026-01-09T10:00:00.000Z,,W-3,W-2,"W-3, API-4",
W-2,Web,Two,Parked,,,,2026-01-09T10:00:00.000Z,,,,W-1
W-3,Web,Three,Live,,,,,,,,`,
		want: list{"W-1 done points=2 created=2026-01-05 parent=W-3 blocked_by=W-3 blocked_by=API-4 relates_to=W-2", "W-2 done duplicates=W-1", "W-3"},
	},
	{
		name: "Azure tree",
		text: `ID,Work Item Type,Title 1,Title 2,Title 3,State,Effort,Story Points,Created Date
1,Feature,One,,,Resolved,20,,1/25/2026 9:00:00 AM
2,Story,,Two,,Closed,,3,1/2/2026 9:00:00 AM
3,Task,,,Three,Removed,,,
4,Story,,Four,,New,,,
5,Feature,Five,,,New,,,`,
		want: list{"1 points=20 created=2026-01-25", "2 done points=3 created=2026-01-02 parent=1", "3 done parent=2", "4 parent=1", "5"},
	},
	{name: "Azure list", text: "ID,Work Item Type,Title,Parent,Size\n2,Requirement,Two,9.0,5\n", want: list{"2 points=5 parent=9"}},
	{
		name: "plain table",
		text: `Key,Title,Status,Done,Story points,Estimate,Due date,Depends on,Blocks,Links,Attachments
T-1,One,Open,x,"1,5",40,13/04/2026,t-2; T-3 (the schema),,https://example.com/design,"a.png, https://example.com/b.pdf?token=1"
T-2,Two,Done,no,,40,03/04/2026,none,T-1 and T-3,"duplicates T-1, is blocked by OPS-4",2
T-3,Three,Closed,,big,,soon,step 2 of the UTF-8 work,,,`,
		want: list{
			`T-1 done points=1.5 due=2026-04-13 blocked_by=T-2 blocked_by=T-3 ["a.png" "b.pdf"]`,
			"T-2 due=2026-04-03 blocks=T-1 blocks=T-3 duplicates=T-1 blocked_by=OPS-4", "T-3 done",
		},
		notice: "points that are not a number of 0 or more were left empty: T-3",
	},
	{
		name: "another column shows the order", text: "ID,Title,Due,Updated\n1,One,03/04/2026,04/25/2026 10:00\n",
		want: list{"1 due=2026-03-04"},
	},
	{
		name: "nothing shows the order", text: "ID,Title,Due\n1,One,03/04/2026\n2,Two,05/05/2026\n",
		want: list{"1", "2 due=2026-05-05"}, notice: `dates in "Due" were left empty, because the file does not show whether the day or the month comes first`,
	},
	{
		name: "a column has both orders", text: "ID,Title,Due\n1,One,03/04/2026\n2,Two,13/04/2026\n3,Three,04/13/2026\n",
		want: list{"1", "2 due=2026-04-13", "3 due=2026-04-13"}, notice: "whether the day or the month comes first",
	},
	{
		name: "mapped table", text: "ID,Title,Status,Points,Size,Shipped,Needs,After,Under\n1,One,Done,9,3,,2,#3,2\n2,Two,Open,9,,2026-01-05,,,\n",
		mapped: list{"points=Size", "done=Shipped", "blocked_by=Needs", "Blockers=After", "parent=Under"},
		want:   list{"1 points=3 parent=2 blocked_by=2 blocked_by=3", "2 done"},
	},
	{
		name: "JSON Lines",
		text: `{"key":"A-1","status":"Done","done":false,"points":0,"due":"2026-02-01","parent":"epic","links":[{"type":"is blocked by","key":"A-2"}]}
{"key":"A-2","status":"Done","points":"2,5","due":"31.12.2026","blocked_by":["A-1"],"attachments":["notes"]}
{"key":"A-3","done":"nearly","points":-1,"due":"next week","parent":"the checkout work","links":"see the wiki","attachments":{"count":2}}`,
		want: list{"A-1 points=0 due=2026-02-01 parent=epic blocked_by=A-2", `A-2 done points=2.5 due=2026-12-31 blocked_by=A-1 ["notes"]`, "A-3"},
	},
}

const (
	ghProject = `{"items":[{"assignees":["dev-1"],"content":{"type":"Issue","body":"Text","title":"One","number":1,"repository":"o/r",
"url":"https://github.com/o/r/issues/1"},"estimate":3,"id":"PVTI_1","iteration":{"title":"Week 2"},"labels":["bug"],"status":"Done","target date":"2026-02-01"},
{"content":{"type":"DraftIssue","body":"","title":"Two"},"id":"PVTI_2"},
{"content":{"type":"PullRequest","title":"Three","number":3},"id":"PVTI_3"}],"totalCount":3}`
	gitLabIssues = `[{"iid":1,"title":"One","description":"Text","state":"closed","web_url":"https://example.com/g/p/-/issues/1","weight":3,
"created_at":"2026-01-05T09:00:00.000Z","due_date":"2026-02-01","epic":{"iid":2,"url":"/groups/g/-/epics/2"},"labels":[{"name":"bug"}],
"milestone":{"title":"M1"},"assignees":[{"name":"Dev 1","username":"dev-1"}],"confidential":false},
{"iid":2,"title":"Two","state":"opened","web_url":"https://example.com/g/p/-/issues/2","weight":null,"epic":null,"assignee":null,"confidential":true}]`
)

func TestPlanningFields(t *testing.T) {
	for _, c := range planningFiles {
		t.Run(c.name, func(t *testing.T) {
			file := read(t, c.text, c.mapped...)
			wantPlans(t, file.Tickets, c.want...)
			if notices := strings.Join(file.Notices, "\n"); !strings.Contains(notices, c.notice) {
				t.Errorf("the notices %q lack %q", notices, c.notice)
			}
			written, err := protocol.PlainJSON(file.Tickets)
			must(t, err)
			wantTickets(t, read(t, string(written)).Tickets, file.Tickets...)
		})
	}
}

func TestTextInPlanningMembersIsKept(t *testing.T) {
	file := read(t, `{"key":"A-1","done":true,"due":"next week","parent":"the checkout work","links":[{"url":"https://example.com"}]}`)
	wantTickets(t, file.Tickets, protocol.Ticket{Key: "A-1", Project: "A", Done: true, Fields: map[string]json.RawMessage{
		"due": []byte(`"next week"`), "parent": []byte(`"the checkout work"`), "links": []byte(`[{"url":"https://example.com"}]`),
	}})
}

func TestWorkbookDatesComeFromTheirNumbers(t *testing.T) {
	book := excelize.NewFile()
	must(t, book.SetSheetRow("Sheet1", "A1", &list{"ID", "Title", "Due date"}))
	for i, format := range []string{"dd/mm/yyyy", "mm-dd-yy", "yy/mm/dd", "d-mmm", "General"} {
		row := fmt.Sprint(2*i + 2)
		style, err := book.NewStyle(&excelize.Style{CustomNumFmt: &format})
		must(t, err)
		must(t, book.SetSheetRow("Sheet1", "A"+row, &[]any{i + 1, format, 46115}))
		must(t, book.SetCellStyle("Sheet1", "C"+row, "C"+row, style))
	}
	packed, err := book.WriteToBuffer()
	must(t, err)
	wantPlans(t, read(t, packed.String()).Tickets, "1 due=2026-04-03", "2 due=2026-04-03", "3 due=2026-04-03", "4 due=2026-04-03", "5 due=2026-04-03")
}

func TestGitHubProject(t *testing.T) {
	file := read(t, ghProject)
	wantFile(t, file, "GitHub Projects JSON", "pull requests are not tickets")
	if got := file.Tickets[0]; got.Description != "Text" || got.Assignee != "dev-1" || got.Type != "bug" || !slices.Equal(got.Sprints, list{"Week 2"}) {
		t.Errorf("got %+v", got)
	}
}

func TestGitLabJSON(t *testing.T) {
	file := read(t, gitLabIssues)
	wantFile(t, file, "GitLab JSON")
	got := file.Tickets[0]
	if got.Description != "Text" || got.Assignee != "Dev 1" || got.Type != "bug" || got.Project != "g/p" || !slices.Equal(got.Sprints, list{"M1"}) {
		t.Errorf("got %+v", got)
	}
	if ticket.Restriction(got) != "" || ticket.Restriction(file.Tickets[1]) != "it is confidential" {
		t.Errorf("only the second ticket is confidential: %+v", file.Tickets)
	}
}

func TestTranslatedHeaders(t *testing.T) {
	for header, format := range map[string]string{
		"Zusammenfassung,Vorgangsschlüssel,Zugewiesene Person,Beschreibung,Sprint": "Jira CSV",
		"요약,이슈 키,담당자,설명,스프린트":                                                      "Jira CSV",
		"要約,課題キー,担当者,説明,スプリント":                                                     "Jira CSV",
		"Тема,Ключ задачи,Исполнитель,Описание,Спринт":                             "Jira CSV",
		"Título,ID,Responsable,Descripción,Sprint":                                 "CSV",
	} {
		file := read(t, header+"\nOne,A-1,dev-1,Text,S1\n")
		wantFile(t, file, format)
		wantTickets(t, file.Tickets, protocol.Ticket{Key: "A-1", Title: "One", Project: "A", Assignee: "dev-1", Description: "Text", Sprints: list{"S1"}})
	}
}

func TestAListBesideTheTableIsLeftOut(t *testing.T) {
	file := read(t, workbook(t, sheet{name: "S", csv: "ID,Title,Description,Assignee\n1,One,,,,Open\n,,,,,Review\n2,Two,,,,Done\n"}))
	wantFile(t, file, "Excel workbook", "were left out (give a column a header to read it): G3, G4, G5")
	wantTickets(t, file.Tickets, protocol.Ticket{Key: "1", Title: "One"}, protocol.Ticket{Key: "2", Title: "Two"})
}

func TestSeveralPeopleAndAnOwnerAreAssignees(t *testing.T) {
	for _, text := range []string{`{"key":"A-1","assignee":["dev-1","dev-2"]}`, "Key,Title,Owner\nA-1,One,\"dev-1, dev-2\"\n"} {
		if got := read(t, text).Tickets[0].Assignee; got != "dev-1, dev-2" {
			t.Errorf("%s gave %q", text, got)
		}
	}
}
