package protocol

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
