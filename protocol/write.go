package protocol

import "time"

// WriteKind says where a write goes. A run has at most one write of each kind.
type WriteKind string

// The kinds of write.
const (
	// WriteTicket is a comment and labels for the run's ticket.
	WriteTicket WriteKind = "ticket"
	// WriteChange is a branch, and a pull request if the remote is a forge.
	WriteChange WriteKind = "change"
)

// WriteStatus is the state of a write.
type WriteStatus string

// The statuses of a write.
const (
	// WriteStaged waits for a person.
	WriteStaged WriteStatus = "staged"
	// WritePosting has a request to the tracker in flight.
	WritePosting WriteStatus = "posting"
	// WritePosted is on the ticket: as a new comment, as an update, or because the same comment was already there.
	// A posted change is pushed, and has its pull request.
	WritePosted WriteStatus = "posted"
	// WriteFailed is known to be missing from the ticket, completely or in part.
	WriteFailed WriteStatus = "failed"
	// WriteUnknown was sent, but got no reply and was not found on the ticket. It is sent again only when known to be absent.
	WriteUnknown  WriteStatus = "unknown"
	WriteRejected WriteStatus = "rejected"
	// WriteSuperseded was not posted, because a later run's write has replaced it, or is already on the ticket or the branch.
	WriteSuperseded WriteStatus = "superseded"
)

// Open reports whether applying has anything left to do.
func (s WriteStatus) Open() bool {
	return s == WriteStaged || s == WritePosting || s == WriteFailed || s == WriteUnknown
}

// WentWrong reports whether the write failed, or was sent and never confirmed.
func (s WriteStatus) WentWrong() bool { return s == WriteFailed || s == WriteUnknown }

// WriteState is a write's status, as the views of runs and tickets carry it.
type WriteState struct {
	Kind   WriteKind   `json:"kind"`
	Status WriteStatus `json:"status"`
	// Detail says what was done, or why it was not.
	Detail string `json:"detail,omitempty"`
	// By is who applied or rejected it, and At is when.
	By string    `json:"by,omitempty"`
	At time.Time `json:"at,omitzero"`
	// URL is the page of a posted change's pull request.
	URL string `json:"url,omitempty"`
}

// Write is all that one run would put on its ticket, or all that it would put in its repository.
type Write struct {
	Run      string `json:"run"`
	Batch    string `json:"batch,omitempty"`
	Pipeline string `json:"pipeline"`
	Key      string `json:"key"`
	Title    string `json:"title"`
	// Owner is that of the run.
	Owner
	// StagedAt is when the run ended. Only the pages show it.
	StagedAt time.Time `json:"-"`
	WriteState
	// Target is the ticket's page on the configured tracker. It is empty if there is none, and Problem then says why.
	// The Target of a change is its remote.
	Target  string `json:"target,omitempty"`
	Problem string `json:"problem,omitempty"`
	// Comment and Labels are as they would be posted: shortened, and sanitized and made valid for the tracker.
	Comment string   `json:"comment,omitempty"`
	Labels  []string `json:"labels,omitempty"`
	// Change and PullRequest are set on a write of the kind WriteChange.
	Change      *ChangeView  `json:"change,omitempty"`
	PullRequest *PullRequest `json:"pull_request,omitempty"`
	// Digest is a hash of all that would be posted, for use in a WriteDecision.
	Digest string `json:"digest"`
}

// PullRequest is the text that goes with a change. Its Title is also the commit's subject.
type PullRequest struct {
	Title string `json:"title"`
	Body  string `json:"body"`
}

// WriteDecision applies or rejects a write. It is refused unless Digest matches the write, so that a person decides on
// exactly what they saw.
type WriteDecision struct {
	Digest string `json:"digest"`
	By     string `json:"by,omitempty"`
}

// Applied is the reply to applying a write.
type Applied struct {
	Write
	// WaitMS, if set, is how long to wait before applying the write again; Waiting gives the reason.
	WaitMS  int64  `json:"wait_ms,omitempty"`
	Waiting string `json:"waiting,omitempty"`
	// Halt marks a failure that every other write to the tracker would meet too.
	Halt bool `json:"halt,omitempty"`
	// Already is set if an earlier request had left this one nothing to do. Only the pages show it.
	Already bool `json:"-"`
}
