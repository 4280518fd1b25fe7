package screen_test

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"agentfleet/config"
	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/screen"
	"agentfleet/internal/ticket/selection"
	"agentfleet/internal/ticket/source"
	"agentfleet/protocol"
)

func read(t testing.TB, export string, filter selection.Filter) []protocol.BatchTicket {
	t.Helper()
	file, err := source.Read(strings.NewReader(export), "export", source.Options{})
	if err != nil {
		t.Fatal(err)
	}
	tickets, err := filter.Apply(file.Tickets)
	if err != nil {
		t.Fatal(err)
	}
	return tickets
}

func asJSON[T any](t *testing.T, value T) string {
	t.Helper()
	text, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestEveryTextOfATicketIsRedactedTheSameWayEachTime(t *testing.T) {
	t.Parallel()
	const secret = "glpat-" + "Zq7x2Lm9Rt4Vb8Nc1Kd5"
	given := read(t, strings.ReplaceAll(`{"key": "PAY-1", "title": "§", "description": "Use §.", "status": "§", "type": "§", "project": "§",
		"sprints": ["§"], "assignee": "§", "labels": ["bug", "§"], "priority": "§", "url": "https://t.example.com/PAY-1?t=§",
		"comments": [{"author": "§", "date": "§", "body": "one\n§"}],
		"fields": {"§": 1, "Steps": [{"log": ["\"\u0067`+secret[1:]+`\"", true], "§": null}], "Card": 4012888888881881,
			"Custom field (Test password)": "maple42leaf", "Env": {"pwd": ["birch77leaf"]}, "Points":  [ 3.50, "\u00e9" ]}}`, "§", secret), selection.Filter{})[0]
	before := asJSON(t, given)

	pass := screen.Pass{Screen: screen.New(config.Redaction{})}
	got := pass.Ticket(given)
	if text := asJSON(t, got); regexp.MustCompile(`Zq7x|4012|leaf`).MatchString(text) || asJSON(t, given) != before {
		t.Errorf("a secret is left, or the original was changed: %s", text)
	}
	want := protocol.Screening{Secrets: 19, Kinds: map[string]int{"gitlab-pat": 16, "card-number": 1, "password": 2}}
	if !reflect.DeepEqual(pass.Counts, want) || string(got.Fields["Points"]) != `[ 3.50, "\u00e9" ]` {
		t.Errorf("counted %+v, and the points are %s", pass.Counts, got.Fields["Points"])
	}
	second := screen.Pass{Screen: pass.Screen}
	if again := second.Ticket(got); !reflect.DeepEqual(again, got) || !reflect.DeepEqual(second.Counts, want) {
		t.Errorf("a second pass gave %s and counted %+v", asJSON(t, again), second.Counts)
	}
}

func TestTheSettingsLeaveOutMore(t *testing.T) {
	t.Parallel()
	given := read(t, "Issue key,Summary,Assignee,Assignee Id,Comment,Custom field (Customer),Confidential,Points\n"+
		"CU-12,CU-345 wrote from ada@example.com,Ada,u-7,A remark,Acme,Yes,3\n", selection.Filter{})[0].Ticket
	s := screen.New(config.Redaction{
		Emails: true, Fields: []string{"customer", "Assignee", "comments", "confidential", "Repoter"},
		Patterns: []config.RedactPattern{{Kind: "customer", Match: regexp.MustCompile(`CU-\d+`)}},
	})
	const want = `{"key":"CU-12","title":"[REDACTED:customer] wrote from [REDACTED:email]","project":"CU","assignee":"[REDACTED:assignee]",` +
		`"done":false,"points":3,"fields":{"Points":"3"},"restricted":true}`
	if got := asJSON(t, s.Redact(given)); got != want {
		t.Errorf("got %s", got)
	}
	if got := s.Unmatched([]protocol.Ticket{given}); !reflect.DeepEqual(got, []string{"repoter"}) {
		t.Errorf("unmatched: %q", got)
	}
}

// In each export the first ticket is restricted and the second is not. All restricted text says "hush".
func TestRestrictedTextIsLeftOutOfEveryFormat(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name, export, reason string
		comments             int
	}{
		{"Jira JSON", `{"names": {"security": "Stufe"}, "issues": [
			{"key": "S-1", "fields": {"summary": "hush", "description": "hush", "labels": ["hush"], "security": {"name": "Staff"}}},
			{"key": "S-2", "fields": {"summary": "Open", "security": null, "parent": {"key": "S-1", "fields": {"summary": "hush"}},
				"issuelinks": [{"type": {"inward": "is blocked by"}, "inwardIssue": {"key": "S-1", "fields": {"summary": "hush"}}}],
				"comment": {"comments": [
					{"body": "for all", "jsdPublic": true, "visibility": null}, {"body": "hush", "visibility": {"type": "group", "value": "hr"}},
					{"body": "hush", "jsdPublic": false}, {"body": "Ready.\nagentfleet:0123456789abcdef", "jsdPublic": false},
					{"body": "hush", "properties": [{"key": "app", "value": 7}, {"key": "sd.public.comment", "value": {"internal": true}}]}]}}}]}`, "it is restricted", 3},
		{"Jira XML", `<rss><channel><item><key>S-1</key><summary>hush</summary><security id="7">Staff</security></item>
			<item><key>S-2</key><summary>Open</summary><comments><comment>for all</comment><comment rolelevel="Developers">hush</comment>
			<comment grouplevel="hr">hush</comment></comments></item></channel></rss>`, `it has the security level "Staff"`, 2},
		{"Jira CSV", "Issue key,Summary,Security Level,Parent key,Parent summary,Comment\nS-1,hush,Staff,,,hush\nS-2,Open,,S-1,hush,for all\n", `it has the security level "Staff"`, 0},
		{"German CSV", "Vorgangsschlüssel;Zusammenfassung;Sicherheitsstufe;Kommentar\nS-1;hush;Intern;\nS-2;Open;;for all\n", `it has the security level "Intern"`, 0},
		{"GitLab CSV", "IID,Title,URL,Confidential,Comments\n1,hush,https://git.example.com/hush,Yes,\n2,Open,,No,for all\n", "it is confidential", 0},
		{"a database's table", "key,title,security_level,comments\nS-1,hush,Staff,\nS-2,Open,,for all\n", `it has the security level "Staff"`, 0},
		{"a German sheet", "key;title;Is\u00a0confidential?;comments\nS-1;hush;WAHR;\nS-2;Open;FALSCH;for all\n", "it is confidential", 0},
		{"a custom field", "key,title,Custom field (Private),comments\nS-1,hush,x,\nS-2,Open,,for all\n", "it is private", 0},
		{"JSON Lines", `{"key": "S-1", "title": "hush", "confidential": true}
			{"key": "S-2", "title": "Open", "restricted": false, "Security": "high",
			"comments": ["for all", {"body": "hush", "internal": true}, {"body": "hush", "restricted": true}]}`, "it is confidential", 2},
	} {
		pass := screen.Pass{Screen: screen.New(config.Redaction{})}
		// The restricted ticket does not use up the limit.
		tickets := read(t, c.export, selection.Filter{Limit: 1})
		for i := range tickets {
			tickets[i] = pass.Ticket(protocol.BatchTicket{Ticket: tickets[i].Ticket})
		}
		if text := asJSON(t, tickets); strings.Contains(text, "hush") || !strings.Contains(text, "for all") || !tickets[0].Skip || tickets[1].Skip {
			t.Errorf("%s gave %s", c.name, text)
		}
		if reason := ticket.Restriction(tickets[0].Ticket); reason != c.reason || pass.Counts.RestrictedTickets != 1 || pass.Counts.RestrictedComments != c.comments {
			t.Errorf("%s: the reason is %q, and the counts %+v", c.name, reason, pass.Counts)
		}

		pass = screen.Pass{Screen: pass.Screen, IncludeRestricted: true}
		tickets = read(t, c.export, selection.Filter{IncludeRestricted: true})
		for i := range tickets {
			tickets[i] = pass.Ticket(tickets[i])
		}
		if text := asJSON(t, tickets); strings.Count(text, "hush") != strings.Count(c.export, "hush") || tickets[0].Skip {
			t.Errorf("%s with restricted text gave %s", c.name, text)
		}
	}
}

