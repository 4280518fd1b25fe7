package sim

import (
	"context"
	"fmt"
	"strings"
	"time"

	"agentfleet/internal/store"
	"agentfleet/protocol"
	"agentfleet/worker/model"
)

// The prices, in dollars for a million tokens.
const inputDollars, outputDollars = 1, 5

const absurdTokens = 1 << 50

// bill is what the provider charges. It owes nothing to the product's arithmetic.
type bill struct {
	// charges are by request id.
	charges map[string]*charge
	// byOrder and allowed are by label; allowed is the highest cap that the order's user has given.
	byOrder map[string]protocol.Money
	allowed map[string]protocol.Money
	total   protocol.Money
}

type charge struct {
	job store.JobID
	// cost is what is billed, and reported what the reply's usage comes to.
	cost, reported protocol.Money
	// answered is set once the worker has the reply in hand.
	answered bool
}

func newBill() *bill {
	return &bill{charges: map[string]*charge{}, byOrder: map[string]protocol.Money{}, allowed: map[string]protocol.Money{}}
}

// response is how a call will go.
type response struct {
	reply model.Reply
	fault *model.Error
	takes time.Duration
	job   *jobRecord
}

// provider is one process's model.Caller and model.Batches.
type provider struct{ *process }

func (p provider) Call(ctx context.Context, request model.Request) (model.Reply, error) {
	if !p.awake() || ctx.Err() != nil {
		return model.Reply{}, &model.Error{Class: model.Retry, Message: "the call was not sent"}
	}
	var r response
	p.world.locked(func() { r = p.world.respond(p.process, assignmentIn(ctx), request) })
	ctx, release := context.WithCancel(ctx)
	defer release()
	defer context.AfterFunc(p.life, release)()
	answered := p.cross(duringCall) && sleep(ctx, r.takes)
	if !p.awake() || !answered {
		r.fault = &model.Error{Class: model.Retry, Message: "the call was interrupted", MaybeBilled: true}
	}
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	if r.job.stumbled = r.fault != nil; r.fault == nil {
		// A reply whose usage is not believed is saved as an estimate, so the audit cannot match it.
		p.world.bill.charges[r.reply.RequestID].answered = r.reply.Usage.Input < absurdTokens
		return r.reply, nil
	}
	if r.fault.MaybeBilled {
		r.job.broken++
	}
	return model.Reply{}, r.fault
}

// respond bills a call as it arrives, which is the earliest that a provider could.
func (w *world) respond(by *process, work assignment, request model.Request) response {
	agent, run, job := request.Messages[0].Text, w.referee.runs[work.job.Run], w.referee.job(work.job)
	w.referee.checkStepApproval(work)
	if job.calls++; job.calls > job.holds {
		w.fail(capKept, "%v made a call with no hold", job.id)
	}
	r := response{job: job, takes: w.dice.duration(0, w.longestCall)}
	reply, fault := answer(w.workload, run.Run, job, request)
	r.reply = reply
	switch {
	case by.keyless:
		w.note(keyMissing)
		r.fault = &model.Error{Class: model.Unequipped, Message: "the key is not set"}
		return r
	case run.Key == w.badTicket:
		w.note(refusesOne)
		r.fault = &model.Error{Class: model.Fail, Status: 403, Message: "403"}
		return r
	case w.inMood():
		if !w.mood.sulk(&r) {
			return r
		}
	case agent == stallingAgent:
		r.takes = time.Hour
	case time.Now().Before(w.providerBackAt):
		r.fault = &model.Error{Class: pick(w.dice, model.Unreachable, model.Pause), Message: "the provider is away"}
		return r
	case request.Tier == protocol.TierFlex && w.glitch(noCapacity):
		r.fault = &model.Error{Class: model.Postpone, Status: 429, Message: "429", NoCapacity: true}
		return r
	case w.glitch(callRefused):
		r.fault = &model.Error{Class: model.Postpone, Status: 429, Message: "429", RetryAfter: pick(w.dice, 0, time.Second/2, time.Second)}
		return r
	case fault != nil:
		r.fault = fault
		return r
	// A fault after others could use up the attempt, and so change the result.
	case job.steady() && w.glitch(callCut):
		r.fault = &model.Error{Class: model.Retry, Message: "the connection was cut", MaybeBilled: true}
	case w.dice.oneIn(3) && w.glitch(callSlow):
		r.takes = w.lease + 4*time.Second
	}
	if request.Tier == protocol.TierFlex && !w.glitch(flexAtUsualPrice) {
		r.reply.Usage.Tier = protocol.TierFlex
	}
	r.reply.RequestID = w.charge(run, job.id, r.reply.Usage)
	switch {
	// A false usage would rightly change whether a conversation is taken to have filled a known window.
	case r.fault != nil, request.Model.ContextTokens > 0:
	case w.dice.oneIn(2) && w.glitch(usageAbsurd):
		r.reply.Usage.Input = absurdTokens
		job.broken++
	case w.dice.oneIn(2) && w.glitch(usageInflated):
		r.reply.Usage.Output += 10_000
		w.bill.charges[r.reply.RequestID].reported = priceOf(r.reply.Usage)
	}
	return r
}

