package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

const (
	// lookGap is how often a user looks at their work.
	lookGap = 500 * time.Millisecond
	// stuckAfter is longer than the longest outage and the longest gap between timers together.
	stuckAfter = 5 * time.Minute
	// longestRun catches work that moves and never ends.
	longestRun = time.Hour
)

var errStuck = errors.New("the work is stuck")

// user submits one order and sees it to its end, as a person at the command line would.
type user struct {
	order
	world   *world
	id      string
	resumes int
	// awaits has follow retry nothing, and return as soon as it reports true. It is called with the lock held.
	awaits func() bool
}

// play returns an error only for a fault of the simulation itself.
func (w *world) play(ctx context.Context) error {
	users := make([]*user, len(w.orders))
	for i, o := range w.orders {
		users[i] = &user{order: o, world: w}
	}
	together := func(act func(*user, context.Context) error) error {
		group, ctx := errgroup.WithContext(ctx)
		for _, u := range users {
			group.Go(func() error { return act(u, ctx) })
		}
		return group.Wait()
	}
	err := together((*user).act)
	w.locked(func() { w.calm = true })
	if err == nil && w.faults.odds[commitLate] > 0 {
		// A retry that was given up for lost may yet arrive.
		time.Sleep(latest)
		err = together((*user).follow)
	}
	if errors.Is(err, errStuck) {
		w.locked(func() { w.fail(everyRunEnds, "%v; left are %v", err, w.leftovers()) })
		return nil
	}
	if err != nil {
		return err
	}
	return w.audit(ctx, users)
}

func (u *user) act(ctx context.Context) error {
	u.world.locked(func() { u.world.bill.allowed[u.label] = u.maxCost })
	time.Sleep(u.delay)
	if err := u.ask(ctx, u.submit); err != nil {
		return err
	}
	if u.cancel.after > 0 {
		if err := u.awaitOverview(ctx, u.cancel.position == 0); err != nil {
			return err
		}
		if u.cancel.once != nil {
			if err := u.followUntil(ctx, func() bool { return u.cancel.once(u.world) }); err != nil {
				return err
			}
		}
		time.Sleep(u.cancel.after)
		err := u.ask(ctx, func(ctx context.Context, api *service.Service) error {
			if run := u.cancelledRun(); run != "" {
				return api.CancelRun(ctx, service.Process, run)
			}
			return api.CancelBatch(ctx, service.Process, u.id)
		})
		if err != nil {
			return err
		}
		if err := u.awaitOverview(ctx, u.cancel.position > 0); err != nil {
			return err
		}
		time.Sleep(u.cancel.retryAfter)
	}
	return u.follow(ctx)
}

func (u *user) awaitOverview(ctx context.Context, now bool) error {
	if !now || !u.cancel.atOverview {
		return nil
	}
	return u.followUntil(ctx, func() bool { return u.world.referee.byKey[overviewKey(u.label)] != nil })
}

func (u *user) followUntil(ctx context.Context, happened func() bool) error {
	u.awaits = happened
	defer func() { u.awaits = nil }()
	return u.follow(ctx)
}

// cancelledRun is empty when the user cancels a whole batch.
func (u *user) cancelledRun() string {
	switch {
	case u.concurrency == 0:
		return u.id
	case u.cancel.position > 0:
		return protocol.TicketRunID(u.id, u.cancel.position)
	}
	return ""
}

// wait lets time pass, unless the fleet has stood still for too long.
func (u *user) wait(ctx context.Context, length time.Duration) (err error) {
	w := u.world
	if !sleep(ctx, length) {
		return ctx.Err()
	}
	w.locked(func() {
		if time.Since(w.referee.progressAt) > stuckAfter || time.Since(w.began) > longestRun {
			err = errStuck
		}
	})
	return err
}

// ask makes a request of any dispatcher that is up, until one answers it.
func (u *user) ask(ctx context.Context, request func(context.Context, *service.Service) error) error {
	for w := u.world; ; {
		var chosen *process
		w.locked(func() {
			up := slices.DeleteFunc(slices.Clone(w.processes), func(p *process) bool { return p.api == nil || p.running.Err() != nil })
			if len(up) > 0 {
				chosen = pick(w.dice, up...)
			}
		})
		gap := lookGap / 10
		if chosen != nil {
			err := request(chosen.running, chosen.api)
			if err == nil || chosen.running.Err() == nil && !protocol.IsRefusal(err, protocol.Unavailable) {
				return err
			}
			// The outcome is in doubt for as long as a transaction may be on its way.
			gap += latest
		}
		if err := u.wait(ctx, gap); err != nil {
			return err
		}
	}
}

// submit first looks whether an earlier try was stored, as the refusal tells a user to.
func (u *user) submit(ctx context.Context, api *service.Service) error {
	u.world.locked(func() {
		if run := u.world.referee.byKey[u.tickets[0].Key]; run != nil {
			u.id = workOf(run.Run)
		}
	})
	if u.id != "" {
		return nil
	}
	submission := protocol.Submission{Pipeline: u.pipeline, MaxCost: &u.maxCost, TriggeredBy: u.label, Economy: u.world.economy}
	if u.concurrency == 0 {
		request := protocol.RunRequest{Submission: submission, Ticket: &u.tickets[0].Ticket}
		if u.asInput {
			request.Input, request.Ticket = u.tickets[0].Key, nil
		}
		view, err := api.SubmitRun(ctx, service.Trigger(u.world.team), request)
		u.id = view.ID
		return err
	}
	view, err := api.SubmitBatch(ctx, service.Trigger(u.world.team), protocol.BatchRequest{Submission: submission, Concurrency: u.concurrency},
		func(yield func(protocol.BatchTicket, error) bool) {
			for _, ticket := range u.tickets {
				if !yield(ticket, nil) {
					return
				}
			}
		})
	u.id = view.ID
	return err
}

