package github

import (
	"cmp"
	"encoding/json"

	"agentfleet/internal/ticket/planning"
	"agentfleet/protocol"
)

// milestone is an object, or a title that gh --jq picked from one.
type milestone struct {
	title name
	due   string
}

func (m *milestone) UnmarshalJSON(raw []byte) error {
	var dates struct {
		REST string `json:"due_on"`
		Due  string `json:"dueOn"`
	}
	// A title alone has no dates.
	_ = json.Unmarshal(raw, &dates)
	m.due = cmp.Or(dates.REST, dates.Due)
	return json.Unmarshal(raw, &m.title)
}

// reference is another issue: an object, or the address or number that gh --jq picked from one.
type reference struct {
	at    location
	state string
}

func (r *reference) UnmarshalJSON(raw []byte) error {
	var other identity
	// A reference that cannot be read has no number, and is left out.
	if json.Unmarshal(raw, &other.Number) != nil && json.Unmarshal(raw, &other.URL) != nil {
		_ = json.Unmarshal(raw, &other)
	}
	r.at, r.state = other.locate(), other.status()
	return nil
}

// key takes an issue that names no repository to be in the same one as the ticket.
func (r reference) key(repository string) string {
	if r.at.number <= 0 {
		return ""
	}
	// If the ticket's own key is only a number, the keys that it is looked up among are too.
	if repository != "" {
		repository = cmp.Or(r.at.repository, repository)
	}
	return issueKey(repository, r.at.number)
}

func (in issue) setPlan(t *protocol.Ticket) {
	t.Done = t.Status == "closed"
	t.Created = planning.Day(cmp.Or(in.RESTCreated, in.Created))
	// An issue has no due date of its own, and GitHub shows its milestone as past due.
	t.Due = planning.Day(in.Milestone.due)
	t.Parent = cmp.Or(in.Parent.key(t.Project), in.RESTParent.key(t.Project))
	add := func(kind protocol.LinkType, others ...reference) {
		for _, other := range others {
			t.Links = append(t.Links, protocol.Link{Type: kind, Key: other.key(t.Project), Status: other.state, Done: other.state == "closed"})
		}
	}
	add(protocol.BlockedBy, in.BlockedBy...)
	add(protocol.Blocks, in.Blocking...)
	add(protocol.Duplicates, in.DuplicateOf)
	t.Links = planning.DistinctLinks(t.Key, t.Links)
}
