package protocol

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
)

// ArtifactTool is the built-in tool that an autonomous agent gets even if its definition does not list it.
const ArtifactTool = "artifact.save"

// Mode says how an attached agent relates to a ticket's main execution.
type Mode string

// The modes.
const (
	ModeHook       Mode = "hook"
	ModeParallel   Mode = "parallel"
	ModeStandalone Mode = "standalone"
	ModeAutonomous Mode = "autonomous"
)

// TakesOver reports whether the agent runs in place of the rounds and their hooks.
func (m Mode) TakesOver() bool { return m == ModeStandalone || m == ModeAutonomous }

// Timing says when a hook fires.
type Timing string

// The timings.
const (
	BeforeAll  Timing = "before_all"
	BeforeEach Timing = "before_each"
	AfterEach  Timing = "after_each"
	AfterAll   Timing = "after_all"
)

// Attachment marks a top-level step as an attached agent. A round (an ordinary top-level step) has the zero value.
type Attachment struct {
	// ID numbers a plan's attachments from 1. The steps of a hook that fires at each round share one ID.
	ID     int    `json:"id"`
	Mode   Mode   `json:"mode"`
	Timing Timing `json:"timing,omitempty"`
	// Round names the step that a before_each or after_each hook fires around.
	Round    string `json:"round,omitempty"`
	Priority int    `json:"priority"`
	Inject   bool   `json:"inject,omitempty"`
	// Condition and Tickets choose the tickets. They are evaluated once, at submission.
	Condition string   `json:"condition,omitempty"`
	Tickets   []string `json:"tickets,omitempty"`
}

// IsMain reports whether a top-level step gives the run its output and vars: the step is a round, or replaces the rounds.
func (s Step) IsMain() bool { return s.Attached.Mode == "" || s.Attached.Mode.TakesOver() }

// For returns the plan of one run, keeping only the attachments with the given ids. A plan lists standalone and
// autonomous agents by priority, so the first of them replaces the rounds.
func (p Plan) For(attached []int) Plan {
	if !slices.ContainsFunc(p.Steps, func(step Step) bool { return step.Attached.ID != 0 }) {
		return p
	}
	p.Steps = slices.DeleteFunc(slices.Clone(p.Steps), func(step Step) bool {
		return step.Attached.ID != 0 && !slices.Contains(attached, step.Attached.ID)
	})
	if i := slices.IndexFunc(p.Steps, func(step Step) bool { return step.Attached.Mode.TakesOver() }); i >= 0 {
		winner := p.Steps[i].Name
		p.Steps = slices.DeleteFunc(p.Steps, func(step Step) bool { return step.Name != winner && step.Attached.Mode != ModeParallel })
	}
	return p
}

// AttachRequest attaches one more agent to one ticket. A request can name an agent but cannot define one.
type AttachRequest struct {
	Agent string `json:"agent"`
	// Mode defaults to ModeHook, which needs a Timing.
	Mode     Mode   `json:"mode,omitempty"`
	Timing   Timing `json:"timing,omitempty"`
	Priority int    `json:"priority,omitempty"`
	Inject   bool   `json:"inject,omitempty"`
}

// UnmarshalJSON refuses other fields, so that a budget or a condition is never silently dropped.
func (r *AttachRequest) UnmarshalJSON(data []byte) error {
	type plain AttachRequest
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode((*plain)(r)); err != nil {
		return fmt.Errorf("an attachment takes agent, mode, timing, priority and inject: %w", err)
	}
	return nil
}