// look also reports whether any of the work is cancelled.
func (u *user) look(ctx context.Context) (summary protocol.Summary, cancelled bool, err error) {
	if u.concurrency == 0 {
		view, err := u.world.observer.GetRun(ctx, service.Process, u.id)
		return view.Summary, view.Status == protocol.Cancelled, err
	}
	view, err := u.world.observer.DescribeBatch(ctx, service.Process, u.id)
	return view.Summary, view.Counts.Cancelled > 0 || view.Overview != nil && view.Overview.Status == protocol.Cancelled, err
}

// follow resumes what pauses and retries what is cancelled, until all has ended.
func (u *user) follow(ctx context.Context) error {
	var lookedAt time.Time
	for {
		var changed, happened bool
		u.world.locked(func() {
			changed, happened = !u.world.lastApplied.Before(lookedAt), u.awaits != nil && u.awaits()
		})
		if happened {
			return nil
		}
		if !changed {
			if err := u.wait(ctx, lookGap); err != nil {
				return fmt.Errorf("%s: %w", u.label, err)
			}
			continue
		}
		lookedAt = time.Now()
		summary, cancelled, err := u.look(ctx)
		switch {
		case err != nil:
		case cancelled && u.awaits == nil:
			lookedAt, err = time.Time{}, u.ask(ctx, u.retry)
		case summary.Status == protocol.Paused && summary.Pause.Cause == protocol.PauseApproval:
		case summary.Status == protocol.Paused:
			lookedAt, err = time.Time{}, u.resume(ctx, summary)
		case summary.AtRest():
			return nil
		}
		// A request that was repeated, or overtaken by the work, may rightly be refused.
		if err == nil || protocol.IsRefusal(err, protocol.Conflict) {
			err = u.wait(ctx, lookGap)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", u.label, err)
		}
	}
}

// retry agrees to repeat an overview's writes when it is asked, and never a ticket's.
func (u *user) retry(ctx context.Context, api *service.Service) error {
	err := u.retryWith(ctx, api, protocol.RetryRequest{})
	refusal, ok := errors.AsType[*protocol.Refusal](err)
	if !ok || refusal.WriteCount == 0 || slices.ContainsFunc(refusal.Writes, func(write protocol.ToolWrite) bool { return write.Key != "" }) {
		return err
	}
	u.world.locked(func() {
		u.world.note(repeatAsked)
		u.world.referee.overview(u.id).mayRepeat = true
	})
	return u.retryWith(ctx, api, protocol.RetryRequest{RepeatWrites: true})
}

func (u *user) retryWith(ctx context.Context, api *service.Service, request protocol.RetryRequest) error {
	w := u.world
	if run := u.cancelledRun(); run != "" {
		w.locked(func() { w.note(runRetried) })
		return api.RetryRun(ctx, service.Process, run, request)
	}
	w.locked(func() { w.note(batchRetried) })
	_, err := api.RetryBatch(ctx, service.Process, u.id, request)
	return err
}

// resume raises a limit by a few calls only, so that the work meets it again.
func (u *user) resume(ctx context.Context, paused protocol.Summary) error {
	w := u.world
	var request protocol.ResumeRequest
	w.locked(func() {
		// The steps grow, since the probes of a failing batch start again at each resume.
		u.resumes++
		more := callCost * protocol.Money(w.dice.between(2, 8)+u.resumes/2)
		switch paused.Pause.Cause {
		case protocol.PauseCap:
			w.note(capResumed)
			// An inflated usage can put the spend past the cap.
			w.bill.allowed[u.label] = max(w.bill.allowed[u.label], paused.Cost) + more
			request.MaxCost = new(w.bill.allowed[u.label])
		case protocol.PauseDailyBudget:
			w.note(dailyResumed)
			w.daily += more
			// The lowest budget among the running dispatchers counts, so it takes a restart of each.
			for _, p := range w.processes {
				if p.api != nil && !p.dead {
					p.stop()
				}
			}
		default:
			w.note(outageResumed)
			w.mend()
		}
	})
	if err := u.wait(ctx, lookGap/2); err != nil {
		return err
	}
	err := u.ask(ctx, func(ctx context.Context, api *service.Service) error {
		if u.concurrency == 0 {
			return api.ResumeRun(ctx, service.Process, u.id, request)
		}
		return api.ResumeBatch(ctx, service.Process, u.id, request)
	})
	if protocol.IsRefusal(err, protocol.Invalid) {
		// A call that was in flight at the pause may have reported an inflated usage since, or may hold money on top of
		// one. The user then looks again.
		if now, _, _ := u.look(ctx); now.Overrun > 0 && (now.Cost > paused.Cost || paused.InFlight > 0 || paused.Awaited != nil) {
			return nil
		}
	}
	return err
}
