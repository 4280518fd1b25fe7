package protocol

import "time"

// Lifecycle is the stored state of a batch or a single run. Every claim, hold and write is guarded by it, so
// changing this one field pauses or cancels a batch of any size.
type Lifecycle string

// The states of a Lifecycle.
const (
	// WorkLoading is a batch whose tickets are still arriving.
	WorkLoading   Lifecycle = "loading"
	WorkRunning   Lifecycle = "running"
	WorkPaused    Lifecycle = "paused"
	WorkCancelled Lifecycle = "cancelled"
	WorkEnded     Lifecycle = "ended"
	// WorkPurging is work that is being deleted.
	WorkPurging Lifecycle = "purging"
)

// Visible reports whether users see the work. Work that does not exist has the empty Lifecycle.
func (l Lifecycle) Visible() bool { return l != "" && l != WorkLoading && l != WorkPurging }

// LoadTimeout is how long a batch may be loading with no new tickets, before it is deleted.
const LoadTimeout = 10 * time.Minute

// BatchProgress is all that the scheduler knows of a batch.
type BatchProgress struct {
	Lifecycle Lifecycle
	// Concurrency is how many of the batch's runs may be admitted at a time.
	Concurrency int
	// Open counts the runs that have not ended. Of those, Unadmitted wait for a slot, and Stalled wait only for a person.
	Open, Unadmitted, Stalled int
	// OverviewDue is set while the after_batch steps have yet to start on the tickets' latest results.
	OverviewDue bool
	// ReplacementsDue is set while reused results, and their writes, have yet to take the place of the previous ones.
	ReplacementsDue bool
	// ActiveJobs counts the jobs that wait neither for a person nor for their run's admission.
	ActiveJobs int
	// LoadedAt is when tickets last arrived.
	LoadedAt time.Time
	// ApprovalsReported is set once the batch has emitted the event that only approvals are left, until it has other work again.
	ApprovalsReported bool
}

// Admitted counts the runs that take a slot.
func (b BatchProgress) Admitted() int { return b.Open - b.Unadmitted - b.Stalled }

// BatchTransition is a batch's next lifecycle, with the effects that are committed along with it.
type BatchTransition struct {
	Lifecycle Lifecycle
	// Admit is how many runs to admit.
	Admit int
	// Outcome is Completed or Cancelled if the batch ends now. It is sent to watchers, and emitted as a batch event.
	Outcome Status
	// ReportApprovals emits the batch event that only approvals are left.
	ReportApprovals bool
	// Retire starts the batch's time of retention.
	Retire bool
	// Timer is the time until the batch is next reconciled. Nil means never.
	Timer *time.Duration
}
