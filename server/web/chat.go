package web

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

type chatsPage struct {
	list[protocol.ChatView]
	Agents    []protocol.AgentInfo
	Cap, Once string
	DryRun    bool
	Problem   error
}

// refusalStatus is the status of a page that shows a form again with its problem, which may be nil.
func refusalStatus(problem error) (status int) {
	if problem != nil {
		_, status = service.Refusal(problem)
	}
	return status
}

func (v *visit) chats() error { return v.showChats(chatsPage{Cap: protocol.DefaultCap.Decimal()}) }

// showChats offers the entrypoint agents. An agent that the request names comes first, even if it is not an entrypoint.
func (v *visit) showChats(page chatsPage) error {
	chats, err := v.site.Service.ListChats(v.Context(), v.who, v.page())
	if err != nil {
		return err
	}
	agents, err := v.site.Service.Agents(v.Context(), v.who)
	if err != nil {
		return err
	}
	wanted := v.FormValue("agent")
	page.Once = v.newOnce()
	page.Items, page.Pager = paged(v, chats)
	for _, agent := range agents {
		if agent.Name == wanted {
			page.Agents, wanted = slices.Insert(page.Agents, 0, agent), ""
		} else if agent.Entrypoint && agent.Error == "" {
			page.Agents = append(page.Agents, agent)
		}
	}
	if wanted != "" && page.Problem == nil {
		return protocol.Refuse(protocol.NotFound, "There is no agent %.80q.", wanted)
	}
	return v.render(frame{Template: "chats", Title: "Chat", Section: "chat", Status: refusalStatus(page.Problem)}, page)
}

func (v *visit) startChat() error {
	var chat protocol.ChatView
	limit, err := v.maxCost()
	if err == nil {
		chat, err = v.site.Service.StartChat(v.Context(), v.who, protocol.ChatRequest{
			Agent: v.PostFormValue("agent"), MaxCost: limit, DryRun: v.PostForm.Has("dry_run"), Trigger: protocol.TriggerUI, IdempotencyKey: v.onceKey(),
		})
	}
	switch {
	case err == nil:
		return v.goTo("/chat/" + chat.ID)
	case v.wantsFragment():
		return err
	}
	return v.showChats(chatsPage{Cap: v.PostFormValue("max_cost"), DryRun: v.PostForm.Has("dry_run"), Problem: err})
}

type chatPage struct {
	protocol.ChatView
	History        []protocol.Turn
	Earlier, Later string
	Approvals      []protocol.Approval
	PauseForm      pauseForm
	// Waiting says what the open turn waits for.
	Waiting string
	// Draft is a message that was refused for Problem, in a browser without the script.
	Draft, Once string
	Problem     error
}

func (v *visit) chat() error { return v.showChat(nil) }

// showChat counts its pages from the latest turn backwards.
func (v *visit) showChat(problem error) error {
	chat, err := v.site.Service.GetChat(v.Context(), v.who, v.PathValue("id"))
	if err != nil {
		return err
	}
	page, back := chatPage{ChatView: chat, Draft: v.PostFormValue("text"), Once: v.newOnce(), Problem: problem}, v.page().Offset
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
	if chat.OpenRun != "" {
		run, err := v.site.Service.GetRun(v.Context(), v.who, chat.OpenRun)
		if err != nil {
			return err
		}
		page.Approvals, page.PauseForm = run.Approvals, pauseFormOf(run.Summary, "/chat/"+chat.ID+"/resume?turn="+run.ID)
		page.PauseForm.Spent, page.Waiting = chat.Cost, waitingFor(run)
	}
	return v.render(frame{Template: "chat", Title: "Chat with " + chat.Agent, Section: "chat", Refresh: fastRefresh, Status: refusalStatus(problem)}, page)
}

// waitingFor completes the phrase "waiting for". It is empty for a paused run, whose pause says more.
func waitingFor(run protocol.RunView) string {
	if run.Pause != nil {
		return ""
	}
	waiting := run.Waiting
	for _, step := range run.Steps {
		waiting = cmp.Or(waiting, step.Waiting)
	}
	return waiting
}

// say takes its idempotency key from the draft, so that sending a draft again after a lost reply starts no second turn.
func (v *visit) say() error {
	id := v.PathValue("id")
	// A stray space does not make a new message.
	v.PostForm.Set("text", strings.TrimRightFunc(v.PostFormValue("text"), unicode.IsSpace))
	reply, err := v.site.Service.Say(v.Context(), v.who, id, protocol.ChatMessage{Text: v.PostFormValue("text"), IdempotencyKey: v.onceKey()})
	switch {
	case err != nil && v.wantsFragment():
		return err
	case err != nil:
		return v.showChat(err)
	case reply.Run != nil && reply.Run.Replayed:
		return v.conclude(calm("That message had arrived already, so it was not sent again."))
	case reply.Run == nil || v.wantsFragment():
		// An open page finds a new turn by itself.
		return v.render(frame{Template: "chat-pipelines", Title: "Pipelines", Section: "chat"}, reply.Pipelines)
	}
	return v.goTo("/chat/" + id)
}

func (v *visit) resumeChat() error {
	return v.onOpenTurn(func(run string) error { return v.resume(run, v.site.Service.ResumeChat) })
}

func (v *visit) cancelChatTurn() error {
	return v.onOpenTurn(func(run string) error { return v.cancel(run, v.site.Service.CancelChatTurn, "Stopped.") })
}

// onOpenTurn does nothing if the form names a turn that has ended, since the open turn is then one that the person has not seen.
func (v *visit) onOpenTurn(act func(run string) error) error {
	chat, err := v.site.Service.GetChat(v.Context(), v.who, v.PathValue("id"))
	if err != nil {
		return v.conclude(failure(err))
	}
	if chat.OpenRun == "" || chat.OpenRun != cmp.Or(v.FormValue("turn"), chat.OpenRun) {
		return v.conclude(calm("The turn had already ended, so nothing was changed."))
	}
	return act(chat.OpenRun)
}
