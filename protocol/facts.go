package protocol

import (
	"encoding/json"
	"maps"
	"slices"
)

// Facts is what code works out about a batch's tickets when the batch is submitted. It covers the tickets that are not skipped.
type Facts struct {
	// Assignees is ordered by points, and then by tickets, the largest first.
	Assignees []Load `json:"assignees"`
	Waits     []Wait `json:"waits"`
	// Cycles holds groups of unfinished tickets that block each other. A group may include tickets outside the batch.
	Cycles [][]string `json:"cycles"`
	// Overdue names the unfinished tickets whose due date was before the day of the submission.
	Overdue []string `json:"overdue"`
	// Similar lists the tickets that have likely duplicates.
	Similar []Similar `json:"similar"`
	// Limited is copied from the Survey.
	Limited bool `json:"limited,omitempty"`
}

// Remove takes a ticket out of the facts that name it, and reports whether any did. The assignees' totals stay.
func (f *Facts) Remove(is func(key string) bool) (named bool) {
	names := func(key string) bool {
		found := is(key)
		named = named || found
		return found
	}
	f.Overdue = slices.DeleteFunc(f.Overdue, names)
	f.Waits = slices.DeleteFunc(f.Waits, func(w Wait) bool { return names(w.Key) || names(w.On) })
	f.Cycles = slices.DeleteFunc(f.Cycles, func(cycle []string) bool { return slices.ContainsFunc(cycle, names) })
	for i, similar := range f.Similar {
		f.Similar[i].Similar = slices.DeleteFunc(similar.Similar, func(twin Match) bool { return names(twin.Key) })
	}
	f.Similar = slices.DeleteFunc(f.Similar, func(s Similar) bool { return names(s.Key) || len(s.Similar) == 0 })
	return named
}

// Load is one person's share of a batch. The entry with an empty Name stands for the unassigned tickets.
type Load struct {
	Name    string `json:"name"`
	Tickets int    `json:"tickets"`
	// Points has an equal share of each ticket that several people are assigned to.
	Points float64 `json:"points"`
}

// Wait says that the ticket Key is blocked by the unfinished ticket On.
type Wait struct {
	Key string `json:"key"`
	On  string `json:"on"`
	// OnStatus is empty if the blocker was not found, so that it may well be finished.
	OnStatus string `json:"on_status"`
	OnTitle  string `json:"on_title,omitempty"`
	// Selected says whether the blocker is in the batch.
	Selected bool `json:"selected"`
}

// Similar lists the tickets that are most like the ticket Key, the closest first.
type Similar struct {
	Key     string  `json:"key"`
	Similar []Match `json:"similar"`
}

// Match is a ticket that resembles another.
type Match struct {
	Key string `json:"key"`
	// Score runs from 0, for nothing in common, to 1.
	Score float64 `json:"score"`
	// Title, Status and Done are set in a batch's facts, since the ticket may be outside the batch.
	Title  string `json:"title,omitempty"`
	Status string `json:"status,omitempty"`
	Done   bool   `json:"done,omitempty"`
}

// Survey is what a submitter has worked out from the whole export, of which a batch may be a small part. It also says
// that each ticket comes with its Related.
type Survey struct {
	// Cycles is as in Facts.
	Cycles [][]string `json:"cycles,omitempty"`
	// Limited says that a limit may have left out tickets that the filters chose.
	Limited bool `json:"limited,omitempty"`
}

// RelatedField is the name by which a placeholder reads a ticket's Related.
const RelatedField = "related"

// Related describes the tickets around one ticket, as they were when it was submitted.
type Related struct {
	Parent *Neighbour `json:"parent,omitempty"`
	// Blockers lists the unfinished ones first. MoreBlockers counts those that did not fit the list.
	Blockers     []Neighbour `json:"blockers,omitempty"`
	MoreBlockers int         `json:"more_blockers,omitempty"`
	Twins        []Neighbour `json:"twins,omitempty"`
}

// Forget removes the text of one of the ticket's related tickets, and returns that text.
func (t *Ticket) Forget(is func(key string) bool) (texts []string) {
	if t.Related == nil {
		return nil
	}
	blank := func(n *Neighbour) {
		if n == nil || !is(n.Key) {
			return
		}
		// An export may repeat the other ticket's title in a field, as Jira does in Parent summary.
		maps.DeleteFunc(t.Fields, func(_ string, value json.RawMessage) bool {
			var text string
			return json.Unmarshal(value, &text) == nil && text != "" && text == n.Title
		})
		texts, n.Title, n.Excerpt = append(texts, n.Title, n.Excerpt), "", ""
	}
	blank(t.Related.Parent)
	for _, list := range [][]Neighbour{t.Related.Blockers, t.Related.Twins} {
		for i := range list {
			blank(&list[i])
		}
	}
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// Neighbour is a ticket as seen from a related one. It has only a key if it was not found, and no text if it is restricted.
type Neighbour struct {
	Key    string `json:"key"`
	Title  string `json:"title,omitempty"`
	Status string `json:"status,omitempty"`
	Done   bool   `json:"done,omitempty"`
	// Excerpt is the start of the description of a parent or a twin.
	Excerpt string `json:"excerpt,omitempty"`
	// Score is a twin's, as in Match. It is not stored with the ticket, since an edit of any other ticket can change it.
	Score float64 `json:"score,omitempty"`
}
