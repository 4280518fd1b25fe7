package agent

import (
	"context"

	"agentfleet/internal/store/chats"
	"agentfleet/protocol"
)

// recall gives a chat's earlier messages. They go between the system message and the input of every
// call, and stay out of the transcript, which would otherwise repeat the chat at each turn.
func (a *Attempt) recall(ctx context.Context) (messages []protocol.Message, _ error) {
	recall := a.Lease.Run.Recall
	if recall == nil {
		return nil, nil
	}
	turns, err := chats.Turns(ctx, a.Store.DB, a.Lease.Run.Chat, recall.From, recall.To)
	for _, turn := range turns {
		for _, message := range turn.Messages() {
			message.Text = shorten(message.Text, recall.MessageBytes)
			messages = append(messages, message)
		}
	}
	return messages, err
}
