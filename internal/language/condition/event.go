package condition

import (
	"cmp"

	"cel.dev/cel-go/cel"

	"agentfleet/protocol"
)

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
