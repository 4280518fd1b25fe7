package protocol

// Lane is one of the queues between dispatchers and workers.
type Lane string

// The lanes.
const (
	// LaneSingle carries the steps of single runs, which workers take first.
	LaneSingle Lane = "single"
	// LaneBatch carries the steps of batches.
	LaneBatch Lane = "batch"
	// LaneResult tells the dispatchers that a step has a result.
	LaneResult Lane = "result"
)

// LaneOf is the lane for the steps of a batch or a single run.
func LaneOf(work string) Lane {
	if IsBatch(work) {
		return LaneBatch
	}
	return LaneSingle
}

// Signal is a queue message. It only says where in the store to look, so losing, repeating or
// reordering signals changes no outcome.
type Signal struct {
	// Lane selects the subject that the signal is published on.
	Lane    Lane   `json:"-"`
	Version int    `json:"version"`
	Run     string `json:"run"`
	Step    string `json:"step"`
}
