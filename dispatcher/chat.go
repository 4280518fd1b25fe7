package dispatcher

import (
	"context"

	"agentfleet/internal/store"
	"agentfleet/protocol"
)

// StartChat opens a chat. It checks the agent as a run would, so that a missing key shows before the first message.
func (d *Dispatcher) StartChat(ctx context.Context, request protocol.ChatRequest) (protocol.ChatView, error) {
	if request.Agent == "" {
		return protocol.ChatView{}, protocol.Refuse(protocol.Invalid, "say which agent to chat with; `agentfleet agent list` shows them")
	}
	work, err := d.accept(ctx, protocol.Submission{
		Agent: request.Agent, Model: request.Model, MaxCost: request.MaxCost, DryRun: request.DryRun,
		Trigger: request.Trigger, TriggeredBy: request.TriggeredBy,
	}, nil)
	if err != nil {
		return protocol.ChatView{}, err
	}
	if err := checkSubject(protocol.RunRequest{}, work.Snapshot.Plan); err != nil {
		return protocol.ChatView{}, err
	}
	chat := protocol.Chat{
		ID: protocol.NewChatID(), Agent: work.origin.Pipeline, Model: request.Model, DryRun: request.DryRun,
		Trigger: work.origin.Trigger, TriggeredBy: request.TriggeredBy,
	}
	if err := d.store.CreateChat(ctx, chat, work.Cap); err != nil {
		return protocol.ChatView{}, err
	}
	return d.GetChat(ctx, chat.ID)
}

// GetChat returns a chat as users see it.
func (d *Dispatcher) GetChat(ctx context.Context, id string) (protocol.ChatView, error) {
	chat, err := d.store.Chat(ctx, id)
	if err != nil {
		return protocol.ChatView{}, err
	}
	return d.chatView(ctx, chat)
}

// ListChats returns a page of chats, the last used first.
func (d *Dispatcher) ListChats(ctx context.Context, page protocol.Page) ([]protocol.ChatView, error) {
	chats, err := d.store.LatestChats(ctx, page)
	views := make([]protocol.ChatView, len(chats))
	for i := 0; i < len(chats) && err == nil; i++ {
		views[i], err = d.chatView(ctx, chats[i])
	}
	return views, err
}

func (d *Dispatcher) chatView(ctx context.Context, chat *store.Chat) (protocol.ChatView, error) {
	view := protocol.ChatView{
		Chat: chat.Chat, Title: chat.Title, Turns: chat.Ended, OpenRun: chat.Open, Cost: chat.Spent, MaxCost: chat.Cap, UpdatedAt: chat.UpdatedAt,
	}
	if chat.Open == "" {
		return view, nil
	}
	run, err := d.store.Run(ctx, chat.Open)
	if err != nil {
		return view, err
	}
	view.Turns, view.Cost, view.MaxCost = chat.Ended+1, run.Work.Spent, run.Work.Cap
	return view, nil
}

// ChatTurns returns a page of a chat's turns, oldest first. An open turn comes last.
func (d *Dispatcher) ChatTurns(ctx context.Context, id string, page protocol.Page) ([]protocol.Turn, error) {
	chat, err := d.store.Chat(ctx, id)
	if err != nil || page.Offset > chat.Ended {
		return nil, err
	}
	turns, err := d.store.Turns(ctx, id, page.Offset, page.Offset+min(page.Limit, chat.Ended-page.Offset))
	if err != nil || chat.Open == "" || len(turns) == page.Limit {
		return turns, err
	}
	run, err := d.store.Run(ctx, chat.Open)
	if err != nil {
		return nil, err
	}
	view, err := d.runView(ctx, run)
	open := run.Turn()
	open.Status, open.Output, open.Error, open.Cost = view.Status, view.Output, view.Error, view.Cost
	return append(turns, open), err
}

// ResumeChat sets a chat's cap if the request names one, and lifts the pause of its open turn.
func (d *Dispatcher) ResumeChat(ctx context.Context, id string, request protocol.ResumeRequest) error {
	return store.Retrying(func() error {
		chat, err := d.store.Chat(ctx, id)
		switch {
		case err != nil:
			return err
		case chat.Open != "":
			run, err := d.store.Run(ctx, chat.Open)
			if err != nil {
				return err
			}
			if run.State.Status.Ended() {
				return store.ErrConflict
			}
			return d.resume(ctx, run.Work, request)
		case request.MaxCost == nil:
			return nil
		case *request.MaxCost < chat.Spent:
			return belowSpend(chat.Spent)
		}
		return d.store.SetChatCap(ctx, chat, *request.MaxCost)
	})
}

// CancelChatTurn cancels a chat's open turn, if it has one. The chat goes on.
func (d *Dispatcher) CancelChatTurn(ctx context.Context, id string) error {
	chat, err := d.store.Chat(ctx, id)
	if err != nil || chat.Open == "" {
		return err
	}
	return d.CancelRun(ctx, chat.Open)
}
