package source_test

import (
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"agentfleet/internal/ticket/source"
	"agentfleet/protocol"
)

func read(t *testing.T, text string, mapped ...string) source.File {
	t.Helper()
	file, err := source.Read(strings.NewReader(text), "in", source.Options{Map: mapped})
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func wantTickets(t *testing.T, got []protocol.Ticket, want ...protocol.Ticket) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		gotJSON, _ := json.Marshal(got)
		wantJSON, _ := json.Marshal(want)
		t.Errorf("got  %s\nwant %s", gotJSON, wantJSON)
	}
}

// export uses ¦ as its separator, and has the awkward cases of a real Jira export.
const export = `Summary¦Issue key¦Issue Type¦Status¦Project key¦Project description¦Assignee¦Labels¦Labels¦Description¦Sprint¦Sprint¦Comment¦Comment¦Parent summary¦Custom field (Story Points)¦Component/s¦Component/s
"Export, then ""import"""¦APP-1¦Story¦To Do¦APP¦¦backend-1¦api¦"a,b"¦"Line one

{{code}} and ${HOME}"¦"[Q1] Sprint 2, extended"¦Sprint 3¦"20/Jul/23 3:25 PM;qa-1;Fails; see
the log"¦no date¦Reports¦3.0¦web¦
Café menu¦APP-2¦Bug¦Done¦APP¦¦¦¦¦¦¦Sprint 3¦¦¦¦¦¦
`

var exportTickets = []protocol.Ticket{
	{
		Key: "APP-1", Title: `Export, then "import"`, Type: "Story", Status: "To Do", Project: "APP", Assignee: "backend-1", Points: new(3.0),
		Labels: []string{"api", "a,b"}, Description: "Line one\n\n{{code}} and ${HOME}", Sprints: []string{"[Q1] Sprint 2, extended", "Sprint 3"},
		Comments: []protocol.Comment{{Date: "20/Jul/23 3:25 PM", Author: "qa-1", Body: "Fails; see\nthe log"}, {Body: "no date"}},
		Fields: map[string]json.RawMessage{
			"Parent summary": []byte(`"Reports"`), "Custom field (Story Points)": []byte(`"3.0"`), "Component/s": []byte(`["web"]`),
		},
	},
	{Key: "APP-2", Title: "Café menu", Type: "Bug", Status: "Done", Done: true, Project: "APP", Sprints: []string{"Sprint 3"}},
}

func separatedBy(separator string) string { return strings.ReplaceAll(export, "¦", separator) }

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestEveryWayOfSavingGivesTheSameTickets(t *testing.T) {
	clean := separatedBy(",")
	for name, text := range map[string]string{
		"clean":                 clean,
		"semicolons":            separatedBy(";"),
		"tabs":                  separatedBy("\t"),
		"space after separator": separatedBy(", "),
		"CRLF":                  strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                    strings.ReplaceAll(clean, "\n", "\r"),
		"no final newline":      strings.TrimSpace(clean),
		"BOM":                   "\ufeff" + clean,
		"BOM before a quote":    "\ufeff" + strings.Replace(clean, "Summary", `"Summary"`, 1),
		"UTF-16 LE":             utf16(unicode.LittleEndian, separatedBy("\t")),
		"UTF-16 BE":             utf16(unicode.BigEndian, clean),
		"short row":             strings.TrimRight(clean, ",\n"),
		"empty cells past end":  strings.TrimSpace(clean) + ",,,\n",
		"empty rows":            "\n\n" + strings.Replace(clean, "Café", "\n  \n,,,,\nCafé", 1) + ",,\n\n",
		"header case":           strings.Replace(clean, "Summary,Issue key,Issue Type", "SUMMARY , issue KEY,issue type", 1),
		"newer headers":         strings.Replace(clean, "Issue key,Issue Type", "Work item key,Work type", 1),
		"French headers":        strings.Replace(clean, "Summary,Issue key,Issue Type,Status", "Résumé,Clé de ticket,Type de ticket,E\u0301tat", 1),
		"title above":           "[Team] export of \"Sprint 3\"\nStatus,all\n,,,\n" + clean,
		"Excel's sep line":      "sep=;\n" + separatedBy(";"),
	} {
		t.Run(name, func(t *testing.T) {
			file := read(t, text)
			wantTickets(t, file.Tickets, exportTickets...)
			if file.Format != "Jira CSV" || len(file.Notices) > 0 {
				t.Errorf("format %q, notices %q", file.Format, file.Notices)
			}
		})
	}
}

