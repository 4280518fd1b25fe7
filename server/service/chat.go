package service

import (
	"context"

	"agentfleet/internal/store/chats"
	"agentfleet/internal/store/idempotency"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// StartChat opens a chat. It checks the agent as a run would, so that a missing key shows before the first message.
func (s *Service) StartChat(ctx context.Context, who Principal, request protocol.ChatRequest) (protocol.ChatView, error) {
	if err := who.Require(protocol.Member); err != nil {
		return protocol.ChatView{}, err
	}
	if request.Agent == "" {
		return protocol.ChatView{}, protocol.Refuse(protocol.Invalid, "say which agent to chat with%s", protocol.Advice("; `agentfleet agent list` shows them"))
	}
	asked, err := newDigest(who, request.IdempotencyKey, "chat", request)
	if err != nil {
		return protocol.ChatView{}, err
	}
	get := func(ctx context.Context, id string) (protocol.ChatView, error) { return s.GetChat(ctx, who, id) }
	view, _, err := once(ctx, s.store.DB, asked, get, func() (protocol.ChatView, error) { return s.createChat(ctx, who, request, asked.record()) })
	return view, err
}

func (s *Service) createChat(ctx context.Context, who Principal, request protocol.ChatRequest, record idempotency.Record) (protocol.ChatView, error) {
	work, err := s.accept(ctx, who.Owner, protocol.Submission{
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
		Trigger: work.origin.Trigger, TriggeredBy: request.TriggeredBy, Owner: who.Owner,
	}
	if err := chats.Create(ctx, s.store.DB, chat, work.Cap, record); err != nil {
		return protocol.ChatView{}, err
	}
	return s.GetChat(ctx, who, chat.ID)
}

// GetChat returns a chat as users see it.
func (s *Service) GetChat(ctx context.Context, who Principal, id string) (protocol.ChatView, error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchChat); err != nil {
		return protocol.ChatView{}, err
	}
	chat, err := chats.Read(ctx, s.store.DB, id)
	if err != nil {
		return protocol.ChatView{}, err
	}
	return s.chatView(ctx, chat)
}

// ListChats returns a page of chats, the last used first.
func (s *Service) ListChats(ctx context.Context, who Principal, page protocol.Page) ([]protocol.ChatView, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return nil, err
	}
	latest, err := chats.Latest(ctx, s.store.DB, who.Scope(), page)
	views := make([]protocol.ChatView, len(latest))
	for i := 0; i < len(latest) && err == nil; i++ {
		views[i], err = s.chatView(ctx, latest[i])
	}
	return views, err
}

func (s *Service) chatView(ctx context.Context, chat *chats.Chat) (protocol.ChatView, error) {
	view := protocol.ChatView{
		Chat: chat.Chat, Title: chat.Title, Turns: chat.Ended, OpenRun: chat.Open, Cost: chat.Spent, MaxCost: chat.Cap,
		EstimatedCost: chat.Estimated, CapChanges: chat.CapChanges, UpdatedAt: chat.UpdatedAt,
	}
	if chat.Open == "" {
		return view, nil
	}
	run, err := s.store.Run(ctx, chat.Open)
	if err != nil {
		return view, err
	}
	view.Turns, view.Cost, view.MaxCost, view.CapChanges = chat.Ended+1, run.Work.Spent, run.Work.Cap, run.Work.CapChanges
	view.EstimatedCost += run.Spend().EstimatedCost
	return view, nil
}

// ChatTurns returns a page of a chat's turns, oldest first. An open turn comes last.
func (s *Service) ChatTurns(ctx context.Context, who Principal, id string, page protocol.Page) ([]protocol.Turn, error) {
	if err := s.allow(ctx, who, protocol.Viewer, id, protocol.NoSuchChat); err != nil {
		return nil, err
	}
	chat, err := chats.Read(ctx, s.store.DB, id)
	if err != nil || page.Offset > chat.Ended {
		return nil, err
	}
	turns, err := chats.Turns(ctx, s.store.DB, id, page.Offset, page.Offset+min(page.Limit, chat.Ended-page.Offset))
	if err != nil || chat.Open == "" || len(turns) == page.Limit {
		return turns, err
	}
	run, err := s.store.Run(ctx, chat.Open)
	if err != nil {
		return nil, err
	}
	view, err := s.runView(ctx, run)
	open := run.Turn()
	open.Status, open.Output, open.Error, open.Cost, open.EstimatedCost = view.Status, view.Output, view.Error, view.Cost, view.EstimatedCost
	return append(turns, open), err
}

// ResumeChat sets a chat's cap if the request names one, and lifts the pause of its open turn.
func (s *Service) ResumeChat(ctx context.Context, who Principal, id string, request protocol.ResumeRequest) error {
	if err := s.allow(ctx, who, protocol.Member, id, protocol.NoSuchChat); err != nil {
		return err
	}
	return txn.Retrying(func() error {
		chat, err := chats.Read(ctx, s.store.DB, id)
		switch {
		case err != nil:
			return err
		case chat.Open != "":
			run, err := s.store.Run(ctx, chat.Open)
			if err != nil {
				return err
			}
			if run.State.Status.Ended() {
				return txn.ErrConflict
			}
			return s.resume(ctx, who, run.Work, request)
		case request.MaxCost == nil || *request.MaxCost == chat.Cap:
			return nil
		case *request.MaxCost < chat.Spent:
			return belowSpend(chat.Spent)
		}
		return chats.SetCap(ctx, s.store.DB, chat, *request.MaxCost, who.User)
	})
}

// CancelChatTurn cancels a chat's open turn, if it has one. The chat goes on.
func (s *Service) CancelChatTurn(ctx context.Context, who Principal, id string) error {
	if err := s.allow(ctx, who, protocol.Member, id, protocol.NoSuchChat); err != nil {
		return err
	}
	chat, err := chats.Read(ctx, s.store.DB, id)
	if err != nil || chat.Open == "" {
		return err
	}
	return s.dispatcher.CancelRun(ctx, chat.Open)
}
