package tracker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/text/sanitize"
)

const (
	lookupTimeout = 15 * time.Second
	// After mostFailedLookups failures that are not refusals, the tracker is taken to be down.
	mostFailedLookups = 3
)

// lookups makes the requests that a scan can do without. It gives up early on a tracker that is in trouble, and
// records what is missing.
type lookups struct {
	timeout  time.Duration
	failures int
	// stopped is the error that ended the lookups.
	stopped error
	misses  []miss
}

// miss names what is missing for one cause.
type miss struct {
	cause *Error
	names []string
}

func (t *Trackers) newLookups() *lookups { return &lookups{timeout: t.lookupTimeout} }

// try makes one lookup, unless the lookups have stopped.
func (l *lookups) try(ctx context.Context, lookup func(context.Context) error) error {
	if l.stopped != nil {
		return l.stopped
	}
	bounded, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	err := lookup(bounded)
	if err == nil {
		return nil
	}
	if bounded.Err() != nil {
		err = &Error{Fault: Lost, message: "the tracker did not answer in time"}
	}
	fault := Classify(err).Fault
	if fault != Refused {
		l.failures++
	}
	if fault == Limited || l.failures == mostFailedLookups || ctx.Err() != nil {
		l.stopped = err
	}
	return err
}

// miss groups causes by HTTP status, because a tracker may word the same refusal differently for each key.
func (l *lookups) miss(name string, err error) {
	cause := Classify(err)
	i := slices.IndexFunc(l.misses, func(m miss) bool {
		return m.cause.Fault == cause.Fault && m.cause.status == cause.status && (cause.status != 0 || m.cause.message == cause.message)
	})
	if i < 0 {
		i, l.misses = len(l.misses), append(l.misses, miss{cause: cause})
	}
	l.misses[i].names = append(l.misses[i].names, name)
}

// notices gives one notice, or none if nothing is missing.
func (l *lookups) notices() []string {
	const mostCauses, mostNames, causeWidth = 5, 10, 300
	if len(l.misses) == 0 {
		return nil
	}
	var parts, others []string
	for i, m := range l.misses {
		if i < mostCauses {
			parts = append(parts, fmt.Sprintf("%s (%s)", sanitize.List(m.names, mostNames), sanitize.Line(m.cause.message, causeWidth)))
		} else {
			others = append(others, m.names...)
		}
	}
	if len(others) > 0 {
		parts = append(parts, sanitize.List(others, mostNames)+" (other causes)")
	}
	return []string{"some linked tickets were not fetched, so waits and cycles may be incomplete: " + strings.Join(parts, "; ")}
}
