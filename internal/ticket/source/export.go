package source

import (
	"fmt"
	"maps"
	"slices"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// trackerExport takes the tickets of a tracker's JSON or XML, where --map names one of their extra fields.
type trackerExport struct {
	mapped mapping
	into   *collector
	// extraNames holds the name of every extra field met. It is kept only for --map.
	extraNames map[string]bool
	// total is how many results the export says that its search has.
	total int
	// These tell a field that was not exported from one that is empty.
	hasDescription, hasAssignee bool
}

func (e *trackerExport) add(at place, t protocol.Ticket) error {
	if len(e.mapped) == 0 {
		return e.into.add(at, t)
	}
	if e.extraNames == nil {
		e.extraNames = map[string]bool{}
	}
	for name := range t.Fields {
		e.extraNames[name] = true
	}
	for field, names := range e.mapped {
		ticket.ClearField(&t, field)
		for _, name := range names {
			for _, text := range ticket.Extra(t, name) {
				setText(&t, field, text)
			}
		}
	}
	return e.into.add(at, t)
}

func (e *trackerExport) end() error {
	if err := e.mapped.check(slices.Sorted(maps.Keys(e.extraNames)), "no ticket has"); err != nil {
		return err
	}
	e.noticeLack("description", e.hasDescription)
	e.noticeLack("assignee", e.hasAssignee)
	return nil
}

func (e *trackerExport) noticeLack(field string, exported bool) {
	if !exported && e.mapped[field] == nil {
		e.into.notice(fmt.Sprintf("the export has no %s field, so every ticket will seem to have none; export all fields", field))
	}
}
