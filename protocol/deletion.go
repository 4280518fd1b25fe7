package protocol

// DeletedBatch is the reply to deleting a batch.
type DeletedBatch struct {
	ID      string `json:"id"`
	Tickets int    `json:"tickets"`
	// Kept counts the batch's runs that stay for as long as later batches refer to them.
	Kept int `json:"kept"`
}

// TicketDeletion asks to delete all that is stored about a ticket.
type TicketDeletion struct {
	Key string `json:"key"`
	// Project is needed only if several projects have the key.
	Project *string `json:"project,omitempty"`
}

// DeletedTicket is the reply to a TicketDeletion.
type DeletedTicket struct {
	Key  string `json:"key"`
	Runs int    `json:"runs"`
	// Corrections counts the ticket's test cases, of which each team has one for each pipeline.
	Corrections int `json:"corrections"`
	// Related counts the other tickets' runs, and Batches the batches, from which the ticket's text was erased.
	Related int `json:"related"`
	Batches int `json:"batches"`
}
