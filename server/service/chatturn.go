package service

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"agentfleet/dispatcher/plan"
	"agentfleet/internal/store/chats"
	"agentfleet/internal/store/idempotency"
	"agentfleet/protocol"
)

// commandPattern does not match a path such as /etc/hosts, which is therefore sent as a message.
var commandPattern = regexp.MustCompile(`^/[A-Za-z-]+$`)

// Say takes what a person typed into a chat. A message or /run NAME [INPUT] starts a turn, which is a
// single run and is watched like any other. /pipelines is answered at once.
func (s *Service) Say(ctx context.Context, who Principal, id string, message protocol.ChatMessage) (protocol.ChatReply, error) {
	if err := s.allow(ctx, who, protocol.Member, id, protocol.NoSuchChat); err != nil {
		return protocol.ChatReply{}, err
	}
	text, pipeline := strings.TrimSpace(message.Text), ""
	switch word, rest := firstWord(text); {
	case text == "":
		return protocol.ChatReply{}, protocol.Refuse(protocol.Invalid, "the message is empty")
	case strings.EqualFold(word, "/pipelines"):
		return s.chatPipelines(ctx, id)
	case strings.EqualFold(word, "/run"):
		if pipeline, text = firstWord(rest); pipeline == "" {
			return protocol.ChatReply{}, protocol.Refuse(protocol.Invalid, "say which pipeline: /run NAME [INPUT]; /pipelines lists them")
		}
	case commandPattern.MatchString(word):
		return protocol.ChatReply{}, protocol.Refuse(protocol.Invalid,
			"there is no command %.40s; a chat has /run NAME [INPUT] and /pipelines. To send it as a message, start with //", word)
	case strings.HasPrefix(word, "//") && commandPattern.MatchString(word[1:]):
		text = text[1:]
	}
	request, err := newDigest(who, message.IdempotencyKey, id, message)
	if err != nil {
		return protocol.ChatReply{}, err
	}
	run, err := s.runOnce(ctx, request, func() (protocol.RunView, error) { return s.startTurn(ctx, who, id, pipeline, text, request.record()) })
	if err != nil {
		return protocol.ChatReply{}, err
	}
	return protocol.ChatReply{Run: &run}, nil
}

func firstWord(text string) (word, rest string) {
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], strings.TrimSpace(text[end:])
	}
	return text, ""
}

func (s *Service) chatPipelines(ctx context.Context, id string) (protocol.ChatReply, error) {
	if _, err := chats.Read(ctx, s.store.DB, id); err != nil {
		return protocol.ChatReply{}, err
	}
	return protocol.ChatReply{Pipelines: plan.Pipelines(s.config.Workspace())}, nil
}

// startTurn runs a pipeline on the text, or the chat's agent if pipeline is empty.
func (s *Service) startTurn(ctx context.Context, who Principal, id, pipeline, text string, record idempotency.Record) (protocol.RunView, error) {
	chat, err := chats.Read(ctx, s.store.DB, id)
	if err != nil {
		return protocol.RunView{}, err
	}
	if chat.Open != "" {
		return protocol.RunView{}, protocol.Refuse(protocol.Conflict,
			"a chat takes one turn at a time, and %s", protocol.Phrase{
				Full: "its run " + chat.Open + " has not ended; wait for it, resume it or cancel it",
				Page: "the last one has not ended; wait for it, or stop it",
			})
	}
	request := protocol.RunRequest{Input: text, Submission: protocol.Submission{
		Pipeline: pipeline, Model: chat.Model, MaxCost: &chat.Cap, DryRun: chat.DryRun, Trigger: chat.Trigger, TriggeredBy: chat.TriggeredBy,
	}}
	if pipeline == "" {
		request.Agent = chat.Agent
	}
	// An admin's turn in another team's chat is that team's work, like the chat.
	work, err := s.accept(ctx, protocol.Owner{User: who.User, Team: chat.Team}, request.Submission, nil)
	if err != nil {
		return protocol.RunView{}, err
	}
	work.Idempotency, work.Chat = record, chat
	if pipeline == "" {
		if err := s.recall(ctx, work, text); err != nil {
			return protocol.RunView{}, err
		}
	}
	return s.startRun(ctx, work, request)
}

// recall chooses the earlier turns that start the agent's conversation. The turns may fill half of the context
// window, and the rest is left for tools and guidance. When that half is full, a quarter of it is freed at
// once, so that the start of the prompt stays the same for several turns and the provider can cache it.
func (s *Service) recall(ctx context.Context, work *accepted, text string) error {
	chat, agent := work.Chat, work.Snapshot.Agents[work.Snapshot.Plan.Steps[0].Agent]
	turns, err := chats.Turns(ctx, s.store.DB, chat.ID, chat.Forgotten, chat.Ended)
	if err != nil {
		return err
	}
	// messageOverhead is the allowance, in bytes, for what a provider puts around a message.
	const messageOverhead = 16
	window := agent.Model.Window()
	prompt := int(window-min(agent.Model.MaxOutputTokens, window/2)) * protocol.BytesPerToken
	room := max(min(prompt/2, prompt-len(agent.SystemPrompt)-len(text)), 0)
	recall := protocol.Recall{From: chat.Forgotten, To: chat.Ended, MessageBytes: room / 3}
	sizes, total := make([]int, len(turns)), 0
	for i, turn := range turns {
		for _, message := range turn.Messages() {
			sizes[i] += min(len(message.Text), recall.MessageBytes) + messageOverhead
		}
		total += sizes[i]
	}
	if total > room {
		for ; total > room*3/4; recall.From++ {
			total -= sizes[recall.From-chat.Forgotten]
		}
		work.notices = append(work.notices, fmt.Sprintf(
			"The chat has outgrown the model's context window. The agent now recalls it from turn %d on.", recall.From+1))
	}
	work.recall, work.recalledBytes = &recall, total
	return nil
}
