package flow

import (
	"time"

	"agentfleet/protocol"
)

// A batch's runs admit each other as they end, so the regular reconciliation matters only after a crash.
const (
	runningGap = 2 * time.Second
	idleGap    = 30 * time.Second
)

// BatchState is where a batch stands in its life. It refines the stored lifecycle by what the batch's runs are doing.
type BatchState string

// The states of a batch.
const (
	// BatchGone does not exist, or no longer does.
	BatchGone    BatchState = "gone"
	BatchLoading BatchState = "loading"
	BatchRunning BatchState = "running"
	// BatchAwaitingApproval has only runs left that wait for a person.
	BatchAwaitingApproval BatchState = "awaiting approval"
	BatchPaused           BatchState = "paused"
	// BatchAwaitingOverview has seen its last ticket end, and is to start its after_batch steps. It then runs again.
	BatchAwaitingOverview BatchState = "awaiting overview"
	// BatchFinishing has seen its last run end, and is not complete yet.
	BatchFinishing BatchState = "finishing"
	BatchCompleted BatchState = "completed"
	// BatchCancelling is cancelled, and has runs that have not ended yet.
	BatchCancelling BatchState = "cancelling"
	BatchCancelled  BatchState = "cancelled"
	BatchPurging    BatchState = "purging"
)

// StateOfBatch gives a batch's state.
func StateOfBatch(b protocol.BatchProgress) BatchState {
	switch b.Lifecycle {
	case protocol.WorkLoading:
		return BatchLoading
	case protocol.WorkRunning, protocol.WorkPaused:
		switch {
		case b.Open == 0 && !b.OverviewDue && !b.ReplacementsDue:
			return BatchFinishing
		case b.Lifecycle == protocol.WorkPaused:
			return BatchPaused
		case b.ReplacementsDue:
			return BatchRunning
		case b.Open == 0:
			return BatchAwaitingOverview
		case b.Open == b.Stalled:
			return BatchAwaitingApproval
		}
		return BatchRunning
	case protocol.WorkCancelled:
		if b.Open > 0 {
			return BatchCancelling
		}
		return BatchCancelled
	case protocol.WorkEnded:
		return BatchCompleted
	case protocol.WorkPurging:
		return BatchPurging
	}
	return BatchGone
}

// Status is what users see. It is empty for a batch that they do not see.
func (s BatchState) Status() protocol.Status {
	switch s {
	case BatchRunning, BatchAwaitingOverview:
		return protocol.Running
	case BatchPaused, BatchAwaitingApproval:
		return protocol.Paused
	case BatchFinishing, BatchCompleted:
		// Nothing runs after the last run, so a finishing batch already has all its results.
		return protocol.Completed
	case BatchCancelling, BatchCancelled:
		return protocol.Cancelled
	default:
		return ""
	}
}

// BatchCommand is what is asked of a batch.
type BatchCommand string

// The commands.
const (
	// Reconcile does whatever the batch's state calls for. The batch's timer asks for it, and so does the end of a run.
	Reconcile BatchCommand = "reconcile"
	Cancel    BatchCommand = "cancel"
	// Uncancel lets the runs of a cancelled batch be retried.
	Uncancel BatchCommand = "uncancel"
	// Delete begins to purge a batch that has ended.
	Delete BatchCommand = "delete"
)

// BatchEffects is what a command calls for. The zero value does nothing.
type BatchEffects struct {
	Transition *protocol.BatchTransition
	// CancelRuns asks to end some of the open runs, Purge to delete some of the runs, and ReplacePrevious to have some of the
	// reused results replace the previous ones. The batch's timer stays due, so each is asked for again until no run is left.
	CancelRuns, Purge, ReplacePrevious bool
	// StartOverview asks to open the run of the after_batch steps, on the tickets' results.
	StartOverview bool
}

// AdvanceBatch applies a command to a batch. A command that does not apply to the batch's state changes nothing.
func AdvanceBatch(b protocol.BatchProgress, command BatchCommand, now time.Time) BatchEffects {
	switch state := StateOfBatch(b); {
	case command == Reconcile:
		return reconcile(b, now)
	case command == Cancel && (state.Status() == protocol.Running || state.Status() == protocol.Paused):
		return BatchEffects{Transition: &protocol.BatchTransition{Lifecycle: protocol.WorkCancelled, Outcome: protocol.Cancelled, Timer: new(time.Duration(0))}}
	case command == Uncancel && state == BatchCancelled:
		// Uncancel waits until all runs have ended, since an open run would otherwise start again unasked.
		return BatchEffects{Transition: &protocol.BatchTransition{Lifecycle: protocol.WorkEnded, Retire: true}}
	case command == Delete && (state == BatchCompleted || state == BatchCancelled):
		return BatchEffects{Transition: &protocol.BatchTransition{Lifecycle: protocol.WorkPurging, Timer: new(time.Duration(0))}}
	}
	return BatchEffects{}
}

// IsDoomed reports whether a batch is being deleted, or is to be since its tickets have stopped arriving.
func IsDoomed(b protocol.BatchProgress, now time.Time) bool {
	return b.Lifecycle == protocol.WorkPurging || b.Lifecycle == protocol.WorkLoading && now.Sub(b.LoadedAt) >= protocol.LoadTimeout
}

func reconcile(b protocol.BatchProgress, now time.Time) BatchEffects {
	if b.ReplacementsDue && b.Lifecycle.Visible() {
		return BatchEffects{ReplacePrevious: true}
	}
	next := &protocol.BatchTransition{Lifecycle: b.Lifecycle}
	switch StateOfBatch(b) {
	case BatchLoading:
		next.Timer = new(protocol.LoadTimeout)
		if IsDoomed(b, now) {
			next.Lifecycle, next.Timer = protocol.WorkPurging, new(time.Duration(0))
		}
	case BatchRunning:
		next.Admit, next.Timer = min(max(b.Concurrency-b.Admitted(), 0), b.Unadmitted), new(runningGap)
	case BatchAwaitingApproval:
		next.ReportApprovals, next.Timer = !b.ApprovalsReported, new(idleGap)
	case BatchPaused:
		next.Timer = new(idleGap)
	case BatchAwaitingOverview:
		return BatchEffects{StartOverview: true}
	case BatchFinishing:
		next.Lifecycle, next.Outcome, next.Retire = protocol.WorkEnded, protocol.Completed, true
	case BatchCancelling:
		return BatchEffects{CancelRuns: true}
	case BatchCancelled:
		next.Retire = true
	case BatchPurging:
		return BatchEffects{Purge: true}
	case BatchCompleted, BatchGone:
		// The transition only drops the batch's timer.
	}
	return BatchEffects{Transition: next}
}