func priceOf(usage protocol.Usage) protocol.Money {
	price := protocol.Money(usage.Input*inputDollars+usage.Output*outputDollars) * (protocol.Dollar / 1_000_000)
	if usage.Tier != "" {
		return price / 2
	}
	return price
}

func (w *world) charge(run *runRecord, job store.JobID, usage protocol.Usage) (requestID string) {
	b, order, cost := w.bill, run.TriggeredBy, priceOf(usage)
	requestID = fmt.Sprintf("request-%d", len(b.charges))
	b.charges[requestID] = &charge{job: job, cost: cost, reported: cost}
	b.byOrder[order] += cost
	b.total += cost
	if b.byOrder[order] > b.allowed[order] {
		w.fail(billWithinCap, "%s is billed %s under a cap of %s", order, b.byOrder[order], b.allowed[order])
	}
	if w.daily > 0 && b.total > w.daily*protocol.Money(1+w.engine.daysOpened()) {
		w.fail(billWithinCap, "the day is billed %s under a budget of %s", b.total, w.daily)
	}
	return requestID
}

// earlierWritesNote starts what an agent is told of earlier attempts. The simulated model takes no notice
// of it and asks for the same writes again, so only the journal keeps them from being repeated.
const earlierWritesNote = "\n\nAn earlier attempt"

// answer depends only on the workload, the request, and the failures that the store has saved: the step's
// failed attempts, and this attempt's faults in a row. A call that is lost moves neither, so its
// repeat gets the same answer. The reply has the usage that would be billed even beside a fault.
func answer(workload uint64, run protocol.Run, job *jobRecord, request model.Request) (model.Reply, *model.Error) {
	var heard strings.Builder
	usage, turn := protocol.Usage{Input: 200}, 1
	for _, message := range request.Messages {
		text, _, _ := strings.Cut(message.Text, earlierWritesNote)
		heard.WriteString(text)
		usage.Input += int64(len(message.Text))
		if message.Role == protocol.RoleAssistant {
			turn++
		}
	}
	d, limit := diceFor(workload, job.id.Step, job.failures, turn, heard.String()), int(request.MaxOutputTokens)
	// Most replies come close to the worst case, or a cap would hold by luck.
	usage.Output = int64(d.between(pick(d, 1, limit*9/10, limit*9/10), limit))
	text := fmt.Sprintf("%08x", d.Uint32())
	if run.AfterBatch {
		text += recount(heard.String())
	}
	if request.Schema != nil {
		kind := pick(d, routes...)
		if d.oneIn(4) {
			kind = "neither"
		}
		text = fmt.Sprintf(pick(d, "%s", "```json\n%s\n```"), fmt.Sprintf(`{"kind": %q, "note": %q}`, kind, text))
	}
	reply := model.Reply{
		Message: protocol.Message{Role: protocol.RoleAssistant, Text: text, Stop: protocol.StopEnd}, Usage: usage, UsageKnown: true,
	}
	// Failing after a tool has run is what puts the journal to work.
	afterTool := request.Messages[len(request.Messages)-1].Role == protocol.RoleTool
	switch roll := d.IntN(100); {
	case isLongBatch(workload):
	case roll < 6, afterTool && d.oneIn(4):
		return reply, &model.Error{Class: model.Fail, Message: "400"}
	case roll < 9, roll < 14 && job.steady():
		return reply, &model.Error{Class: model.Retry, Status: 500, Message: "500", MaybeBilled: true}
	case roll >= 96:
		reply.Message.Stop = protocol.StopRefusal
	case roll >= 90:
		reply.Message.Text, reply.Message.Stop, reply.Usage.Output = text[:len(text)/2], protocol.StopLength, int64(limit)
	case len(request.Messages[0].Tools) > 0 && !request.AnswerOnly:
		// A group's fallback takes over the work of the member that its input names.
		step := job.id.Step
		if rest, ok := strings.CutPrefix(request.Messages[1].Text, standsInFor); ok {
			step, _, _ = strings.Cut(rest, " ")
		}
		for position := range pick(d, toolCallsAt[min(turn, len(toolCallsAt))-1]...) {
			name, arguments := callAt(workload, run.Key, step, turn, position+1)
			reply.Message.ToolCalls = append(reply.Message.ToolCalls, protocol.ToolCall{
				ID: fmt.Sprint("call-", position), Name: name, Arguments: fmt.Sprintf(`{"ticket": %q, "item": %q}`, arguments.Ticket, arguments.Item),
			})
		}
		if request.Messages[0].Tools[0].Name == finishTool && turn > 1 && !d.oneIn(3) {
			reply.Message.ToolCalls = append(reply.Message.ToolCalls, protocol.ToolCall{
				ID: "call-last", Name: finishTool, Arguments: fmt.Sprintf(`{"summary": %q}`, text),
			})
		}
	}
	return reply, nil
}

// toolCallsAt holds the numbers of calls to choose from in the first turn, and in later ones.
var toolCallsAt = [][]int{{0, 1, 1, 2}, {0, 0, 0, 0, 1, 2}}

const finishTool = "finish"
