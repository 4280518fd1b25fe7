package plan

import (
	"fmt"
	"strings"

	"agentfleet/internal/language/condition"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

// Skipper applies a pipeline's skip to the tickets of one batch. The zero value skips nothing.
type Skipper struct {
	condition *condition.Condition[protocol.Ticket]
	reason    string
}

// NewSkipper compiles a plan's skip, which may be empty.
func NewSkipper(skip string) (s Skipper, err error) {
	const conditionWidth = 200
	switch strings.TrimSpace(skip) {
	case "":
		return s, nil
	case "ticket.done":
		s.reason = "it is finished"
	default:
		s.reason = "it meets " + sanitize.Line(skip, conditionWidth)
	}
	s.condition, err = condition.OnTicket(skip)
	return s, err
}

// Reason says why a ticket is skipped, and is empty for a ticket that runs.
func (s Skipper) Reason(t protocol.Ticket) (string, error) {
	if s.condition == nil {
		return "", nil
	}
	switch skips, err := s.condition.Match(t); {
	case err != nil:
		return "", fmt.Errorf("the pipeline's skip: %w", err)
	case skips:
		return s.reason, nil
	}
	return "", nil
}

// Notices is called after the last ticket. It names a field that the condition reads and that no ticket had.
func (s Skipper) Notices() []string {
	if s.condition == nil {
		return nil
	}
	if err := s.condition.CheckNames(); err != nil {
		return []string{fmt.Sprintf("the pipeline's skip: %v", err)}
	}
	return nil
}
