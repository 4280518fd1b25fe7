package source

import (
	"fmt"
	"reflect"
	"slices"

	"agentfleet/internal/text/option"
	"agentfleet/internal/text/sanitize"
	"agentfleet/internal/ticket"
	"agentfleet/internal/ticket/planning"
	"agentfleet/protocol"
)

var errTooManyTickets = fmt.Errorf("the file holds more than the limit of %d tickets; split it", protocol.MaxBatchTickets)

// collector gathers the tickets of any format. It enforces the limits, and keeps one ticket for each key.
type collector struct {
	file  File
	index map[string]int
	// repeated and conflicting name the duplicate records, for the notices.
	repeated, conflicting []string
	pullRequests          int
	// scheme says how the planning fields are derived once the whole file is read.
	scheme planning.Scheme
	names  option.Names
}

func newCollector() *collector {
	return &collector{index: map[string]int{}, scheme: planning.Scheme{OnlyMapped: true, Given: map[string]planning.Given{}}}
}

// Gather applies the checks and limits of a file to tickets that came from a tracker's API.
func Gather(format string, tickets []protocol.Ticket, notices []string) (File, error) {
	into := newCollector()
	into.file.Format = format
	for _, notice := range notices {
		into.notice(notice)
	}
	for i, t := range tickets {
		if err := into.add(onLine(i+1), t); err != nil {
			return File{}, fmt.Errorf("%s: %w", t.Key, err)
		}
	}
	return into.finish(format), nil
}

func (c *collector) add(at position, t protocol.Ticket) error {
	complete(&t)
	if err := ticket.Check(t); err != nil {
		return err
	}
	key := ticket.Fold(t.Key)
	first, seen := c.index[key]
	switch {
	case !seen && len(c.file.Tickets) == protocol.MaxBatchTickets:
		return errTooManyTickets
	case !seen:
		c.index[key] = len(c.file.Tickets)
		c.file.Tickets = append(c.file.Tickets, t)
	case reflect.DeepEqual(c.file.Tickets[first], t):
		c.repeated = append(c.repeated, fmt.Sprintf("%s (%s)", t.Key, at))
	default:
		c.conflicting = append(c.conflicting, fmt.Sprintf("%s (%s)", t.Key, at))
	}
	return nil
}

func (c *collector) notice(text string) {
	if !slices.Contains(c.file.Notices, text) {
		c.file.Notices = append(c.file.Notices, text)
	}
}

// noticeTotal adds a notice, and reports true, if the export has fewer results than the total that it states.
func (c *collector) noticeTotal(total int) bool {
	held := len(c.file.Tickets) + c.pullRequests
	if total > held {
		c.notice(fmt.Sprintf("%s: it holds %d of the %d results; %s", partOfExport, held, total, joinPages))
	}
	return total > held
}

const joinPages = "export the other pages too, and join them in one file"

func (c *collector) finish(name string) File {
	c.file.Notices = append(c.file.Notices, c.scheme.Fill(c.file.Tickets)...)
	c.noticeAbout(c.repeated, "duplicate tickets count once")
	c.noticeAbout(c.conflicting, "duplicate keys with different content count once, as they first appear; left out")
	if c.pullRequests > 0 {
		c.notice(fmt.Sprintf("pull requests are not tickets; left out: %d", c.pullRequests))
	}
	c.file.Notices = slices.Concat(SplitPartial(c.file.Notices))
	for i, notice := range c.file.Notices {
		c.file.Notices[i] = name + ": " + notice
	}
	return c.file
}

func (c *collector) noticeAbout(records []string, text string) {
	const named = 5
	if len(records) > 0 {
		c.notice(text + ": " + sanitize.List(records, named))
	}
}
