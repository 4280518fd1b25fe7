// Package routing decides when a worker should leave a job to another worker. One worker may lack a tool, a key or a
// route to the provider that the others have. The package does no I/O.
package routing

import (
	"slices"
	"time"

	"agentfleet/protocol"
)

// enoughWorkers is how many workers must fail a step in the same way to show that the fault is not a worker's.
const enoughWorkers = 3

// A worker that has declined a job always has free slots, so it often gets the job again. The job then waits before its
// next offer, for a gap that doubles from the first of these to the second and then starts again. Only offers that follow
// each other quickly go round all the workers, whereas slow offers can all reach the same worker.
const firstOfferGap, longestOfferGap = 25 * time.Millisecond, 800 * time.Millisecond

// History is stored with a job, and holds the ids of the workers that have tried it.
type History struct {
	// Declined holds the workers that lack something that the job needs.
	Declined []string `json:"declined,omitempty"`
	// OfferGap is how long the job last waited for its next offer.
	OfferGap time.Duration `json:"offer_gap_ns,omitempty"`
	// CutOff holds the workers that could not reach the provider. That may pass, so they get the job again if no other can do it.
	CutOff []string `json:"cut_off,omitempty"`
	// FailedOn holds the workers on which the job's call failed, if a worker's key or network can cause that failure.
	FailedOn []string `json:"failed_on,omitempty"`
}

// Decline records that a worker cannot do the job, and returns the workers that should not get it.
func (h *History) Decline(worker string) (avoid []string) {
	h.Declined = union(h.Declined, worker)
	return h.Declined
}

// DeclineForNow records that a worker cannot reach the provider, and returns the workers that should not get the job.
func (h *History) DeclineForNow(worker string) (avoid []string) {
	h.CutOff = union(h.CutOff, worker)
	return slices.Concat(h.Declined, h.CutOff)
}

// Fail records that the job's call has failed on a worker. mayBeWorkers says whether the worker can be the cause.
func (h *History) Fail(worker string, mayBeWorkers bool) {
	// The workers that declined count as failed, or the job would go back and forth between them and this worker.
	failedOn := union(slices.Concat(h.FailedOn, h.Declined, h.CutOff), worker)
	if h.Declined, h.CutOff, h.FailedOn = nil, nil, nil; mayBeWorkers {
		h.FailedOn = failedOn
	}
}

// WantsTryOn reports whether a try on this worker could show that the job's failure was the fault of other workers.
func (h *History) WantsTryOn(worker string) bool {
	return h.needsOtherWorker() && !slices.Contains(h.FailedOn, worker)
}

func (h *History) needsOtherWorker() bool {
	return len(h.FailedOn) > 0 && len(h.FailedOn) < enoughWorkers
}

// Avoid is nil if the worker has not tried the job. Otherwise it holds the workers that are no better placed than this one.
func (h *History) Avoid(worker string) []string {
	tried := h.Declined
	if !slices.Contains(tried, worker) {
		tried = union(tried, h.CutOff...)
	}
	if h.needsOtherWorker() && !slices.Contains(tried, worker) {
		tried = union(tried, h.FailedOn...)
	}
	if !slices.Contains(tried, worker) {
		return nil
	}
	return tried
}

// NextOfferGap is how long the job should wait before it is offered again.
func (h *History) NextOfferGap() time.Duration {
	if gap := 2 * h.OfferGap; gap > 0 && gap <= longestOfferGap {
		return gap
	}
	return firstOfferGap
}

// Split names the live workers that are to be avoided, and reports whether any other worker takes jobs.
func Split(live map[string]protocol.WorkerInfo, avoid []string) (names []string, anyOther bool) {
	for id, worker := range live {
		if slices.Contains(avoid, id) {
			names = append(names, worker.Name)
		} else if !worker.Draining {
			anyOther = true
		}
	}
	slices.Sort(names)
	return names, anyOther
}

func union(ids []string, more ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(ids, more))))
}
