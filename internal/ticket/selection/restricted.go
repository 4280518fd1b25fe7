package selection

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"strings"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// restrictedTitles maps the key of each restricted ticket to its title, escaped as in a JSON string.
type restrictedTitles map[string][]byte

func titlesOfRestricted(tickets []protocol.Ticket) restrictedTitles {
	titles := restrictedTitles{}
	for _, t := range tickets {
		if t.Title != "" && ticket.Restriction(t) != "" {
			quoted, _ := protocol.PlainJSON(t.Title) // Strings always encode.
			titles[t.Key] = quoted[1 : len(quoted)-1]
		}
	}
	return titles
}

// WithholdTitles takes the titles of the restricted ones among some tickets out of the chosen tickets' fields.
func WithholdTitles(among []protocol.Ticket, chosen []protocol.BatchTicket) {
	titles := titlesOfRestricted(among)
	for i := range chosen {
		chosen[i].Ticket = titles.removeFrom(chosen[i].Ticket)
	}
}

var jiraKey = regexp.MustCompile(`\pL[\pL\d_]*-\d+`)

// removeFrom takes the titles out of another ticket's fields, where Jira repeats them for a link, a parent or a subtask.
func (titles restrictedTitles) removeFrom(t protocol.Ticket) protocol.Ticket {
	if len(titles) == 0 {
		return t
	}
	named := map[string]bool{}
	// A column may give the parent or a link as an id, which only the planning fields have as a key.
	for _, link := range append([]protocol.Link{{Key: t.Parent}}, t.Links...) {
		if titles[link.Key] != nil {
			named[link.Key] = true
		}
	}
	for _, raw := range t.Fields {
		for _, key := range jiraKey.FindAll(raw, -1) {
			if titles[string(key)] != nil {
				named[string(key)] = true
			}
		}
	}
	if len(named) == 0 {
		return t
	}
	t.Fields = maps.Clone(t.Fields)
	for key := range named {
		for name, raw := range t.Fields {
			// A table has the parent's title in a column of its own, and JSON has it after the key.
			if title := string(titles[key]); string(raw) == `"`+title+`"` {
				delete(t.Fields, name)
			} else if bytes.Contains(raw, titles[key]) {
				t.Fields[name] = json.RawMessage(strings.ReplaceAll(string(raw), key+" "+title, key))
			}
		}
	}
	return t
}
