package condition

import (
	"cmp"
	"encoding/json"
	"errors"
	"iter"

	"cel.dev/cel-go/cel"

	"agentfleet/protocol"
)

// OnTicket compiles a condition over ticket.
func OnTicket(expr string) (*Condition[protocol.Ticket], error) {
	return compile(expr, fieldTypes{"ticket": ticketType}, bindTicket)
}

func bindTicket(t protocol.Ticket) subject {
	comments := make([]object, len(t.Comments))
	for i, c := range t.Comments {
		comments[i] = object{"author": c.Author, "date": c.Date, "body": c.Body}
	}
	links := make([]object, len(t.Links))
	for i, l := range t.Links {
		links[i] = object{"type": string(l.Type), "key": l.Key, "status": l.Status, "done": l.Done}
	}
	fields := decode(t.Fields)
	return subject{key: t.Key, open: fields, variables: object{"ticket": object{
		"key": t.Key, "title": t.Title, "description": t.Description, "status": t.Status, "type": t.Type,
		"project": t.Project, "sprints": t.Sprints, "assignee": t.Assignee, "labels": t.Labels,
		"priority": t.Priority, "url": t.URL, "comments": comments, "fields": fields,
		"done": t.Done, "points": *cmp.Or(t.Points, new(float64)), "created": t.Created, "due": t.Due,
		"parent": t.Parent, "links": links, "attachments": t.Attachments,
	}}}
}

// OnResult compiles a condition over a ticket's result, with the names that its JSON has. Placeholder vars never
// match, and neither does the output of a result that has any.
func OnResult(expr string) (*Condition[protocol.TicketView], error) {
	return compile(expr, fieldTypes{
		"key": cel.StringType, "title": cel.StringType, "url": cel.StringType, "run": cel.StringType,
		"status": cel.StringType, "output": cel.StringType, "error": cel.StringType, "vars": openType,
		"reused": cel.BoolType, "changes": changesType,
		// CEL could not compare a double for equality with a plain 0.
		"cost_usd": cel.DynType,
	}, bindResult)
}

func bindResult(t protocol.TicketView) subject {
	vars := decode(t.Vars)
	s := subject{key: t.Key, open: vars, variables: object{
		"key": t.Key, "title": t.Title, "url": t.URL, "run": t.Run, "status": string(t.Status),
		"output": t.Output, "error": t.Error, "vars": vars, "cost_usd": float64(t.Cost) / float64(protocol.Dollar),
		"reused": t.Reused(), "changes": bindChanges(cmp.Or(t.Changes, &protocol.Changes{})),
	}}
	for _, name := range t.Placeholders {
		s.unknown = append(s.unknown, cel.AttributePattern("vars").QualString(name))
	}
	if len(t.Placeholders) > 0 {
		s.unknown = append(s.unknown, cel.AttributePattern("output"))
	}
	return s
}

func bindChanges(changes *protocol.Changes) object {
	list := func(findings []protocol.Finding) []object {
		objects := make([]object, len(findings))
		for i, f := range findings {
			objects[i] = object{"field": f.Field, "value": f.Value, "was": f.Was}
		}
		return objects
	}
	return object{"new": list(changes.New), "fixed": list(changes.Fixed), "open": list(changes.Open), "other": list(changes.Other)}
}

// ErrNotCompared refuses a condition that could never match, and so would let every CI build pass.
var ErrNotCompared = errors.New("the condition reads changes, which only a batch that is run with --changed has")

// Matching returns the keys of the batch's tickets that meet c. Unlike Match, it treats the output of a dry run without vars
// as a placeholder. It refuses a var that no answered ticket has, so that a typing mistake cannot make a CI build pass.
func Matching(c *Condition[protocol.TicketView], batch protocol.BatchView, tickets iter.Seq[protocol.TicketView]) (keys []string, _ error) {
	if c.ReadsChanges() && !batch.Changed {
		return nil, ErrNotCompared
	}
	anyAnswered := false
	for t := range tickets {
		if batch.DryRun && len(t.Placeholders) == 0 && !t.Reused() {
			// No schema may have a field named "output", so this marks only the output as a placeholder.
			t.Placeholders = []string{"output"}
		}
		matches, err := c.Match(t)
		if err != nil {
			return nil, err
		}
		if anyAnswered = anyAnswered || t.Status.Answered(); matches {
			keys = append(keys, t.Key)
		}
	}
	if err := c.CheckNames(); err != nil && anyAnswered {
		return nil, err
	}
	return keys, nil
}

func decode(entries map[string]json.RawMessage) object {
	decoded := make(object, len(entries))
	for name, raw := range entries {
		var value any
		if json.Unmarshal(raw, &value) == nil {
			decoded[name] = value
		}
	}
	return decoded
}

var (
	eventType   = cel.ObjectType("Event")
	eventFields = fieldTypes{
		"name": cel.StringType, "action": cel.StringType, "sender": cel.StringType, "text": cel.StringType,
		"labels": cel.ListType(cel.StringType), "payload": openType,
	}
)

// OnEvent compiles a trigger's condition over event and ticket. An event without a ticket gets an empty ticket.
func OnEvent(expr string) (*Condition[protocol.Occurrence], error) {
	return compile(expr, fieldTypes{"event": eventType, "ticket": ticketType}, func(e protocol.Occurrence) subject {
		s := bindTicket(*cmp.Or(e.Ticket, &protocol.Ticket{}))
		s.key = cmp.Or(s.key, "the event")
		s.variables["event"] = object{
			"name": e.Name, "action": e.Action, "sender": e.Sender, "text": e.Text, "labels": e.Labels, "payload": decode(e.Payload),
		}
		return s
	})
}
