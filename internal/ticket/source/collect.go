package source

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"agentfleet/internal/inert"
	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// collector applies what holds for every format: valid text, the limits, and one ticket to a key.
type collector struct {
	file  File
	index map[string]int
	// These name the records that a notice is about.
	repeated, conflicting, damaged []string
}

func newCollector() *collector { return &collector{index: map[string]int{}} }

// checkText looks at a record before it is parsed further, which would replace invalid bytes.
func (c *collector) checkText(line int, parts ...string) error {
	damaged := false
	for _, part := range parts {
		if !utf8.ValidString(part) {
			return errNotUTF8
		}
		damaged = damaged || strings.Contains(part, string(utf8.RuneError))
	}
	if damaged {
		c.damaged = append(c.damaged, fmt.Sprintf("line %d", line))
	}
	return nil
}

func (c *collector) add(line int, t protocol.Ticket) error {
	if err := ticket.Check(t); err != nil {
		return err
	}
	key := ticket.Fold(t.Key)
	first, seen := c.index[key]
	switch {
	case !seen && len(c.file.Tickets) == protocol.MaxBatchTickets:
		return fmt.Errorf("the file holds more than the limit of %d tickets; split it", protocol.MaxBatchTickets)
	case !seen:
		c.index[key] = len(c.file.Tickets)
		c.file.Tickets = append(c.file.Tickets, t)
	case reflect.DeepEqual(c.file.Tickets[first], t):
		c.repeated = append(c.repeated, fmt.Sprintf("%s (line %d)", t.Key, line))
	default:
		c.conflicting = append(c.conflicting, fmt.Sprintf("%s (line %d)", t.Key, line))
	}
	return nil
}

func (c *collector) notice(text string) {
	if !slices.Contains(c.file.Notices, text) {
		c.file.Notices = append(c.file.Notices, text)
	}
}

func (c *collector) finish(name string) File {
	c.noticeAbout(c.repeated, "duplicate tickets count once")
	c.noticeAbout(c.conflicting, "duplicate keys with different content count once, as they first appear; left out")
	c.noticeAbout(c.damaged, "some characters were not valid in the file's encoding, or were lost before it was saved, and read as U+FFFD")
	for i, notice := range c.file.Notices {
		c.file.Notices[i] = name + ": " + notice
	}
	return c.file
}

func (c *collector) noticeAbout(records []string, text string) {
	const named = 5
	if len(records) > 0 {
		c.notice(text + ": " + inert.List(records, named))
	}
}
