package terminal

import (
	"cmp"
	"fmt"
	"strconv"

	"agentfleet/internal/text/humanize"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

// Chats prints a list of chats.
func (s Screen) Chats(chats []protocol.ChatView) {
	t := newTable("ID", "USED", "BY", "AGENT", "TURNS", "COST", "FIRST MESSAGE").alignRight(4, 5)
	for _, chat := range chats {
		cost := humanize.Cost(chat.Cost, chat.EstimatedCost)
		if chat.DryRun {
			cost = "dry run"
		}
		t.add(chat.ID, when(chat.UpdatedAt), owner(chat.Owner), chat.Agent, strconv.Itoa(chat.Turns), cost, chat.Title)
	}
	t.print(s)
}

// Picker prints a numbered menu: first the agents to chat with, and then the chats to resume.
func (s Screen) Picker(agents []protocol.AgentInfo, chats []protocol.ChatView) {
	if len(agents) > 0 {
		t := newTable("", "NEW CHAT WITH", "").alignRight(0)
		for i, agent := range agents {
			t.add(strconv.Itoa(i+1), agent.Name, describe(agent.Listing))
		}
		t.print(s)
		s.Say("")
	}
	if len(chats) > 0 {
		t := newTable("", "OR GO BACK TO", "", "").alignRight(0)
		for i, chat := range chats {
			t.add(strconv.Itoa(len(agents)+i+1), chat.Agent, when(chat.UpdatedAt), chat.Title)
		}
		t.print(s)
		s.Say("")
	}
}

// ChatOpened introduces a chat.
func (s Screen) ChatOpened(chat protocol.ChatView) {
	terms := fmt.Sprintf("capped at %s", chat.MaxCost)
	switch {
	case chat.DryRun:
		terms = "as a dry run"
	case chat.Cost > 0:
		terms += fmt.Sprintf(", of which %s is spent", chat.Cost)
	}
	s.Say("Chat %s with %s, %s.", chat.ID, chat.Agent, terms)
}

// Turns prints the last turns of a chat. The total argument is how many turns the chat has.
func (s Screen) Turns(turns []protocol.Turn, total int) {
	if earlier := total - len(turns); earlier > 0 {
		s.Say("\n(%s before these)", humanize.Count(earlier, "turn"))
	}
	for _, turn := range turns {
		s.Say("\n> %s", sanitize.Line(turn.Said(), widestLast))
		if turn.Status.Ended() {
			s.quote(cmp.Or(turn.Output, "("+string(turn.Status)+")"))
		}
	}
	if len(turns) > 0 {
		s.Say("")
	}
}

// TurnEnded prints, after a turn's answer, how the turn ended and what the chat has cost.
func (s Screen) TurnEnded(run protocol.RunView, chat protocol.ChatView) {
	switch {
	case run.Status == protocol.Cancelled:
		s.Say("Cancelled. The agent will not recall this turn.")
	case run.Status != protocol.Completed:
		s.Say("The turn is %s: %s", run.Status, run.Error)
	}
	if run.DryRun {
		s.Say("(%s cost %s)\n", run.ID, spent(run.Summary))
	} else {
		s.Say("(%s cost %s; the chat, %s of %s)\n", run.ID, humanize.Cost(run.Cost, run.EstimatedCost), chat.Cost, chat.MaxCost)
	}
}

// TurnPaused says what a turn waits for, and what to type.
func (s Screen) TurnPaused(run protocol.RunView) {
	for _, question := range run.Approvals {
		s.Say("%s asks to run %s", run.Pipeline, action(question))
		s.arguments(question.Arguments)
	}
	if len(run.Approvals) > 0 {
		s.Say("Answer with /approve or /reject [REASON].")
	}
	switch pause := run.Pause; {
	case pause == nil || pause.Cause == protocol.PauseApproval:
	case pause.NeedsEdit:
		s.Say("Paused: %s\nMake the edit, /cancel this turn and send the message again.", pause.Reason)
	case pause.Cause == protocol.PauseCap:
		s.Say("Paused: %s\nGo on with /max-cost %s, or /cancel this turn.", pause.Reason, higherCap(run.Summary, 0, 0).Decimal())
	default:
		s.Say("Paused: %s\nGo on with /resume, or /cancel this turn.", pause.Reason)
	}
}

// TurnMeter is a run's Meter that does not report the end of a step, because the answer is printed next.
type TurnMeter struct{ *Meter }

// Transition ignores the events of steps that have ended.
func (m TurnMeter) Transition(e protocol.Event) {
	if !e.Status.Ended() {
		m.Meter.Transition(e)
	}
}