func TestCurrentFieldsExport(t *testing.T) {
	file := read(t, "Issue Type,Issue key,Issue id,Summary,Assignee\nTask,OPS_2-7,10007,Rotate keys,ops-1\n")
	wantTickets(t, file.Tickets, protocol.Ticket{
		Key: "OPS_2-7", Title: "Rotate keys", Type: "Task", Project: "OPS_2", Assignee: "ops-1",
		Fields: map[string]json.RawMessage{"Issue id": []byte(`"10007"`)},
	})
	columns := []source.Column{
		{Field: "key", Header: "Issue key"},
		{Field: "title", Header: "Summary"},
		{Field: "type", Header: "Issue Type"},
		{Field: "assignee", Header: "Assignee"},
	}
	if !slices.Equal(file.Columns, columns) {
		t.Errorf("columns %v", file.Columns)
	}
	if len(file.Notices) != 1 || !strings.HasPrefix(file.Notices[0], "in: there is no description column") {
		t.Errorf("notices %q", file.Notices)
	}
}

func TestMapReplacesTheUsualColumns(t *testing.T) {
	file := read(t, "Nr;Name;Status;Stage;Now;Before;Labels\n7;Rotate keys;x;Open;S2;S1;\"a, b\"\n",
		"key=nr", "Title=Name", "status=Stage", "sprint=Before", "sprints=Now")
	wantTickets(t, file.Tickets, protocol.Ticket{
		Key: "7", Title: "Rotate keys", Status: "Open", Sprints: []string{"S1", "S2"}, Labels: []string{"a", "b"},
		Fields: map[string]json.RawMessage{"Status": []byte(`"x"`)},
	})
}

func TestJoinedExportsKeepTheirOwnColumns(t *testing.T) {
	file := read(t, "Summary,Issue key,Sprint,Status\nOne,A-1,S1,Done\n\ufeffSummary,Issue key,Sprint,Sprint,Status\nTwo,A-2,S1,S2,Open\n")
	wantTickets(t, file.Tickets,
		protocol.Ticket{Key: "A-1", Title: "One", Project: "A", Sprints: []string{"S1"}, Status: "Done", Done: true},
		protocol.Ticket{Key: "A-2", Title: "Two", Project: "A", Sprints: []string{"S1", "S2"}, Status: "Open"})
}

func TestDuplicatesCountOnce(t *testing.T) {
	file := read(t, "key,title,description,assignee\nA-1,One\nA-2,Two\nA-1,One\na-2,Changed\n")
	wantTickets(t, file.Tickets, protocol.Ticket{Key: "A-1", Title: "One", Project: "A"}, protocol.Ticket{Key: "A-2", Title: "Two", Project: "A"})
	want := []string{
		"in: duplicate tickets count once: A-1 (line 4)",
		"in: duplicate keys with different content count once, as they first appear; left out: a-2 (line 5)",
	}
	if !slices.Equal(file.Notices, want) {
		t.Errorf("notices %q", file.Notices)
	}
}

func TestTheExampleSprint(t *testing.T) {
	text, err := os.ReadFile("../../../examples/sprint.csv")
	if err != nil {
		t.Fatal(err)
	}
	file := read(t, string(text))
	if len(file.Tickets) != 30 || len(file.Notices) > 0 {
		t.Errorf("%d tickets, notices %q", len(file.Tickets), file.Notices)
	}
	for _, ticket := range file.Tickets {
		if !slices.Contains(ticket.Sprints, "Checkout Sprint 24") {
			t.Errorf("%s is in %q", ticket.Key, ticket.Sprints)
		}
	}
}
