package protocol

import "time"

// Scan ties a ticket's run to the other results of its pipeline on the same ticket.
type Scan struct {
	// Subject is a hash of the pipeline's name and the ticket's identity.
	Subject string `json:"subject"`
	// Content and Definitions are hashes of what reaches the models, from the ticket and from the workspace.
	Content     string `json:"content"`
	Definitions string `json:"definitions"`
	// Commits joins the base commits of the repositories, if there are any.
	Commits string `json:"commits,omitempty"`
	// Cause, Previous and Before are set in a batch with Changed. Before copies the stable parts of the previous result,
	// because retention may delete that result before this run ends.
	Cause    RerunCause `json:"cause,omitempty"`
	Previous ResultRef  `json:"previous,omitzero"`
	Before   []Mark     `json:"before,omitempty"`
	// Redefined is set if the previous result was made with other definitions, whatever the Cause.
	Redefined bool `json:"redefined,omitempty"`
}

// Reuses reports whether the scan is part of a batch with Changed.
func (s *Scan) Reuses() bool { return s != nil && (s.Cause != "" || s.Previous.Run != "") }

// ResultRef names the run that gave a result. Retention may have deleted it since.
type ResultRef struct {
	Batch string `json:"batch"`
	Run   string `json:"run"`
	// At is when the batch started.
	At time.Time `json:"at"`
}

// RerunCause says why a ticket's last result was not reused.
type RerunCause string

// The causes.
const (
	RerunFirst       RerunCause = "first_scan"
	RerunTicket      RerunCause = "ticket_changed"
	RerunDefinitions RerunCause = "definitions_changed"
	// RerunOutside means that the result's tools read something that may have changed, or that a repository has a new commit.
	RerunOutside RerunCause = "read_outside"
	// RerunIncomplete means that the result's run continued after a failed step.
	RerunIncomplete RerunCause = "step_failed"
)

// Mark is a stable part of a result: a var with few possible values, or one kind of item in a list.
type Mark struct {
	Field  string `json:"field"`
	Value  string `json:"value"`
	InList bool   `json:"in_list,omitempty"`
}

// Finding is a Mark, compared with the previous result.
type Finding struct {
	Field string `json:"field"`
	Value string `json:"value"`
	// Was is the var's previous value, if that differs. If Value is empty, Was is an item that a list no longer has.
	Was string `json:"was,omitempty"`
}

// Changes compares a ticket's result with its previous one. The lists are empty unless the run completed.
type Changes struct {
	// Cause is empty for a result that was reused.
	Cause    RerunCause `json:"cause,omitempty"`
	Previous ResultRef  `json:"previous,omitzero"`
	// Redefined is set if Previous was made with other definitions. Fixed is then empty, and so is New unless the ticket was edited.
	Redefined bool      `json:"redefined,omitempty"`
	New       []Finding `json:"new"`
	Fixed     []Finding `json:"fixed"`
	Open      []Finding `json:"open"`
	// Other holds the new values that are not known to be good or bad, and the differences that other definitions may explain.
	Other []Finding `json:"other"`
}
