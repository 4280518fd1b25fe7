package protocol

import (
	"encoding/json"
	"time"
)

// These values of Trigger are reserved for the triggers of triggers.yaml.
const (
	TriggerSchedule Trigger = "schedule"
	TriggerWebhook  Trigger = "webhook"
	TriggerSlack    Trigger = "slack"
	TriggerEvent    Trigger = "event"
)

// Unattended reports whether a trigger of triggers.yaml started the work.
func (t Trigger) Unattended() bool {
	return t == TriggerSchedule || t == TriggerWebhook || t == TriggerSlack || t == TriggerEvent
}

// Fired is a trigger's part of a submission. It never travels over the API.
type Fired struct {
	Trigger Trigger `json:"trigger"`
	// Chain names the batch_finished triggers that fired, one after another, to start this work.
	Chain []string `json:"chain,omitempty"`
	// Notices are added to the work's own notices.
	Notices []string `json:"-"`
}

// Occurrence is what a trigger's condition sees as the variables event and ticket.
type Occurrence struct {
	Name, Action, Sender, Text string
	// Labels are the labels that the event added.
	Labels  []string
	Payload map[string]json.RawMessage
	Ticket  *Ticket
}

// OutboxTask is an entry of the triggers' outbox. Its kind is the first of BatchEvent, Notification, Firing and Reply that is set.
type OutboxTask struct {
	ID       string    `json:"id"`
	Since    time.Time `json:"since"`
	Failures int       `json:"failures,omitempty"`

	BatchEvent   *BatchEvent   `json:"news,omitempty"`
	Notification *Notification `json:"notification,omitempty"`
	Firing       *Firing       `json:"firing,omitempty"`
	Reply        *Reply        `json:"reply,omitempty"`
}

// BatchEvent says that a batch has ended or paused.
type BatchEvent struct {
	Batch  string `json:"batch"`
	Status Status `json:"status"`
	// Pause is nil for a batch that only waits for approvals.
	Pause *Pause `json:"pause,omitempty"`
}

// Notification is the body that the notification URL gets.
type Notification struct {
	// ID is the same in every attempt.
	ID string `json:"id"`
	// Type is batch.completed, batch.cancelled or batch.paused.
	Type  string    `json:"type"`
	At    time.Time `json:"at"`
	Text  string    `json:"text"`
	Batch BatchView `json:"batch"`
}

// Firing is work that a trigger has not started yet.
type Firing struct {
	Fired
	Name string `json:"name"`
	By   string `json:"by,omitempty"`
	// Team is the trigger's when it fired. The idempotency key is that team's, so a later edit of the team must not count.
	Team string `json:"team,omitempty"`
	// At most one of Text, Ticket and Batch is set, to the event's content.
	Text   string  `json:"text,omitempty"`
	Ticket *Ticket `json:"ticket,omitempty"`
	Batch  string  `json:"batch,omitempty"`
	// Gap is empty if Ticket is complete.
	Gap TicketGap `json:"gap,omitempty"`
}

// TicketGap is what a webhook's event leaves out of its ticket.
type TicketGap string

// The gaps.
const (
	// GapFields is a ticket without its description and most other fields.
	GapFields TicketGap = "fields"
	// GapDetails is a ticket without some comments, or without the names of its custom fields.
	GapDetails TicketGap = "details"
)

// Reply is an answer to a Slack command that has not been sent yet.
type Reply struct {
	Trigger string `json:"trigger"`
	// Address is the response_url, encrypted with the secret in the variable SecretEnv.
	Address   []byte `json:"address"`
	SecretEnv string `json:"secret_env"`
	InChannel bool   `json:"in_channel,omitempty"`
	// Work is what the command started, or else Failure says why it started nothing.
	Work    string `json:"work,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// FiringOutcome is the result of a firing.
type FiringOutcome string

// The outcomes.
const (
	FiringStarted FiringOutcome = "started"
	// FiringSkipped is a schedule whose earlier work had not ended, a chain of triggers that formed a loop, or a restricted ticket.
	FiringSkipped  FiringOutcome = "skipped"
	FiringRetrying FiringOutcome = "retrying"
	FiringFailed   FiringOutcome = "failed"
	// FiringDelivered is a notification that the receiver accepted.
	FiringDelivered FiringOutcome = "delivered"
)

// FiringRecord is a trigger's latest firing.
type FiringRecord struct {
	Trigger string        `json:"trigger"`
	At      time.Time     `json:"at"`
	Outcome FiringOutcome `json:"outcome"`
	Work    string        `json:"work,omitempty"`
	Detail  string        `json:"detail,omitempty"`
}

// TriggerInfo is a trigger, or the notification URL, as users see it.
type TriggerInfo struct {
	Name string `json:"name"`
	Team string `json:"team,omitempty"`
	// Kind is the trigger's key in triggers.yaml, such as schedule or github, and On describes that key's value.
	Kind     string `json:"kind"`
	On       string `json:"on"`
	Pipeline string `json:"pipeline,omitempty"`
	// Tickets is the source of a saved batch.
	Tickets string `json:"tickets,omitempty"`
	Economy bool   `json:"economy,omitempty"`
	Enabled bool   `json:"enabled"`
	// Problems lists everything that keeps the trigger from starting work now.
	Problems []string      `json:"problems"`
	Last     *FiringRecord `json:"last,omitempty"`
	Next     time.Time     `json:"next,omitzero"`
}
