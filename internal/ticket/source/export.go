package source

import (
	"fmt"
	"maps"
	"slices"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// trackerExport receives the tickets of a tracker's JSON or XML. In these formats, --map names an extra field.
type trackerExport struct {
	mapped mapping
	into   *collector
	// extraNames holds the name of every extra field seen, for checking --map.
	extraNames map[string]bool
	// total is the number of search results that the export states.
	total int
	// These are set once any ticket has the field, even an empty one. Otherwise the field was not exported.
	hasDescription, hasAssignee bool
}

func (e *trackerExport) add(at position, t protocol.Ticket) error {
	for name := range t.Fields {
		e.extraNames[name] = true
	}
	for field, names := range e.mapped {
		if isPlanning(field) {
			continue
		}
		ticket.ClearField(&t, field)
		for _, name := range names {
			for _, text := range ticket.Extra(t, name) {
				setText(&t, field, text)
			}
		}
	}
	e.into.scheme.ClearMapped(&t)
	return e.into.add(at, t)
}

func (e *trackerExport) end() error {
	if err := e.mapped.check(slices.Sorted(maps.Keys(e.extraNames)), "no ticket has", e.into.names); err != nil {
		return err
	}
	e.noticeMissing("description", e.hasDescription)
	e.noticeMissing("assignee", e.hasAssignee)
	return nil
}

func (e *trackerExport) noticeMissing(field string, exported bool) {
	if !exported && e.mapped[field] == nil {
		e.into.notice(fmt.Sprintf("the export has no %s field, so every ticket will seem to have none; export all fields", field))
	}
}
