package source_test

import (
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/source"
	"agentfleet/protocol"
)

const (
	jiraHeader = "Issue key,Summary,Description\n"
	oneTicket  = `{"key":"A-1","title":"One"}` + "\n"
)

func TestRefusalsNameTheCause(t *testing.T) {
	for _, c := range []struct{ name, text, mapped, want string }{
		{"empty", " \n", "", "in: the file is empty"},
		{"header only", jiraHeader, "", "in: the file holds no tickets"},
		{"empty array", "[]", "", "in: the file holds no tickets"},
		{"prose", "Dear team\nhello\n", "", "in: this is not a format that can be read"},
		{"xls", "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "", "an Excel workbook (.xls"},
		{"cut workbook", "PK\x03\x04\x14\x00", "", "the workbook is damaged or cut short"},
		{"cut XML", "<!-- RSS -->\n<rss><channel><item><key>A-1</key></item>", "", "in, line 2: the XML is broken or cut short"},
		{"Windows-1252 XML", "<rss>\n<item><key>A-1</key><summary>Caf\xe9</summary></item></rss>", "", "in, line 2: the text is not valid UTF-8"},
		{"news feed", "<rss><channel><item><title>News</title></item></channel></rss>", "", "not Jira's export"},
		{"other XML", "<project>\n<name>x</name></project>", "", "XML other than Jira's"},
		{"cut page", `{"startAt":0,"issues":[{"key":"A-1"`, "", "the file may be cut short"},
		{"empty page", `{"issues":[],"isLast":true}`, "", "the file holds no tickets"},
		{"Jira ids only", "{\"issues\":[\n{\"id\":\"7\"}]}", "", "in, line 2: the Jira issue lacks its key or its fields"},
		{"Jira error", `{"errorMessages":["Bad JQL"],"errors":{}}`, "", `an error from the tracker, not an export: ["Bad JQL"]`},
		{"GitHub error", `{"message":"Not Found","documentation_url":"x"}`, "", "an error from the tracker"},
		{"altered GitHub", `[{"number":1,"title":["One"]}]`, "", `"title" is not as GitHub writes it`},
		{"pull requests", `[{"number":1,"title":"One","url":"https://github.com/o/r/pull/1"}]`, "", "only pull requests"},
		{"map to unknown Jira field", `{"key":"A-1","fields":{"summary":"One","duedate":"x"}}`, "status=dudate", `did you mean "duedate"?`},
		{"deep arrays", strings.Repeat("[", 50) + "{}", "", "nested deeper than the limit"},
		{"note between tickets", jiraHeader + "A-1,One\nthe rest of a cell\nA-2,Two\n", "", `in, line 3: the row "the rest of a cell" has no title`},
		{"gzip", "\x1f\x8b\x08", "", "a gzip archive"},
		{"login page", "<!DOCTYPE html>\n<html>", "", "a web page"},
		{"UTF-16 with no BOM", utf16(unicode.LittleEndian, jiraHeader)[2:], "", "UTF-16 with no byte-order mark"},
		{"Windows-1252", "Title\n" + jiraHeader + "A-1,One,\"a\nb\"\nA-2,Caf\xe9\n", "", "in, line 5: the text is not valid UTF-8"},
		{"Windows-1252 after a BOM", "\ufeff" + jiraHeader + "A-2,Caf\xe9\n", "", "in, line 2: the text is not valid UTF-8"},
		{"Windows-1252 header", "R\xe9sum\xe9,Cl\xe9 de ticket\n", "", "in, line 1: the text is not valid UTF-8"},
		{"Windows-1252 JSON", oneTicket + "{\"key\":\"A-2\",\"title\":\"Caf\xe9\"}", "", "in, line 2: the text is not valid UTF-8"},
		{"UTF-16 JSON with no BOM", utf16(unicode.LittleEndian, oneTicket)[2:], "", "UTF-16 with no byte-order mark"},
		{"Windows-1252 far down", jiraHeader + "A-1,One" + strings.Repeat(" ", 1<<20) + "\nA-2,Caf\xe9\n", "", "in, line 3: the text is not valid UTF-8"},
		{"the same in JSON", oneTicket + strings.Repeat(" ", 1<<20) + "{\"key\":\"Caf\xe9\"}", "", "in, line 2: the text is not valid UTF-8"},
		{"the same in XML", "<rss>" + strings.Repeat(" ", 1<<20) + "\n<item><key>Caf\xe9</key></item></rss>", "", "in, line 2: the text is not valid UTF-8"},
		{"PDF", "%PDF-1.7\n\xe2\xe3", "", "a PDF"},
		{"no key column", "Export\nSummary,Status\nOne,Done\n", "", "in, line 2: no column holds the ticket's key"},
		{"no title column", "Issue key,Parent summary\nA-1,One\n", "", "--map title=COLUMN. The columns are: Issue key, Parent summary"},
		{"no title in Spanish", "ID,Trabajo,Descripción,Estado\n1,Uno\n", "", "no column holds the ticket's title"},
		{"unknown language", "Yhteenveto,Asian avain,Tila\nYksi,A-1\n", "", "a language that is not known; export in English, or name the columns with --map key="},
		{"Trello", `{"name":"Board","labels":[{"name":"x"}],"cards":[{"name":"One","idList":"1"}]}`, "", "the JSON of Trello, which is not supported"},
		{"Asana", `{"data":[{"gid":"1","name":"One","assignee":{"name":"x"}}]}`, "", "the JSON of Asana"},
		{"altered GitLab", `[{"iid":1,"title":["One"]}]`, "", `"title" is not as GitLab writes it`},
		{"no key", jiraHeader + "A-1,One\n,Two\n", "", `in, line 3: the row "Two" has no key`},
		{"unquoted comma", jiraHeader + "A-1,One, two,Text\n", "", "in, line 2: the row has 4 cells and the header 3"},
		{"bare quote", jiraHeader + "A-1,A 5\" screen\n", "", "in, line 2: a cell holds a quote mark"},
		{"unclosed quote", jiraHeader + "A-1,One\nA-2,\"Two\nA-3,Three\n", "", "in, line 3: a quoted cell is not closed"},
		{"too wide", jiraHeader + "A-1,One" + strings.Repeat(",", 20_000), "", "limit of 16384 columns"},
		{"too large", jiraHeader + "A-1,One," + strings.Repeat("x", protocol.MaxTicketBytes), "", "in, line 2: ticket A-1 is"},
		{"map without column", jiraHeader, "title", "names no column"},
		{"map of unknown field", jiraHeader, "titel=Summary", `did you mean "title"?`},
		{"map to unknown column", jiraHeader + "A-1,One\n", "description=Descripton", `no column "Descripton"; did you mean "Description"?`},
		{"map to unknown name", oneTicket, "status=stage", `no ticket has "stage"`},
		{"cut JSON", oneTicket + "\n" + `{"key":"A-2",` + "\n" + oneTicket, "", "in, line 3: the ticket is not valid JSON"},
		{"cut array", "[\n" + oneTicket, "", "the file may be cut short"},
		{"comment above JSON", "// tickets\n" + oneTicket, "", "in, line 1: text stands above the JSON"},
		{"not an object", oneTicket + "42\n", "", "in, line 2: this is not a ticket"},
		{"JSON with no key", "[\n" + oneTicket + ",\n{\n\"title\":\"Two\"}]", "", `in, line 4: the ticket has no "key"`},
		{"object for text", `{"key":"A-1","title":"One","assignee":{"name":"x"}}`, "", `"assignee" must be text`},
		{"objects for labels", `{"key":"A-1","title":"One","labels":[{"name":"x"}]}`, "", `"labels" must be a list of texts`},
		{"comment with no body", `{"key":"A-1","title":"One","comments":[{"text":"x"}]}`, "", `"comments" must be`},
		{"field twice", `{"key":"A-1","title":"One","key":"A-2"}`, "", "gives its key twice"},
	} {
		t.Run(c.name, func(t *testing.T) {
			file, err := source.Read(strings.NewReader(c.text), "in", source.Options{Map: strings.Fields(c.mapped)})
			if err == nil || !strings.Contains(err.Error(), c.want) || file.Tickets != nil {
				t.Errorf("got %d tickets and the error %v, want %q", len(file.Tickets), err, c.want)
			}
		})
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("x", len(p))), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	for _, c := range []struct{ name, start, want string }{
		{"cell", jiraHeader + "A-1,One,\"a\nb\"\nA-2,", "line 4: the ticket is above the limit of 1 MiB"},
		{"quoted cell", jiraHeader + "A-1,One\n\"", "line 3: the ticket is above the limit of 1 MiB"},
		{"JSON text", oneTicket + `{"key":"`, "line 2: the ticket is above the limit of 1 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			_, err := source.Read(io.MultiReader(strings.NewReader(c.start), endless{}), "in", source.Options{})
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{separatedBy(";"), oneTicket, "[" + oneTicket + "]", "title\n" + jiraHeader + "A-1,One\n", jiraPage, jiraXML, ghIssues, azure, gitLab, linear} {
		f.Add(seed)
	}
	for _, file := range planningFiles {
		f.Add(file.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := source.Read(strings.NewReader(text), "in", source.Options{})
		if (err == nil) != (len(file.Tickets) > 0) {
			t.Fatalf("%d tickets with the error %v", len(file.Tickets), err)
		}
		seen := map[string]bool{}
		for _, read := range file.Tickets {
			if err := ticket.Check(read); err != nil || seen[read.Key] {
				t.Fatalf("%q is repeated or invalid: %v", read.Key, err)
			}
			seen[read.Key] = true
		}
	})
}
