package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"agentfleet/protocol"
)

func chatPath(id string) string { return "/v1/chats/" + url.PathEscape(id) }

func (h handler) startChat(w http.ResponseWriter, r *http.Request) error {
	request, err := decode[protocol.ChatRequest](w, r, maxValueBytes)
	if err != nil {
		return err
	}
	chat, err := h.Service.StartChat(r.Context(), caller(r), request)
	if err != nil {
		return err
	}
	w.Header().Set("Location", chatPath(chat.ID))
	return reply(w, http.StatusCreated, chat)
}

func (h handler) listChats(w http.ResponseWriter, r *http.Request) error {
	return replyPage(w, r, func(page protocol.Page) ([]protocol.ChatView, error) {
		return h.Service.ListChats(r.Context(), caller(r), page)
	})
}

func (h handler) showChat(w http.ResponseWriter, r *http.Request) error {
	chat, err := h.Service.GetChat(r.Context(), caller(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, chat)
}

func (h handler) listTurns(w http.ResponseWriter, r *http.Request) error {
	return replyPage(w, r, func(page protocol.Page) ([]protocol.Turn, error) {
		return h.Service.ChatTurns(r.Context(), caller(r), r.PathValue("id"), page)
	})
}

func (h handler) say(w http.ResponseWriter, r *http.Request) error {
	message, err := decode[protocol.ChatMessage](w, r, maxRunBody)
	if err != nil {
		return err
	}
	if message.IdempotencyKey, err = idempotencyKey(r); err != nil {
		return err
	}
	answer, err := h.Service.Say(r.Context(), caller(r), r.PathValue("id"), message)
	if err != nil {
		return err
	}
	if answer.Run != nil {
		locate(w, Run, answer.Run.Summary)
	}
	return reply(w, http.StatusOK, answer)
}

func (h handler) resumeChat(w http.ResponseWriter, r *http.Request) error {
	request, err := decode[protocol.ResumeRequest](w, r, maxValueBytes)
	if err != nil {
		return err
	}
	if err := h.Service.ResumeChat(r.Context(), caller(r), r.PathValue("id"), request); err != nil {
		return err
	}
	return h.showChat(w, r)
}

func (h handler) cancelTurn(w http.ResponseWriter, r *http.Request) error {
	if err := h.Service.CancelChatTurn(r.Context(), caller(r), r.PathValue("id")); err != nil {
		return err
	}
	return h.showChat(w, r)
}

// StartChat opens a chat.
func (c *Client) StartChat(ctx context.Context, request protocol.ChatRequest) (protocol.ChatView, error) {
	return post[protocol.ChatView](ctx, c, "/v1/chats", request)
}

// Chats lists the chats that were used last.
func (c *Client) Chats(ctx context.Context, most int) ([]protocol.ChatView, error) {
	return collect[protocol.ChatView](ctx, c, "/v1/chats", url.Values{}, most)
}

// Chat gets a chat, without its turns.
func (c *Client) Chat(ctx context.Context, id string) (protocol.ChatView, error) {
	return get[protocol.ChatView](ctx, c, chatPath(id))
}

// LastTurns lists the end of a chat, oldest first.
func (c *Client) LastTurns(ctx context.Context, chat protocol.ChatView, most int) ([]protocol.Turn, error) {
	page := url.Values{"offset": {strconv.Itoa(max(chat.Turns-most, 0))}, "limit": {strconv.Itoa(most)}}
	return get[[]protocol.Turn](ctx, c, chatPath(chat.ID)+"/turns?"+page.Encode())
}

// Say sends a message or a command to a chat.
func (c *Client) Say(ctx context.Context, id string, message protocol.ChatMessage) (protocol.ChatReply, error) {
	return submitJSON[protocol.ChatReply](ctx, c, chatPath(id)+"/messages", message.IdempotencyKey, message)
}

// ResumeChat sets a chat's cap if the request names one, and lifts the pause of its open turn.
func (c *Client) ResumeChat(ctx context.Context, id string, request protocol.ResumeRequest) (protocol.ChatView, error) {
	return post[protocol.ChatView](ctx, c, chatPath(id)+"/resume", request)
}
