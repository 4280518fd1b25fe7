package tracker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

const (
	// mostLinked bounds the parents and blockers of the chosen tickets that are fetched.
	mostLinked = 2000
	// A chain of blockers is followed for chainDepth links from a chosen ticket, and through mostChained further tickets.
	chainDepth  = 5
	mostChained = 200
)

// linker is a tracker that gives tickets by their keys.
type linker interface {
	// isKey reports whether a text is a key of this tracker, and so is safe in a query or a path.
	isKey(text string) bool
	// byKeys passes each issue that it can fetch to take, with the key that was asked for. The others go to the lookups' notice.
	byKeys(ctx context.Context, keys []string, tries *lookups, take func(key string, t protocol.Ticket))
	// addBlockers completes a ticket's links, if the tracker keeps them apart from the issue.
	addBlockers(ctx context.Context, t *protocol.Ticket, tries *lookups)
}

// Linked fetches the parents and blockers of the chosen tickets that will run and are unfinished, and the unfinished
// blockers behind those. It gives the ones that are not among the listed tickets, without their comments. A moved
// issue keeps the key by which its link names it. What cannot be fetched is left out, and named in a notice.
//
// The tickets must come from Read or Fetch of the same Trackers. GitHub lists an issue's blockers only on request, so
// Linked adds them to the links of the listed and chosen tickets that it passes through.
func (t *Trackers) Linked(ctx context.Context, listed []protocol.Ticket, chosen []protocol.BatchTicket) (linked []protocol.Ticket, notices []string) {
	w := &linkWalk{tries: t.newLookups(), tickets: map[string]*protocol.Ticket{}, followed: map[string]bool{}}
	for i := range listed {
		w.tickets[ticket.Fold(listed[i].Key)] = &listed[i]
	}
	var start []*protocol.Ticket
	for i := range chosen {
		if next := &chosen[i]; !next.Skip && !next.Done {
			key := ticket.Fold(next.Key)
			w.tickets[key], w.followed[key], start = &next.Ticket, true, append(start, &next.Ticket)
		}
	}
	if len(start) == 0 {
		return nil, nil
	}
	var err error
	if w.tracker, err = t.linkerOf(start[0].Key); err != nil {
		return nil, []string{fmt.Sprintf("parents and blockers were not fetched: %v", err)}
	}
	w.walk(ctx, start)
	for _, fetched := range w.fetched {
		linked = append(linked, *fetched)
	}
	return linked, w.tries.notices()
}

func (t *Trackers) linkerOf(key string) (linker, error) {
	if gitHubKey.MatchString(key) {
		return t.gitHub()
	}
	return t.jira()
}

// linkWalk follows blockers breadth first, so that a limit cuts off the tickets that are farthest from the batch.
type linkWalk struct {
	tracker linker
	tries   *lookups
	// tickets has an entry, by folded key, for each ticket that is known or was asked for. The entry is nil if none came.
	tickets  map[string]*protocol.Ticket
	followed map[string]bool
	fetched  []*protocol.Ticket
}

func (w *linkWalk) walk(ctx context.Context, chosen []*protocol.Ticket) {
	blockers := w.openBlockers(ctx, chosen)
	direct := slices.Clone(blockers)
	for _, t := range chosen {
		if t.Parent != "" {
			direct = append(direct, t.Parent)
		}
		direct = append(direct, blockerKeys(t, true)...)
	}
	w.fetch(ctx, direct, mostLinked, fmt.Errorf("the limit is %d parents and blockers", mostLinked))

	room, tooLong := mostChained, fmt.Errorf("chains of blockers are followed for %d links and %d tickets", chainDepth, mostChained)
	for depth := 2; len(blockers) > 0; depth++ {
		if depth > chainDepth {
			room = 0
		}
		blockers = w.openBlockers(ctx, w.follow(blockers))
		room -= w.fetch(ctx, blockers, room, tooLong)
	}
}

// follow gives the unfinished tickets among the keys, each only the first time that it is met.
func (w *linkWalk) follow(keys []string) (unfinished []*protocol.Ticket) {
	for _, key := range keys {
		key = ticket.Fold(key)
		if t := w.tickets[key]; t != nil && !t.Done && !w.followed[key] {
			w.followed[key], unfinished = true, append(unfinished, t)
		}
	}
	return unfinished
}

func (w *linkWalk) openBlockers(ctx context.Context, tickets []*protocol.Ticket) (keys []string) {
	for _, t := range tickets {
		w.tracker.addBlockers(ctx, t, w.tries)
		keys = append(keys, blockerKeys(t, false)...)
	}
	return keys
}

func blockerKeys(t *protocol.Ticket, done bool) (keys []string) {
	for _, link := range t.Links {
		if link.Type == protocol.BlockedBy && link.Done == done {
			keys = append(keys, link.Key)
		}
	}
	return keys
}

var errNotAKey = errors.New("not a key of this tracker")

// fetch asks for the keys that are new, up to room of them, and gives how many it asked for.
func (w *linkWalk) fetch(ctx context.Context, keys []string, room int, noRoom error) int {
	var wanted []string
	for _, key := range keys {
		if _, met := w.tickets[ticket.Fold(key)]; met {
			continue
		}
		switch w.tickets[ticket.Fold(key)] = nil; {
		case !w.tracker.isKey(key):
			w.tries.miss(key, errNotAKey)
		case len(wanted) == room:
			w.tries.miss(key, noRoom)
		default:
			wanted = append(wanted, key)
		}
	}
	w.tracker.byKeys(ctx, wanted, w.tries, func(key string, t protocol.Ticket) {
		t.Key, t.Comments = key, nil
		if err := ticket.Check(t); err != nil {
			w.tries.miss(key, err)
			return
		}
		w.tickets[ticket.Fold(key)], w.fetched = &t, append(w.fetched, &t)
	})
	return len(wanted)
}
