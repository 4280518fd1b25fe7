package protocol

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// Prefix names the first messages of one of a step's conversations.
type Prefix struct {
	// Conversation is the number of the attempt that began the conversation.
	Conversation int `json:"conversation"`
	Messages     int `json:"messages"`
}

// Verdict is a person's statement of whether a write with an unknown outcome happened.
type Verdict struct {
	// Write is the ID of the write.
	Write    string `json:"write"`
	Happened bool   `json:"happened"`
	// Output replaces the tool's answer, if the write happened.
	Output string    `json:"output,omitempty"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
	At     time.Time `json:"at"`
}

// ToolWrite is a write that a tool made, or may have made.
type ToolWrite struct {
	Run     string `json:"run"`
	Key     string `json:"key,omitempty"`
	Step    string `json:"step"`
	Attempt int    `json:"attempt"`
	ToolUse
}

// Settled is a write with its recorded verdict.
type Settled struct {
	ToolWrite
	// Retried is set if the verdict let a failed run continue.
	Retried bool `json:"retried"`
}

// Journal returns the entries with one tool use for each write: the outcome if there is one, or else the intent. Each
// such use gets the write's ID, and a person's verdict replaces an unknown outcome.
func (t Transcript) Journal() []Entry {
	entries := slices.Clone(t.Entries)
	// latest has the position of each write's use, and open is the ID of the intent that awaits its outcome.
	latest, open := map[string]int{}, ""
	name := func(i int, id string) {
		use := *entries[i].Tool
		use.Write, entries[i].Tool, latest[id] = id, &use, i
	}
	for i, entry := range entries {
		switch {
		case entry.Verdict != nil:
			if at, known := latest[entry.Verdict.Write]; known {
				entries[at].Tool.Accept(entry.Verdict)
			}
			open = ""
		case entry.Tool == nil:
		case entry.Tool.Outcome == ToolStarted:
			open = fmt.Sprintf("%s.%d", t.Step, len(latest)+1)
			name(i, open)
		case open != "" && entry.settles(entries[latest[open]]):
			entries[latest[open]].Tool = nil
			name(i, open)
			open = ""
		default:
			open = ""
		}
	}
	return entries
}

// Accept replaces the outcome of a write with a verdict.
func (u *ToolUse) Accept(verdict *Verdict) {
	u.Verdict, u.Outcome, u.Success = verdict, ToolNotRun, verdict.Happened
	u.Output, u.Structured = verdict.Output, json.Valid([]byte(verdict.Output))
	if verdict.Happened {
		u.Outcome = ToolSucceeded
	}
}

// SinceRestart is the Journal since the step was last restarted. Earlier entries do not affect the step's next attempt.
func (t Transcript) SinceRestart() []Entry {
	entries := t.Journal()
	for i, entry := range slices.Backward(entries) {
		if entry.Restart {
			return entries[i+1:]
		}
	}
	return entries
}

// Restarted reports whether a person has restarted the step from its beginning.
func (t Transcript) Restarted() bool {
	return slices.ContainsFunc(t.Entries, func(entry Entry) bool { return entry.Restart })
}

// Writes lists the writes since the last restart that happened or may have happened. An intent with no outcome is
// listed as unknown, so do not call Writes while the step is making a write.
func (t Transcript) Writes() (writes []ToolWrite) {
	for _, entry := range t.SinceRestart() {
		if entry.Tool == nil || entry.Tool.Write == "" {
			continue
		}
		write := ToolWrite{Step: t.Step, Attempt: entry.Attempt, ToolUse: *entry.Tool}
		if write.Outcome == ToolStarted {
			write.Outcome = ToolUnknown
		}
		if write.Outcome == ToolSucceeded || write.Outcome == ToolUnknown {
			writes = append(writes, write)
		}
	}
	return writes
}

// Replays lists the tool uses since the last restart that got the recorded result of another step's or run's write.
func (t Transcript) Replays() (replays []ToolWrite) {
	seen := map[string]bool{}
	for _, entry := range t.SinceRestart() {
		use := entry.Tool
		if use == nil || use.Effect != EffectWrite {
			continue
		}
		call := use.Tool + " " + string(use.Arguments)
		if use.Outcome == ToolReplayed && !seen[call] {
			replays = append(replays, ToolWrite{Step: t.Step, Attempt: entry.Attempt, ToolUse: *use})
		}
		seen[call] = seen[call] || use.Success
	}
	return replays
}

// UnknownWrites lists the writes of an ended run that wait for a verdict.
func UnknownWrites(transcripts []Transcript) (writes []ToolWrite) {
	for _, transcript := range transcripts {
		writes = append(writes, transcript.Writes()...)
	}
	return slices.DeleteFunc(writes, func(write ToolWrite) bool { return write.Outcome != ToolUnknown })
}

// AuditRecord is one use of a tool, with its outcome. The tool's answer is only in the transcript.
type AuditRecord struct {
	Step    string `json:"step"`
	Attempt int    `json:"attempt"`
	ToolUse
	// Error says why the use did not succeed.
	Error string `json:"error,omitempty"`
}

// Audit lists the uses of tools in a run. A write's outcome replaces its intent.
func Audit(transcripts []Transcript) []AuditRecord {
	records := []AuditRecord{}
	for _, transcript := range transcripts {
		for _, entry := range transcript.Journal() {
			if entry.Tool == nil {
				continue
			}
			record := AuditRecord{Step: transcript.Step, Attempt: entry.Attempt, ToolUse: *entry.Tool}
			if record.Output = ""; !record.Success {
				record.Error = entry.ToolOutput()
			}
			records = append(records, record)
		}
	}
	return records
}

// Settled returns the entries, leaving out each write's intent if the write has an outcome.
func (t Transcript) Settled() (entries []Entry) {
	for _, entry := range t.Entries {
		// Nothing is saved between an intent and its outcome.
		if last := len(entries) - 1; last >= 0 && entry.settles(entries[last]) {
			entries = entries[:last]
		}
		entries = append(entries, entry)
	}
	return entries
}

func (e Entry) settles(intent Entry) bool {
	return e.Tool != nil && intent.Tool != nil && intent.Tool.Outcome == ToolStarted &&
		e.Attempt == intent.Attempt && e.Tool.Place == intent.Tool.Place
}

// ToolOutput is the result of the entry's tool use. If a model called the tool, it is the text that the model got.
func (e Entry) ToolOutput() string {
	if e.Message != nil {
		return e.Message.Text
	}
	return e.Tool.Output
}