func BenchmarkTicket(b *testing.B) {
	export, err := os.ReadFile("../../../examples/sprint.csv")
	if err != nil {
		b.Fatal(err)
	}
	for _, secret := range []string{"", "\nIt fails with postgres://shop:tulip@db/orders and the card 4012 8888 8888 1881."} {
		b.Run(fmt.Sprint("secrets=", secret != ""), func(b *testing.B) {
			tickets, pass := read(b, string(export), selection.Filter{}), screen.Pass{Screen: screen.New(config.Redaction{})}
			for i := range tickets {
				tickets[i].Description += secret
				pass.Ticket(tickets[i])
			}
			for i := 0; b.Loop(); i++ {
				pass.Ticket(tickets[i%len(tickets)])
			}
		})
	}
}

func TestPlanningFieldsAndRelatedTicketsAreScreenedToo(t *testing.T) {
	t.Parallel()
	const card = "4012 8888 8888 1881"
	given := read(t, "Issue key,Summary,Attachment,Custom field (Story Points),Inward issue link (Blocks)\n"+
		"CU-1,One,01/Mar/26 9:00 AM;dev-1;refund "+card+".png;https://example.com/1,3,CU-2\n", selection.Filter{})[0].Ticket
	neighbour := protocol.Neighbour{Key: "CU-2", Title: "Card " + card, Excerpt: "A private remark"}
	given.Related = &protocol.Related{Parent: &neighbour, Blockers: []protocol.Neighbour{neighbour}, Twins: []protocol.Neighbour{neighbour}}
	if got := asJSON(t, screen.New(config.Redaction{}).Redact(given)); strings.Contains(got, card) || !strings.Contains(got, `"attachments":["refund [`) {
		t.Errorf("got %s", got)
	}
	s := screen.New(config.Redaction{Fields: []string{"attachments", "Story Points", "Inward issue link (Blocks)", "parent", "description"}})
	const want = `{"key":"CU-1","title":"One","project":"CU","done":false,` +
		`"related":{"twins":[{"key":"CU-2","title":"Card [REDACTED:card-number]","excerpt":"[REDACTED:description]"}]}}`
	if got := asJSON(t, s.Redact(given)); got != want {
		t.Errorf("got %s", got)
	}
}
