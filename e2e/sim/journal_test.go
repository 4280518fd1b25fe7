package sim

import (
	"encoding/json"
	"math"
	"slices"
	"time"

	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

// writeRecord sets what the tools did beside what the store was told, for one write.
type writeRecord struct {
	// repeats counts the further effects that the user has agreed to.
	effects, repeats int
	// intents counts, by worker, those that are saved and not yet acted on.
	intents map[*process]int
	// hit is set once a fault or a stop has come between an intent and its outcome.
	hit bool
	// step is the one that last meant it.
	step string
}

func (r *referee) write(act action) *writeRecord {
	if r.writes[act] == nil {
		r.writes[act] = &writeRecord{intents: map[*process]int{}}
	}
	return r.writes[act]
}

// begin judges the start of a tool. Its error means that the tool does not run.
func (r *referee) begin(by *process, work assignment, act action) error {
	w, job := r.world, r.job(work.job)
	r.checkStepApproval(work)
	if !act.writes() {
		return nil
	}
	intents := r.write(act).intents
	if intents[by]--; intents[by] < 0 {
		w.fail(intentFirst, "%s began %v for %v with no intent saved", by.name, act, job.id)
	}
	if w.glitch(programMissing) {
		return &tool.MissingError{Message: "this worker lacks the program"}
	}
	if act.tool != guardedTool {
		return nil
	}
	i := slices.Index(job.approved, act)
	switch {
	case i < 0:
		w.fail(approvedFirst, "%v began %v with no approval", job.id, act)
	case work.task.Agent != "":
		// An agent's approval is for one call.
		job.approved = slices.Delete(job.approved, i, i+1)
	}
	return nil
}

func (r *referee) checkStepApproval(work assignment) {
	if job := r.job(work.job); work.task.Approval && !job.approvedTools[work.task.Tool] {
		r.world.fail(approvedFirst, "%v ran with no approval of the step", job.id)
	}
}

func (r *referee) takeEffect(act action) {
	r.world.tracef("%v takes effect", act)
	write := r.write(act)
	if write.effects++; write.effects > 1+write.repeats {
		r.world.fail(writtenOnce, "%v took effect twice", act)
	}
}

// journal follows the uses of tools that a transcript records.
func (r *referee) journal(by *process, job *jobRecord, use toolUse) {
	w, act := r.world, action{use.Tool, string(use.Arguments)}
	w.tracef("%s: %v %s %s", by.name, job.id, use.Outcome, act)
	if use.Outcome == protocol.ToolSucceeded {
		w.events[toolRan(use.Tool)]++
	}
	if !act.writes() {
		return
	}
	write := r.write(act)
	job.writing = nil
	switch use.Outcome {
	case protocol.ToolStarted:
		r.checkLifecycle(job, "meant to write")
		write.intents[by]++
		job.writing, write.step = write, job.id.Step
	case protocol.ToolUnknown:
		r.runs[job.id.Run].cutOff = true
		if !write.hit {
			w.fail(outcomeTrue, "the outcome of %v is unknown, and no fault hit it", act)
		}
		if write.effects > 0 {
			w.events[unknownDone]++
		} else {
			w.events[unknownUndone]++
		}
	case protocol.ToolReplayed:
		if write.step == job.id.Step {
			w.events[writeReplayed]++
		} else {
			w.events[writeInherited]++
		}
		fallthrough
	case protocol.ToolSucceeded:
		if write.effects == 0 {
			w.fail(outcomeTrue, "%v is recorded as %s, and never took effect", act, use.Outcome)
		}
	default:
	}
}

// decided holds a saved decision to what the person says of its question.
func (r *referee) decided(job *jobRecord, decision protocol.Decision) {
	w, question := r.world, job.question
	job.question = nil
	switch {
	case question == nil || question.ID != decision.Approval || w.approves(*question) != decision.Approved:
		w.fail(approvedFirst, "%v has the decision %+v on the question %+v", job.id, decision, question)
	case decision.Approved:
		w.note(approvalGiven)
		job.approved = append(job.approved, action{question.Tool, string(question.Arguments)})
		job.approvedTools[question.Tool] = true
	default:
		w.note(approvalRefused)
	}
}

// conversation is where one attempt's messages stand.
type conversation struct {
	last             protocol.MessageRole
	turns, followUps int
	// mostFollowUps is one repair, or two with tools. An autonomous agent is told to go on at any turn.
	mostFollowUps int
	unanswered    []string
	// messages include those that the attempt took over from an earlier one, which do not count as its turns.
	messages  []message
	inherited int
}

// wantsReply reports whether the model has something to answer.
func (c *conversation) wantsReply() bool {
	return (c.last == protocol.RoleUser || c.last == protocol.RoleTool) && len(c.unanswered) == 0
}

// add reports false for a message that is out of turn.
func (c *conversation) add(next message) (inTurn bool) {
	switch next.Role {
	case protocol.RoleSystem:
		inTurn, c.mostFollowUps = c.last == "", 1+min(len(next.Tools), 1)
		if len(next.Tools) > 0 && next.Tools[0].Name == finishTool {
			c.mostFollowUps = math.MaxInt
		}
	case protocol.RoleUser:
		c.followUps += min(c.turns, 1)
		inTurn = c.last == protocol.RoleSystem ||
			c.last == protocol.RoleAssistant && len(c.unanswered) == 0 && c.followUps <= c.mostFollowUps
	case protocol.RoleAssistant:
		c.turns++
		inTurn = c.wantsReply() && c.turns-c.inherited <= mostTurns
		for _, call := range next.ToolCalls {
			c.unanswered = append(c.unanswered, call.ID)
		}
	case protocol.RoleTool:
		inTurn = slices.Contains(c.unanswered, next.CallID)
		c.unanswered = slices.DeleteFunc(c.unanswered, func(id string) bool { return id == next.CallID })
	}
	c.last, c.messages = next.Role, append(c.messages, next)
	return inTurn
}

// rewind has an attempt go on from saved messages. It reports false if there are not so many.
func (j *jobRecord) rewind(attempt int, to protocol.Prefix) (found bool) {
	saved := j.latest[to.Conversation]
	if saved == nil {
		saved = &conversation{}
	}
	talk := &conversation{}
	for _, kept := range saved.messages[:min(to.Messages, len(saved.messages))] {
		talk.add(kept)
	}
	if talk.inherited = talk.turns; saved == j.said[attempt] {
		talk.inherited = min(talk.turns, saved.inherited)
	}
	j.said[attempt], j.latest[to.Conversation] = talk, talk
	return len(talk.messages) == to.Messages
}

func (j *jobRecord) conversation(attempt int) *conversation {
	if j.said[attempt] == nil {
		j.said[attempt] = &conversation{}
		j.latest[attempt] = j.said[attempt]
	}
	return j.said[attempt]
}

// turns counts those that were bought since the step's last restart.
func (j *jobRecord) turns() int {
	turns := j.endedTurns
	for _, said := range j.said {
		turns += said.turns - said.inherited
	}
	return turns
}

// endConversations leaves no attempt anything to go on from.
func (j *jobRecord) endConversations() {
	j.endedTurns = j.turns()
	clear(j.said)
	clear(j.latest)
}

// entry, message and toolUse are the parts of a protocol.Entry that the referee needs.
type entry struct {
	Attempt  int                  `json:"attempt"`
	Message  *message             `json:"message"`
	Tool     *toolUse             `json:"tool"`
	Question *protocol.Approval   `json:"question"`
	Decision *protocol.Decision   `json:"decision"`
	Rewind   *protocol.Prefix     `json:"rewind"`
	Part     *protocol.PartAnswer `json:"part"`
	Restart  bool                 `json:"restart"`
}

type message struct {
	Role      protocol.MessageRole `json:"role"`
	Text      string               `json:"text"`
	CallID    string               `json:"call_id"`
	ToolCalls []protocol.ToolCall  `json:"tool_calls"`
	Tools     []struct {
		Name string `json:"name"`
	} `json:"tools"`
}

type toolUse struct {
	Tool      string               `json:"tool"`
	Arguments json.RawMessage      `json:"arguments"`
	Outcome   protocol.ToolOutcome `json:"outcome"`
}

func (r *referee) transcribe(by *process, job *jobRecord, saved entry) {
	w := r.world
	r.progressAt = time.Now()
	switch {
	case saved.Tool != nil:
		r.journal(by, job, *saved.Tool)
	case saved.Question != nil:
		job.question = saved.Question
		w.callPerson()
	case saved.Decision != nil:
		r.decided(job, *saved.Decision)
	case saved.Part != nil:
		r.endPart(job, saved.Attempt, *saved.Part)
	case saved.Restart && r.runs[job.id.Run].AfterBatch:
		r.restart(job, saved.Attempt)
	case saved.Rewind != nil:
		w.note(turnsKept)
		if !job.rewind(saved.Attempt, *saved.Rewind) {
			w.fail(turnSavedOnce, "attempt %d of %v goes on from %+v, which was never saved", saved.Attempt, job.id, *saved.Rewind)
		}
	}
	if saved.Message == nil {
		return
	}
	if run := r.runs[job.id.Run]; run.AfterBatch && saved.Message.Role == protocol.RoleUser {
		r.overview(run.Batch).prompts += saved.Message.Text
	}
	talk := job.conversation(saved.Attempt)
	if was := *talk; !talk.add(*saved.Message) {
		w.fail(turnSavedOnce, "attempt %d of %v has a message of the %s after %+v", saved.Attempt, job.id, saved.Message.Role, was)
	}
	if talk.followUps > 0 && talk.mostFollowUps < mostTurns {
		w.events[turnRepaired]++
	}
}
