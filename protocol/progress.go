package protocol

// Progress is how far a run or a batch has got. Counts is set for a batch.
type Progress struct {
	Summary
	Counts Counts `json:"counts,omitzero"`
}
