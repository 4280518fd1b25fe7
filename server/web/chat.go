package web

import (
	"slices"
	"strconv"

	"agentfleet/protocol"
)

type chatsPage struct {
	list[protocol.ChatView]
	Agents []protocol.AgentInfo
	Cap    string
}

// chats offers the entrypoint agents. An agent that the URL names comes first, even if it is not an entrypoint.
func (v *visit) chats() error {
	chats, err := v.site.Service.ListChats(v.Context(), v.who, v.page())
	if err != nil {
		return err
	}
	agents, err := v.site.Service.Agents(v.Context(), v.who)
	if err != nil {
		return err
	}
	page, wanted := chatsPage{Cap: protocol.DefaultCap.Decimal()}, v.FormValue("agent")
	page.Items, page.Pager = paged(v, chats)
	for _, agent := range agents {
		if agent.Name == wanted {
			page.Agents, wanted = slices.Insert(page.Agents, 0, agent), ""
		} else if agent.Entrypoint && agent.Error == "" {
			page.Agents = append(page.Agents, agent)
		}
	}
	if wanted != "" {
		return protocol.Refuse(protocol.NotFound, "There is no agent %.80q.", wanted)
	}
	return v.render(frame{Template: "chats", Title: "Chat", Section: "chat"}, page)
}

func (v *visit) startChat() error {
	limit, err := v.maxCost()
	if err != nil {
		return err
	}
	chat, err := v.site.Service.StartChat(v.Context(), v.who, protocol.ChatRequest{
		Agent: v.PostFormValue("agent"), MaxCost: limit, DryRun: v.PostForm.Has("dry_run"), Trigger: protocol.TriggerUI,
	})
	if err != nil {
		return err
	}
	return v.goTo("/chat/" + chat.ID)
}

type chatPage struct {
	protocol.ChatView
	History        []protocol.Turn
	Earlier, Later string
	Approvals      []protocol.Approval
	PauseForm      pauseForm
}

// chat counts its pages from the latest turn backwards.
func (v *visit) chat() error {
	chat, err := v.site.Service.GetChat(v.Context(), v.who, v.PathValue("id"))
	if err != nil {
		return err
	}
	page, back := chatPage{ChatView: chat}, v.page().Offset
	end := max(chat.Turns-back, 0)
	start := max(end-pageSize, 0)
	if start > 0 {
		page.Earlier = v.with("page", strconv.Itoa(back/pageSize+2))
	}
	if back > 0 {
		page.Later = v.with("page", strconv.Itoa(back/pageSize))
	}
	if end > 0 {
		if page.History, err = v.site.Service.ChatTurns(v.Context(), v.who, chat.ID, protocol.Page{Offset: start, Limit: end - start}); err != nil {
			return err
		}
	}
	resume := "/chat/" + chat.ID + "/resume"
	if chat.OpenRun != "" {
		run, err := v.site.Service.GetRun(v.Context(), v.who, chat.OpenRun)
		if err != nil {
			return err
		}
		page.Approvals, page.PauseForm = run.Approvals, pauseFormOf(run.Summary, resume)
		page.PauseForm.Spent = chat.Cost
	}
	return v.render(frame{Template: "chat", Title: "Chat with " + chat.Agent, Section: "chat", Refresh: fastRefresh}, page)
}

// say puts the expected turn's number in the idempotency key, so that resending after a lost reply starts no second turn.
func (v *visit) say() error {
	id := v.PathValue("id")
	reply, err := v.site.Service.Say(v.Context(), v.who, id, protocol.ChatMessage{
		Text: v.PostFormValue("text"), IdempotencyKey: "page:" + id + ":" + v.PostFormValue("turn"),
	})
	switch {
	case err != nil:
		return err
	case reply.Run == nil || v.wantsFragment():
		// An open page finds a new turn by itself.
		return v.render(frame{Template: "chat-pipelines", Title: "Pipelines", Section: "chat"}, reply.Pipelines)
	}
	return v.goTo("/chat/" + id)
}

func (v *visit) resumeChat() error { return v.resume(v.site.Service.ResumeChat) }

func (v *visit) cancelChatTurn() error {
	return v.conclude(v.site.Service.CancelChatTurn(v.Context(), v.who, v.PathValue("id")), "Stopped.")
}
