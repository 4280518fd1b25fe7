package jira

import (
	"cmp"
	"encoding/json"
	"strings"

	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/planning"
	"agentfleet/protocol"
)

// plan gathers the fields that decide a planning field together, and that may come in any order.
type plan struct {
	progress planning.Progress
	// epic is the key that the agile API gives in a field of its own.
	epic   string
	custom []planning.CustomField
}

// read takes from one field what it says about the plan.
func (p *plan) read(t *protocol.Ticket, id, name string, raw json.RawMessage, v value) {
	switch id {
	case "status":
		p.progress.Status, p.progress.Category = v.text(), cmp.Or(v.object.StatusCategory.category(), p.progress.Category)
	case "statusCategory":
		p.progress.Category = cmp.Or(p.progress.Category, v.object.Key, v.text())
	case "resolution":
		p.progress.Resolution = v.text()
	case "resolutiondate":
		p.progress.Resolution = cmp.Or(p.progress.Resolution, v.text())
	case "created":
		t.Created = planning.Day(v.text())
	case "duedate":
		t.Due = planning.Day(v.text())
	case "parent":
		t.Parent = v.object.Key
	case "epic":
		p.epic = v.object.Key
	case "attachment":
		t.Attachments = v.texts
	case "issuelinks":
		t.Links = planning.DistinctLinks(t.Key, links(raw))
	default:
		// A custom field's id differs between sites, so a field with no name is not guessed at.
		if name != id && len(v.texts) == 1 && strings.HasPrefix(id, "customfield_") {
			p.custom = append(p.custom, planning.CustomField{Name: name, Text: v.texts[0]})
		}
	}
}

func (p *plan) apply(t *protocol.Ticket) {
	t.Done, t.Parent = p.progress.Done(), cmp.Or(t.Parent, p.epic)
	planning.FromCustomFields(t, p.custom)
}

// links reads the issuelinks field. An entry holds only the other issue, under the name of the link's direction.
func links(raw json.RawMessage) (all []protocol.Link) {
	for _, item := range ticket.Items(raw) {
		var entry struct {
			Type    planning.JiraLink `json:"type"`
			Inward  *linkedIssue      `json:"inwardIssue"`
			Outward *linkedIssue      `json:"outwardIssue"`
		}
		// An entry with an unexpected member still names its issue.
		_ = json.Unmarshal(item, &entry)
		if other := cmp.Or(entry.Inward, entry.Outward); other != nil {
			status := other.Fields.Status
			all = append(all, protocol.Link{
				Type: entry.Type.Type(entry.Inward != nil), Key: other.Key, Status: status.Name,
				Done: planning.Progress{Status: status.Name, Category: status.Category.category()}.Done(),
			})
		}
	}
	return all
}
