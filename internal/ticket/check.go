// Package ticket checks one ticket, lints it, and writes it out as a run's input.
package ticket

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"agentfleet/protocol"
)

// maxKeyBytes leaves room for the longest OWNER/REPOSITORY#NUMBER.
const maxKeyBytes = 200

// Check refuses a ticket that has no usable key or is larger than protocol.MaxTicketBytes.
func Check(t protocol.Ticket) error {
	switch {
	case strings.TrimSpace(t.Key) == "":
		return errors.New("the ticket has no key")
	case len(t.Key) > maxKeyBytes:
		return fmt.Errorf("the key %.40q… is longer than the limit of %d bytes", t.Key, maxKeyBytes)
	case strings.ContainsFunc(t.Key, unicode.IsControl):
		return fmt.Errorf("the key %q holds a line break or a control character", t.Key)
	}
	encoded, err := protocol.PlainJSON(t)
	if err != nil {
		return fmt.Errorf("ticket %s: %w", t.Key, err)
	}
	if len(encoded) > protocol.MaxTicketBytes {
		return fmt.Errorf("ticket %s is %d bytes, above the limit of %d MiB for one ticket; shorten it or leave it out",
			t.Key, len(encoded), protocol.MaxTicketBytes>>20)
	}
	return nil
}
