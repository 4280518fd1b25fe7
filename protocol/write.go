package protocol

import "time"

// WriteStatus says what became of a run's comment and labels.
type WriteStatus string

// The statuses of a write.
const (
	// WriteStaged waits for a person.
	WriteStaged WriteStatus = "staged"
	// WritePosting is on its way to the tracker.
	WritePosting WriteStatus = "posting"
	// WritePosted is on the ticket, be it as a new comment, an update, or one that was there already.
	WritePosted WriteStatus = "posted"
	// WriteFailed is known not to be on the ticket, or not in whole.
	WriteFailed WriteStatus = "failed"
	// WriteUnknown was sent, and neither answered nor found. It is sent again only once it is known to be absent.
	WriteUnknown  WriteStatus = "unknown"
	WriteRejected WriteStatus = "rejected"
	// WriteSuperseded was left out, since a later scan has commented.
	WriteSuperseded WriteStatus = "superseded"
)

// Open reports whether applying has anything left to do.
func (s WriteStatus) Open() bool {
	return s == WriteStaged || s == WritePosting || s == WriteFailed || s == WriteUnknown
}

// WriteState is a write's status, as the views of runs and tickets carry it.
type WriteState struct {
	Status WriteStatus `json:"status"`
	// Detail says what was done, or why it was not.
	Detail string `json:"detail,omitempty"`
	// By is who applied or rejected it, and At is when.
	By string    `json:"by,omitempty"`
	At time.Time `json:"at,omitzero"`
}

// Write is all that one run would put on its ticket.
type Write struct {
	Run      string `json:"run"`
	Batch    string `json:"batch,omitempty"`
	Pipeline string `json:"pipeline"`
	Key      string `json:"key"`
	Title    string `json:"title"`
	WriteState
	// Target is the ticket's page on the configured tracker. It is empty if there is none, and Problem then says why.
	Target  string `json:"target,omitempty"`
	Problem string `json:"problem,omitempty"`
	// Comment and Labels are as they would be posted: shortened, and made harmless and valid.
	Comment string   `json:"comment,omitempty"`
	Labels  []string `json:"labels,omitempty"`
	// Digest stands for Target, Comment and Labels in a WriteDecision.
	Digest string `json:"digest"`
}

// WriteDecision applies or rejects a write. It is refused unless Digest is the write's, so that what is
// decided on is what was seen.
type WriteDecision struct {
	Digest string `json:"digest"`
	By     string `json:"by,omitempty"`
}

// Applied is the reply to applying a write.
type Applied struct {
	Write
	// WaitMS, if set, is how long to wait before applying it again; Waiting says for what.
	WaitMS  int64  `json:"wait_ms,omitempty"`
	Waiting string `json:"waiting,omitempty"`
	// Halt marks a failure that every other write to the tracker would meet too.
	Halt bool `json:"halt,omitempty"`
}
