package queue

import "context"

// Listener receives the messages that other programs publish.
type Listener interface {
	// Listen calls take for each message, one at a time, until ctx ends, the connection fails or take returns an error.
	Listen(ctx context.Context, topic Topic, take func(Message) error) error
}

// Topic is a subject and a queue group. Each message goes to one listener of the group.
type Topic struct {
	Subject, Group string
	// Stream names a stream that keeps the messages until they are taken. Without it, messages that nobody takes are lost.
	Stream string
}

// Message is a message from another program. ID, if set, is the same each time that the message is sent.
type Message struct {
	Subject, ID string
	Data        []byte
}
