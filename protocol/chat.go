package protocol

import (
	"strings"
	"time"
)

// ChatRequest opens a chat with an agent.
type ChatRequest struct {
	Agent string `json:"agent"`
	// Model overrides the default model, but not a model that is bound to the agent.
	Model string `json:"model,omitempty"`
	// MaxCost is the cap over all the turns; nil means DefaultCap.
	MaxCost *Money `json:"max_cost_usd,omitempty"`
	DryRun  bool   `json:"dry_run,omitempty"`
	// Trigger defaults to TriggerAPI.
	Trigger     Trigger `json:"trigger,omitempty"`
	TriggeredBy string  `json:"triggered_by,omitempty"`
	// IdempotencyKey works as in a Submission, but only the pages send one.
	IdempotencyKey string `json:"-"`
}

// Chat is the part of a chat's record that never changes.
type Chat struct {
	ID          string  `json:"id"`
	Agent       string  `json:"agent"`
	Model       string  `json:"model,omitempty"`
	DryRun      bool    `json:"dry_run"`
	Trigger     Trigger `json:"trigger"`
	TriggeredBy string  `json:"triggered_by,omitempty"`
	Owner
	CreatedAt time.Time `json:"created_at"`
}

// ChatView is a chat as users see it, without its turns.
type ChatView struct {
	Chat
	// Title is the start of the first message.
	Title string `json:"title"`
	// Turns counts the open turn too.
	Turns int `json:"turns"`
	// OpenRun is the run of the turn that has not ended, if there is one.
	OpenRun string `json:"open_run,omitempty"`
	Cost    Money  `json:"cost_usd"`
	// EstimatedCost is as in Summary.
	EstimatedCost Money       `json:"estimated_cost_usd,omitempty"`
	MaxCost       Money       `json:"max_cost_usd"`
	CapChanges    []CapChange `json:"cap_changes,omitempty"`
	UpdatedAt     time.Time   `json:"updated_at"`
}

// Turn is a message and its answer. Its run has the steps, transcripts and approvals.
type Turn struct {
	Run string `json:"run"`
	// Text is the message; for /run, the pipeline's input.
	Text string `json:"text"`
	// User is who said it, as in Owner.
	User string `json:"user,omitempty"`
	// Pipeline is set for /run.
	Pipeline string `json:"pipeline,omitempty"`
	Status   Status `json:"status"`
	Output   string `json:"output"`
	Error    string `json:"error,omitempty"`
	Cost     Money  `json:"cost_usd"`
	// EstimatedCost is as in Summary.
	EstimatedCost Money     `json:"estimated_cost_usd,omitempty"`
	At            time.Time `json:"at"`
}

// Said is the message as it was typed.
func (t Turn) Said() string {
	if t.Pipeline == "" {
		return t.Text
	}
	return strings.TrimSpace("/run " + t.Pipeline + " " + t.Text)
}

// Messages returns the turn as later turns' prompts include it. A turn without an answer has no messages.
func (t Turn) Messages() []Message {
	if !t.Status.Answered() || strings.TrimSpace(t.Output) == "" {
		return nil
	}
	answer := t.Output
	if t.Pipeline != "" {
		answer = "The pipeline " + t.Pipeline + " ran, and gave this output:\n\n" + answer
	}
	return []Message{{Role: RoleUser, Text: t.Said()}, {Role: RoleAssistant, Text: answer, Stop: StopEnd}}
}

// ChatMessage is what a person types into a chat: a message, /run NAME [INPUT] or /pipelines.
type ChatMessage struct {
	Text string `json:"text"`
	// IdempotencyKey works as in a Submission.
	IdempotencyKey string `json:"-"`
}

// ChatReply has the run of the turn that a message started, or else the answer to /pipelines.
type ChatReply struct {
	Run       *RunView       `json:"run,omitempty"`
	Pipelines []PipelineInfo `json:"pipelines,omitempty"`
}

// Recall names the earlier turns that begin a turn's conversation, so that each turn is stored only once.
type Recall struct {
	// From and To are positions in the chat; To is exclusive.
	From int `json:"from"`
	To   int `json:"to"`
	// MessageBytes is the size that a longer message is shortened to.
	MessageBytes int `json:"message_bytes"`
}
