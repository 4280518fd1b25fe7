package protocol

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
