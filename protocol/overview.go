package protocol

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
)

// Overview is the result of a pipeline's after_batch steps.
type Overview struct {
	// Status is pending until the batch's tickets have ended, and skipped if every ticket was.
	Status Status `json:"status"`
	// Run is empty until the steps start.
	Run    string `json:"run"`
	Output string `json:"output"`
	Vars   Vars   `json:"vars"`
	// Placeholders names the vars that a dry run made up.
	Placeholders []string `json:"placeholders,omitempty"`
	Error        string   `json:"error,omitempty"`
	// ReusedFrom is the earlier run whose result this overview reused.
	ReusedFrom ResultRef `json:"reused_from,omitzero"`
	Cost       Money     `json:"cost_usd"`
	// EstimatedCost is as in Summary.
	EstimatedCost Money `json:"estimated_cost_usd,omitempty"`
}

// BatchInput is what the steps of after_batch read as ${batch}.
type BatchInput struct {
	Facts Facts `json:"facts"`
	// Results covers the tickets that were not skipped, in order.
	Results []TicketResult `json:"results"`
}

// TicketResult is what became of one ticket. It names no run, cost or time, so that a reused result reads the same.
type TicketResult struct {
	Key    string `json:"key"`
	Title  string `json:"title"`
	Status Status `json:"status"`
	Planning
	Vars Vars `json:"vars,omitempty"`
	// Output is left out if it only repeats the vars.
	Output       string `json:"output,omitempty"`
	AgentSummary string `json:"summary,omitempty"`
	Error        string `json:"error,omitempty"`
}

// PartAnswer is an agent's answer about one part of an input that is too large for its context window.
type PartAnswer struct {
	// Input is a hash of the message that the agent was sent.
	Input  string `json:"input"`
	Output string `json:"output"`
	// CutOff marks an answer that reached the output limit.
	CutOff bool `json:"cut_off,omitempty"`
}

// BatchFields lists what ${batch.FIELD} may name.
func BatchFields() []string { return []string{"facts", "results"} }

// FactNames lists what ${batch.facts.NAME} may name.
func FactNames() []string { return []string{"assignees", "waits", "cycles", "overdue", "similar"} }

// Field returns the JSON that a placeholder with a checked path reads. A nil BatchInput has none.
func (b *BatchInput) Field(path []string) json.RawMessage {
	if b == nil {
		return nil
	}
	// Every raw part came out of a JSON decoder, so the encodings cannot fail.
	if path[0] == "results" {
		results, _ := PlainJSON(b.Results)
		return results
	}
	facts, _ := PlainJSON(b.Facts)
	var byName Vars
	if len(path) > 1 && json.Unmarshal(facts, &byName) == nil {
		return byName[path[1]]
	}
	return facts
}

// Hash identifies the input, as read by one pipeline. It leaves out the order of the tickets and the twins' scores,
// which change when a backlog is reordered or an unrelated ticket is edited.
func (b *BatchInput) Hash(pipeline string) string {
	items := slices.Concat(encodeEach(b.Results), encodeEach(b.Facts.Assignees), encodeEach(b.Facts.Waits), encodeEach(b.Facts.Overdue))
	for _, cycle := range b.Facts.Cycles {
		items = append(items, fmt.Sprintf("%q", slices.Sorted(slices.Values(cycle))))
	}
	for _, similar := range b.Facts.Similar {
		for _, twin := range similar.Similar {
			items = append(items, fmt.Sprintf("%q %q %q %q", similar.Key, twin.Key, twin.Title, twin.Status))
		}
	}
	slices.Sort(items)
	hash := sha256.New()
	for _, item := range append(items, pipeline) {
		fmt.Fprintln(hash, item)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func encodeEach[T TicketResult | Load | Wait | string](items []T) []string {
	encoded := make([]string, len(items))
	for i, item := range items {
		text, _ := PlainJSON(item) // Every raw part came out of a JSON decoder.
		encoded[i] = string(text)
	}
	return encoded
}
