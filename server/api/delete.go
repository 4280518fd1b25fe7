package api

import (
	"context"

	"agentfleet/protocol"
)

var deleteBatch = declare(route{
	id: "deleteBatch", pattern: "POST /v1/batches/{id}/delete", summary: "Delete a batch that has ended", role: protocol.Admin,
}, func(r request) (protocol.DeletedBatch, error) { return r.Service.DeleteBatch(r.ctx, r.who, r.id) })

var deleteTicket = declareWithBody(route{
	id: "deleteTicket", pattern: "POST /v1/tickets/delete", summary: "Delete all that is stored about a ticket", role: protocol.Admin,
}, func(r request, body protocol.TicketDeletion) (protocol.DeletedTicket, error) {
	return r.Service.DeleteTicket(r.ctx, r.who, body)
})

// DeleteBatch deletes a batch that has ended.
func (c *Client) DeleteBatch(ctx context.Context, id string) (protocol.DeletedBatch, error) {
	return exchange(ctx, c, deleteBatch.at(id), nil, nil)
}

// DeleteTicket deletes all that is stored about a ticket.
func (c *Client) DeleteTicket(ctx context.Context, body protocol.TicketDeletion) (protocol.DeletedTicket, error) {
	return post(ctx, c, deleteTicket, body)
}
