package sim

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// tidyWithin covers a batch's timer at its longest, after an outage.
const tidyWithin = 3 * time.Minute

// audit reads the store once all work has ended.
func (w *world) audit(ctx context.Context, users []*user) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for start := time.Now(); len(w.leftovers()) > 0; {
		if time.Since(start) > tidyWithin {
			w.fail(nothingLeft, "%v", w.leftovers())
			break
		}
		w.mu.Unlock()
		time.Sleep(lookGap)
		w.mu.Lock()
	}
	calls, err := w.observer.Calls(ctx, service.Process, protocol.SpendQuery{}, protocol.Page{Limit: 1 << 20})
	if err != nil {
		return err
	}
	w.auditBill(calls)
	if err := w.auditViews(ctx, users, calls); err != nil {
		return err
	}
	return w.auditFigures(ctx, calls)
}

var (
	// passingSet, passingField and passingHash match what exists only while there is work, and gauge the counters that
	// return to zero.
	passingSet   = regexp.MustCompile(`^(due|active|approvals|couriers|(line|parked|open|waiting):.*)$`)
	passingField = regexp.MustCompile(`^(pause|stalled|awaited|(job|task|until|result|batched_call):.*)$`)
	passingHash  = regexp.MustCompile(`^(lines|(batched|requests|courier):.*)$`)
	gauge        = regexp.MustCompile(`^(busy|stalled_runs|in_flight|batched_.*|flex_calls|jobs:.*|(.*:)?held)$`)
)

func (w *world) leftovers() (found []string) {
	r := w.referee
	for key := range r.sets {
		if passingSet.MatchString(key) {
			for _, member := range r.read(engine.Range{Key: key, Limit: 100}).Members {
				found = append(found, key+" "+member.Name)
			}
		}
	}
	for key := range r.hashes {
		for field, value := range r.read(engine.Hash{Key: key}).Fields {
			if passingHash.MatchString(key) || passingField.MatchString(field) || value != "0" && gauge.MatchString(field) {
				found = append(found, fmt.Sprintf("%s %s=%.24s", key, field, value))
			}
		}
	}
	slices.Sort(found)
	return found
}

// auditBill matches the ledger with the provider's charges, call by call.
func (w *world) auditBill(calls []protocol.Call) {
	type sums struct {
		entries, unsaved int
		estimated, owed  protocol.Money
	}
	byJob := map[store.JobID]*sums{}
	for id := range w.referee.jobs {
		byJob[id] = &sums{}
	}
	unmatched := maps.Clone(w.bill.charges)
	for _, call := range calls {
		job := byJob[store.JobID{Run: call.Run, Step: call.Step}]
		job.entries++
		if call.Estimated {
			job.estimated += call.Cost
			continue
		}
		var billed protocol.Money
		if charge := unmatched[call.RequestID]; charge != nil {
			billed = charge.reported
		}
		if billed != call.Cost {
			w.fail(ledgerAgrees, "the ledger has %s for %q of %s, and the bill %s", call.Cost, call.RequestID, call.Run, billed)
		}
		delete(unmatched, call.RequestID)
	}
	for _, charge := range unmatched {
		byJob[charge.job].owed += charge.cost
		if charge.answered {
			byJob[charge.job].unsaved++
		}
	}
	for id, sum := range byJob {
		job := w.referee.jobs[id]
		if sum.entries != job.holds {
			w.fail(ledgerAgrees, "%v took %d holds and has %d entries", id, job.holds, sum.entries)
		}
		if sum.estimated < sum.owed {
			w.fail(ledgerAgrees, "%v has %s in estimates for lost calls that were billed %s", id, sum.estimated, sum.owed)
		}
		if sum.estimated > 0 && job.lost == 0 && job.broken == 0 {
			w.fail(ledgerAgrees, "%v has %s in estimates and lost no call", id, sum.estimated)
		}
		if sum.unsaved > job.lost {
			w.fail(repeatsExcused, "%v dropped %d replies, and only %d met a fault or a stop", id, sum.unsaved, job.lost)
		}
	}
}

// auditViews checks that users see the ledger's figures everywhere, and gathers the results.
func (w *world) auditViews(ctx context.Context, users []*user, calls []protocol.Call) error {
	ledger := map[string]protocol.Money{}
	for _, call := range calls {
		for _, name := range []string{"all", call.Batch, call.Run, call.Run + "/" + call.Step} {
			ledger[name] += call.Cost
		}
	}
	agree := func(name string, shown protocol.Money) {
		if shown != ledger[name] {
			w.fail(ledgerAgrees, "%s shows %s, and the ledger has %s", name, shown, ledger[name])
		}
	}
	spend, err := w.observer.Spend(ctx, service.Process, protocol.SpendQuery{})
	if err != nil {
		return err
	}
	agree("all", spend.Total.Cost)
	gather := func(u *user, id string) (protocol.RunView, error) {
		view, err := w.observer.GetRun(ctx, service.Process, id)
		if err != nil {
			return view, err
		}
		agree(view.ID, view.Cost)
		for _, step := range view.Steps {
			agree(view.ID+"/"+step.Name, step.Cost)
		}
		w.results[w.referee.runs[id].Key] = w.resultOf(view, u.cancel.after > 0)
		return view, nil
	}
	for _, u := range users {
		summary, _, err := u.look(ctx)
		if err != nil {
			return err
		}
		agree(u.id, summary.Cost)
		var ran []protocol.RunView
		for _, ticket := range u.tickets {
			view, err := gather(u, w.referee.byKey[ticket.Key].ID)
			if err != nil {
				return err
			}
			if !ticket.Skip {
				ran = append(ran, view)
			}
		}
		if u.hasOverview && len(ran) > 0 {
			overview, err := gather(u, protocol.OverviewRunID(u.id))
			if err != nil {
				return err
			}
			w.auditOverview(u.id, ran, overview)
		}
	}
	return nil
}
