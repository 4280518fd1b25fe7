package source

import (
	"bytes"
	"encoding/json"
	"strings"

	"agentfleet/internal/ticket/planning"
	"agentfleet/protocol"
)

// statesDone reports whether an object says that it is done or not, as every ticket that agentfleet writes does.
func statesDone(o object) bool {
	done := string(o.get("done"))
	return done == "true" || done == "false"
}

// setPlanning fills the planning field with that name, if the value has the form that agentfleet writes. It reports
// whether the field now holds all of the value. Other forms are read later from the extra fields, as a table's cells are.
func setPlanning(t *protocol.Ticket, field string, value json.RawMessage) (exact bool) {
	var text string
	switch planning.Role(field) {
	case planning.Done:
		return json.Unmarshal(value, &t.Done) == nil
	case planning.Estimate:
		var points *float64
		if exact = json.Unmarshal(value, &points) == nil && (points == nil || *points >= 0 && *points < planning.MaxPoints); exact {
			t.Points = points
		}
	case planning.Created:
		_ = json.Unmarshal(value, &text) // Any other value gives no day.
		t.Created = planning.Day(text)
		return text != "" && t.Created == text
	case planning.Due:
		_ = json.Unmarshal(value, &text) // Any other value gives no day.
		t.Due = planning.Day(text)
		return text != "" && t.Due == text
	case planning.Parent:
		// A bare number may be an id, or a key without its repository.
		if exact = json.Unmarshal(value, &text) == nil && planning.MayBeKey(text) && (isNumber(t.Key) || !isNumber(text)); exact {
			t.Parent = text
		}
	case planning.Links:
		t.Links, exact = nativeLinks(value)
	case planning.Attachments:
		var names []string
		if exact = json.Unmarshal(value, &names) == nil && !bytes.Contains(value, []byte("://")); exact && len(names) > 0 {
			t.Attachments = names
		}
	default:
	}
	return exact
}

func isNumber(text string) bool {
	return text != "" && strings.Trim(text, "0123456789") == ""
}

func nativeLinks(value json.RawMessage) (links []protocol.Link, exact bool) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.DisallowUnknownFields()
	// The decoder reads on after a member that it does not expect, so the links that have a key are still found.
	exact = decoder.Decode(&links) == nil
	for i, link := range links {
		links[i].Type = planning.LinkType(string(link.Type))
		exact = exact && links[i].Type == link.Type && link.Key != ""
	}
	return planning.DistinctLinks("", links), exact
}
