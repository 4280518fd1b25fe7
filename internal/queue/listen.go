package queue

import "context"

// Listener brings the messages that other programs publish.
type Listener interface {
	// Listen hands over messages one by one, until ctx ends or something fails, take included.
	Listen(ctx context.Context, topic Topic, take func(Message) error) error
}

// Topic is a subject, of whose messages each goes to one listener of the group.
type Topic struct {
	Subject, Group string
	// Stream names one that keeps the messages until they are taken. Without it, those that nobody takes are lost.
	Stream string
}

// Message is one that another program published. ID, if it has one, is the same each time that it is sent.
type Message struct {
	Subject, ID string
	Data        []byte
}
