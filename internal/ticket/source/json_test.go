package source_test

import (
	"encoding/json"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"agentfleet/protocol"
)

func TestNativeTicketsComeBackUnchanged(t *testing.T) {
	var lines strings.Builder
	for _, ticket := range exportTickets {
		if err := json.NewEncoder(&lines).Encode(ticket); err != nil {
			t.Fatal(err)
		}
	}
	array, err := json.Marshal(exportTickets)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"lines":      lines.String(),
		"CRLF":       "\ufeff\r\n" + strings.ReplaceAll(lines.String(), "\n", "\r\n\r\n"),
		"UTF-16":     utf16(unicode.LittleEndian, lines.String()),
		"array":      string(array),
		"pretty":     strings.ReplaceAll(lines.String(), `,"status"`, ",\n  \"status\""),
		"name case":  strings.ReplaceAll(lines.String(), `"title"`, `"Title"`),
		"null value": strings.ReplaceAll(lines.String(), `"title"`, `"url":null,"title"`),
	} {
		t.Run(name, func(t *testing.T) {
			file := read(t, text)
			wantTickets(t, file.Tickets, exportTickets...)
			if file.Format != "JSON Lines" || len(file.Notices) > 0 {
				t.Errorf("format %q, notices %q", file.Format, file.Notices)
			}
		})
	}
}

func TestAnInferredURLStaysInferred(t *testing.T) {
	file := read(t, `{"key":"1","title":"One","url":"https://example.com/1","url_inferred":true}`)
	wantFile(t, file, "JSON Lines")
	wantTickets(t, file.Tickets, protocol.Ticket{Key: "1", Title: "One", URL: "https://example.com/1", URLInferred: true})
}

func TestHandWrittenJSON(t *testing.T) {
	file := read(t, `{"key": 12, "name": "One", "sprint": "S1", "priority": 2, "comments": ["Why?"], "points": 3, "team": "web"}`, "title=Name")
	wantTickets(t, file.Tickets, protocol.Ticket{
		Key: "12", Title: "One", Sprints: []string{"S1"}, Priority: "2", Points: new(3.0), Comments: []protocol.Comment{{Body: "Why?"}},
		Fields: map[string]json.RawMessage{"points": []byte("3"), "team": []byte(`"web"`)},
	})
	if len(file.Notices) != 1 || !strings.HasSuffix(file.Notices[0], ": team") {
		t.Errorf("notices %q", file.Notices)
	}
}
