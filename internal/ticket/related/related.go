// Package related finds the tickets around each ticket of a batch: its parent, its blockers and its likely duplicates.
// It looks in the whole export, of which the batch may be a small part.
package related

import (
	"slices"
	"strings"
	"unicode"

	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/screen"
	"agentfleet/internal/ticket/similar"
	"agentfleet/protocol"
)

const (
	// These sizes keep a ticket's neighbours from outweighing the ticket in a prompt.
	titleBytes, parentBytes, twinBytes = 200, 1500, 500
	// mostBlockers keeps one ticket of a request within the API's limit, and shownBlockers is how many a model sees.
	mostBlockers, shownBlockers = 10_000, 20
)

// Export is all the tickets that are known at a submission.
type Export struct {
	Tickets []protocol.Ticket
	// Screen redacts a neighbour's text before it is cut, since half of a secret would no longer be recognised.
	Screen screen.Screen
	// IncludeRestricted shows the text of a restricted parent or blocker. A restricted ticket is never a twin.
	IncludeRestricted bool
}

// Relate sets the Related of each chosen ticket that is not skipped. The export must include the chosen tickets.
func (e Export) Relate(chosen []protocol.BatchTicket) protocol.Survey {
	g := newGraph(e.Tickets, e.IncludeRestricted)
	var running []*protocol.Ticket
	var places []int
	for i := range chosen {
		if place, found := g.find(chosen[i].Key); found && !chosen[i].Skip {
			running, places = append(running, &chosen[i].Ticket), append(places, place)
		}
	}
	d := describer{Export: e, described: map[description]protocol.Neighbour{}}
	for i, twins := range similar.New(e.Tickets, places).Twins() {
		var around protocol.Related
		if parent := running[i].Parent; parent != "" {
			around.Parent = new(d.neighbour(g.edgeTo(protocol.Link{Key: parent}), parentBytes))
		}
		for _, blocker := range g.blockers[places[i]] {
			around.Blockers = append(around.Blockers, d.neighbour(blocker, 0))
		}
		slices.SortFunc(around.Blockers, unfinishedFirst)
		for _, match := range twins {
			twin := d.neighbour(g.edgeTo(protocol.Link{Key: match.Key}), twinBytes)
			twin.Score = match.Score
			around.Twins = append(around.Twins, twin)
		}
		running[i].Related = limited(around, mostBlockers)
	}
	return protocol.Survey{Cycles: g.cycles(places)}
}

// ForPrompt gives a Related as it is stored and shown to a model. It has no scores, and no order that comes from
// them, so it stays the same for as long as the related tickets do.
func ForPrompt(around *protocol.Related) *protocol.Related {
	if around == nil {
		return nil
	}
	shown := *around
	shown.Twins = slices.Clone(shown.Twins)
	for i := range shown.Twins {
		shown.Twins[i].Score = 0
	}
	slices.SortFunc(shown.Twins, unfinishedFirst)
	return limited(shown, shownBlockers)
}

// limited returns nil if the ticket has no neighbour.
func limited(around protocol.Related, blockers int) *protocol.Related {
	if around.Parent == nil && len(around.Blockers)+len(around.Twins) == 0 {
		return nil
	}
	if more := len(around.Blockers) - blockers; more > 0 {
		around.Blockers, around.MoreBlockers = around.Blockers[:blockers], around.MoreBlockers+more
	}
	return &around
}

func unfinishedFirst(a, b protocol.Neighbour) int {
	switch {
	case a.Done == b.Done:
		return strings.Compare(a.Key, b.Key)
	case a.Done:
		return 1
	}
	return -1
}

// describer makes each neighbour once, since a thousand tickets may share one large epic.
type describer struct {
	Export
	described map[description]protocol.Neighbour
}

type description struct{ place, excerptBytes int }

func (d describer) neighbour(to edge, excerptBytes int) protocol.Neighbour {
	if to.place == missing {
		return protocol.Neighbour{Key: to.link.Key, Status: to.link.Status, Done: to.link.Done}
	}
	id := description{to.place, excerptBytes}
	n, known := d.described[id]
	if known {
		return n
	}
	t := d.Tickets[to.place]
	text := protocol.Ticket{Key: t.Key, Status: t.Status}
	if d.IncludeRestricted || ticket.Restriction(t) == "" {
		if text.Title = t.Title; excerptBytes > 0 {
			text.Description = t.Description
		}
	}
	text = d.Screen.Redact(text)
	n = protocol.Neighbour{
		Key: t.Key, Title: start(text.Title, titleBytes), Status: start(text.Status, titleBytes), Done: t.Done,
		Excerpt: start(text.Description, excerptBytes),
	}
	d.described[id] = n
	return n
}

// start cuts a text between two words where it can, so that the server's own redaction still meets whole words.
func start(text string, limit int) string {
	if text = strings.TrimSpace(text); len(text) <= limit {
		return text
	}
	text = strings.ToValidUTF8(text[:limit], "")
	if end := strings.LastIndexFunc(text, unicode.IsSpace); end > limit/2 {
		text = text[:end]
	}
	return text + " …"
}
