package fleet

import (
	"fmt"
	"strconv"

	"agentfleet/bench/report"
	"agentfleet/bench/work"
	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

// sumMemory adds up the memory of all keys but the replay records, which hold only the last few minutes'
// transactions however much work is kept.
const sumMemory = `
local bytes, replays = 0, 0
for _, key in ipairs(redis.call('KEYS', '*')) do
  if key:find('replay') then
    replays = replays + 1
  else
    bytes = bytes + redis.call('MEMORY', 'USAGE', key, 'SAMPLES', 0)
  end
end
return replays > 0 and bytes or redis.error_reply('found no replay records: have they been renamed?')`

func (e engine) storedBytes() float64 {
	bytes, err := strconv.ParseFloat(e.Redis.Do("EVAL", sumMemory, 0), 64)
	rig.Must(e.tb, err)
	return bytes
}

func (b Binary) ticketBytes(tb rig.TB, figures *report.Figures, tickets int) {
	e := b.start(tb, cluster.Options{Model: echo(modeltest.Answer{})})
	e.AddServe(slots(work.InFlight))
	before, inputs := e.storedBytes(), work.Inputs(tickets)
	rig.Must(tb, work.Check(inputs, e.Batch(inputs)))
	between := e.storedBytes()
	e.timeEchoes(tickets, work.InFlight)
	figures.Add(report.TicketBytes, "three tool steps", (between-before)/float64(tickets))
	figures.Add(report.TicketBytes, "three agent steps", (e.storedBytes()-between)/float64(tickets))
}

// conversations measures the stored bytes of an agent's loop and of a chat, at each length. The model says 1 KB in each turn.
func (b Binary) conversations(tb rig.TB, figures *report.Figures, lengths []int) {
	options := provider(nil)
	// All of the longest conversation stays in the prompt.
	options.ContextTokens = 1_000_000
	e := b.start(tb, cluster.Options{Model: options})
	e.AddServe()
	for _, turns := range lengths {
		before := e.storedBytes()
		e.agentLoop(turns)
		between := e.storedBytes()
		e.chat(turns)
		figures.Add(report.AgentBytes, report.Count(turns, "turns"), between-before)
		figures.Add(report.ChatBytes, report.Count(turns, "turns"), e.storedBytes()-between)
	}
}

// agentLoop has an agent call a tool in every turn but the last, and get 1 KB back.
func (e engine) agentLoop(turns int) {
	texts := work.Inputs(turns)
	e.Model.SetScript(func(request modeltest.Request) modeltest.Answer {
		if request.Turn() == turns-1 {
			return modeltest.Answer{Text: texts[request.Turn()]}
		}
		return modeltest.Call("stamp", fmt.Sprintf(`{"text": %q}`, texts[request.Turn()]))
	})
	if output := e.single("looper", "Go on."); output != texts[turns-1] {
		e.tb.Fatalf("an agent's %d turns ended with %.40q", turns, output)
	}
}

// chat sends a message of 1 KB in every turn.
func (e engine) chat(turns int) {
	texts, client := work.Inputs(2*turns), e.Client()
	messages, answers := texts[:turns], texts[turns:]
	chat, err := client.StartChat(e.tb.Context(), protocol.ChatRequest{Agent: "assistant", MaxCost: ampleCap})
	rig.Must(e.tb, err)
	for turn, message := range messages {
		e.Model.SetScript(modeltest.Turns(modeltest.Answer{Text: answers[turn]}))
		reply, err := client.Say(e.tb.Context(), chat.ID, protocol.ChatMessage{Text: message})
		rig.Must(e.tb, err)
		if output := e.output(reply.Run.ID); output != answers[turn] {
			e.tb.Fatalf("turn %d of a chat ended with %.40q", turn+1, output)
		}
	}
}
