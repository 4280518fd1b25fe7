package api

import (
	"context"

	"agentfleet/protocol"
)

var startChat = declareWithBody(route{id: "startChat", pattern: "POST /v1/chats", summary: "Open a chat", creates: true},
	func(r request, body protocol.ChatRequest) (protocol.ChatView, error) {
		chat, err := r.Service.StartChat(r.ctx, r.who, body)
		if err == nil {
			r.w.Header().Set("Location", getChat.at(chat.ID).path)
		}
		return chat, err
	})

var listChats = declareList(route{id: "listChats", pattern: "GET /v1/chats", summary: "List chats, the last used first"},
	func(r request, page protocol.Page) ([]protocol.ChatView, error) {
		return r.Service.ListChats(r.ctx, r.who, page)
	})

var getChat = declare(route{id: "getChat", pattern: "GET /v1/chats/{id}", summary: "Get a chat without its turns"}, readChat)

func readChat(r request) (protocol.ChatView, error) { return r.Service.GetChat(r.ctx, r.who, r.id) }

var listTurns = declareList(route{id: "listTurns", pattern: "GET /v1/chats/{id}/turns", summary: "List a chat's turns, oldest first"},
	func(r request, page protocol.Page) ([]protocol.Turn, error) {
		return r.Service.ChatTurns(r.ctx, r.who, r.id, page)
	})

var say = declareWithBody(route{
	id: "say", pattern: "POST /v1/chats/{id}/messages", summary: "Send a message, /run NAME [INPUT] or /pipelines",
	idempotent: true, maxBody: maxRunBody,
}, func(r request, message protocol.ChatMessage) (protocol.ChatReply, error) {
	message.IdempotencyKey = r.idempotencyKey
	answer, err := r.Service.Say(r.ctx, r.who, r.id, message)
	if err == nil && answer.Run != nil {
		r.setLocation(getRun.at(answer.Run.ID).path, answer.Run.Replayed)
	}
	return answer, err
})

var resumeChat = declareWithBody(route{id: "resumeChat", pattern: "POST /v1/chats/{id}/resume", summary: "Set a chat's cap, and go on with its paused turn"},
	func(r request, body protocol.ResumeRequest) (protocol.ChatView, error) {
		return readAfter(r, readChat, r.Service.ResumeChat(r.ctx, r.who, r.id, body))
	})

var _ = declare(route{id: "cancelTurn", pattern: "POST /v1/chats/{id}/cancel", summary: "Stop a chat's open turn"},
	func(r request) (protocol.ChatView, error) {
		return readAfter(r, readChat, r.Service.CancelChatTurn(r.ctx, r.who, r.id))
	})

// StartChat opens a chat.
func (c *Client) StartChat(ctx context.Context, body protocol.ChatRequest) (protocol.ChatView, error) {
	return post(ctx, c, startChat, body)
}

// Chats lists the chats that were used last.
func (c *Client) Chats(ctx context.Context, most int) ([]protocol.ChatView, error) {
	return collect(ctx, c, listChats, most)
}

// Chat gets a chat, without its turns.
func (c *Client) Chat(ctx context.Context, id string) (protocol.ChatView, error) {
	return get(ctx, c, getChat.at(id))
}

// LastTurns lists the end of a chat, oldest first.
func (c *Client) LastTurns(ctx context.Context, chat protocol.ChatView, most int) ([]protocol.Turn, error) {
	return get(ctx, c, listTurns.at(chat.ID).page(max(chat.Turns-most, 0), most))
}

// Say sends a message or a command to a chat.
func (c *Client) Say(ctx context.Context, id string, message protocol.ChatMessage) (protocol.ChatReply, error) {
	return submitJSON(ctx, c, say.at(id), message.IdempotencyKey, message)
}

// ResumeChat sets a chat's cap if the request names one, and resumes its paused turn.
func (c *Client) ResumeChat(ctx context.Context, id string, body protocol.ResumeRequest) (protocol.ChatView, error) {
	return post(ctx, c, resumeChat.at(id), body)
}
