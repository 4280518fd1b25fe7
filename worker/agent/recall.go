package agent

import (
	"context"

	"agentfleet/protocol"
)

// recall gives a chat's earlier messages. They stand between the system message and the input of every
// call, and stay out of the transcript, which would otherwise repeat the chat at each turn.
func (a *Attempt) recall(ctx context.Context) (messages []protocol.Message, _ error) {
	turns, err := a.Lease.Recalled(ctx)
	for _, turn := range turns {
		for _, message := range turn.Messages() {
			message.Text = shorten(message.Text, a.Lease.Run.Recall.MessageBytes)
			messages = append(messages, message)
		}
	}
	return messages, err
}
