package sim

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentfleet/internal/policy/breaker"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// check names a promise.
type check string

const (
	everyRunEnds    check = "every run ends"
	oneHolder       check = "only a lease's holder writes"
	committedOnce   check = "a result is committed once"
	turnSavedOnce   check = "a turn is saved once"
	repeatsExcused  check = "a call is repeated only after a fault"
	boughtOnce      check = "a provider batch is bought once"
	writtenOnce     check = "no write takes effect twice"
	intentFirst     check = "a write's intent is saved before it starts"
	approvedFirst   check = "what needs approval has it"
	outcomeTrue     check = "a write's outcome is true, and unknown only after a fault"
	countsAddUp     check = "counts add up"
	concurrencyKept check = "the concurrency limit is kept"
	lifecycleKept   check = "stopped work starts no call or write"
	limitKept       check = "a model's concurrency is kept"
	capKept         check = "holds stay within the cap"
	billWithinCap   check = "the bill stays within the cap"
	wasteBounded    check = "a fault of every ticket costs one call for each slot, and the probes"
	ledgerAgrees    check = "the ledger agrees with the bill and the views"
	overviewLast    check = "a batch completes only after its overview"
	overviewWhole   check = "an overview is made from every ticket's final result"
	nothingLeft     check = "nothing is left behind"
	sameResults     check = "results equal the undisturbed run's"
	noErrorLogged   check = "nothing goes wrong inside"
)

// referee follows the writes of each transaction as it is applied, and so knows the stored format. Its
// methods are called with the world's lock held.
type referee struct {
	world      *world
	runs       map[string]*runRecord
	byKey      map[string]*runRecord
	jobs       map[store.JobID]*jobRecord
	lifecycles map[string]protocol.Lifecycle
	writes     map[action]*writeRecord
	// batched are by the call's id.
	batched map[string]*batchedCall
	// overviews are by batch.
	overviews map[string]*overviewRecord
	// hashes and sets hold every such key that was written.
	hashes, sets map[string]bool
	// progressAt is when a run last changed, or a turn was last saved.
	progressAt time.Time
	// advances is set while the transaction that is being followed advances a run, and stops has the steps that it interrupts.
	advances bool
	stops    map[string]bool
}

type runRecord struct {
	protocol.Run
	status protocol.Status
	// cutOff is set once a step has been told that the outcome of a write is unknown.
	cutOff bool
	// wentOn is set once a person's retry has given a step that had ended another attempt, or a probe has asked
	// again for a later attempt's answer.
	wentOn bool
}

// jobRecord spans all of a step's jobs.
type jobRecord struct {
	id store.JobID
	storedJob
	// holder is the worker that wrote the job last, if one did, and claimedAt when its lease began.
	holder    *process
	claimedAt time.Time
	failures  int
	// holds counts the reservations, calls those that reached the provider, broken those that ended
	// with no word of their usage, and lost those that a dispatcher settled after a fault or a stop.
	holds, calls, broken, lost int
	// stumbled is set if its latest call failed.
	stumbled bool
	// finished and said are by attempt. latest has the state of each conversation, by the attempt that opened it.
	finished     map[int]bool
	said, latest map[int]*conversation
	// parts has what the saved parts covered, and endedTurns counts their turns. attemptsBefore came before a restart.
	parts                      []string
	endedTurns, attemptsBefore int
	// writing is the write whose intent is saved and whose outcome is not.
	writing *writeRecord
	// question is the open one. In approvedTools, the empty name stands for an agent's whole step.
	question      *protocol.Approval
	approved      []action
	approvedTools map[string]bool
}

// steady reports whether one more failure would be the first in a row. The store's own count is not enough, since
// a pause or a change of worker resets it.
func (j *jobRecord) steady() bool { return j.Faults == 0 && !j.stumbled }

// storedJob is the part of a store.Job that the referee needs.
type storedJob struct {
	Phase    store.Phase   `json:"phase"`
	Attempt  int           `json:"attempt"`
	Expiries int           `json:"expiries"`
	Faults   int           `json:"faults"`
	Fault    breaker.Fault `json:"fault"`
	Declined []string      `json:"declined"`
	Hold     *struct {
		Call struct {
			Model string `json:"model"`
		} `json:"call"`
	} `json:"hold"`
}

func newReferee(w *world) *referee {
	return &referee{
		world: w, runs: map[string]*runRecord{}, byKey: map[string]*runRecord{}, jobs: map[store.JobID]*jobRecord{},
		writes: map[action]*writeRecord{}, lifecycles: map[string]protocol.Lifecycle{}, overviews: map[string]*overviewRecord{},
		batched: map[string]*batchedCall{}, hashes: map[string]bool{}, sets: map[string]bool{}, progressAt: time.Now(),
	}
}

func (r *referee) job(id store.JobID) *jobRecord {
	if r.jobs[id] == nil {
		r.jobs[id] = &jobRecord{
			id: id, finished: map[int]bool{}, said: map[int]*conversation{}, latest: map[int]*conversation{}, approvedTools: map[string]bool{},
		}
	}
	return r.jobs[id]
}

// nearPoison reports whether more dead workers could fail a step for that alone.
func (r *referee) nearPoison() bool {
	for _, job := range r.jobs {
		if job.Expiries >= 3 {
			return true
		}
	}
	return false
}

func decode[Record any](w *world, text string) (record Record) {
	if err := json.Unmarshal([]byte(text), &record); err != nil {
		w.fail(noErrorLogged, "cannot read %s: %v", text, err)
	}
	return record
}

func gunzip(w *world, compressed string) string {
	var text []byte
	plain, err := gzip.NewReader(strings.NewReader(compressed))
	if err == nil {
		text, err = io.ReadAll(plain)
	}
	if err != nil {
		w.fail(noErrorLogged, "cannot decompress a record: %v", err)
	}
	return string(text)
}

// jobIn gives the job that a field of a run's hash is about.
func (r *referee) jobIn(key, field, prefix string) (*jobRecord, bool) {
	step, ok := strings.CutPrefix(field, prefix)
	if !ok {
		return nil, false
	}
	return r.job(store.JobID{Run: strings.TrimPrefix(key, "work:"), Step: step}), true
}

func (r *referee) refused(by *process, txn engine.Txn) {
	for _, write := range txn.Writes {
		if item, ok := write.(engine.Append); ok && by.role == workerRole && strings.HasPrefix(item.Key, "ledger:") {
			r.world.note(staleWrite)
		}
	}
}

func (r *referee) applied(by *process, txn engine.Txn) {
	var batch string
	r.findTransition(txn)
	for _, write := range txn.Writes {
		switch w := write.(type) {
		case engine.Set:
			r.hashes[w.Key] = true
			if id, ok := strings.CutPrefix(w.Key, "work:"); ok {
				r.set(by, id, w)
				if run := r.runs[id]; run != nil && w.Field == "state" {
					batch = run.Batch
				}
			} else if id, ok := strings.CutPrefix(w.Key, "data:"); ok && w.Field == "results.gz" {
				r.beginOverview(id, gunzip(r.world, w.Value))
			} else if strings.HasPrefix(w.Key, "batched:") {
				r.batchedCallStored(w.Value)
			}
		case engine.Unset:
			if job, ok := r.jobIn(w.Key, w.Field, "job:"); ok {
				r.replace(by, job, storedJob{})
			} else if strings.HasPrefix(w.Key, "batched:") {
				r.batchedCallEnded(w.Field)
			}
		case engine.Increment:
			r.hashes[w.Key] = true
			if strings.HasSuffix(w.Field, "held") && w.Field != "batched_held" && w.By > 0 {
				r.checkAccount(w.Key, strings.TrimSuffix(w.Field, "held"))
			}
		case engine.Add:
			r.sets[w.Key] = true
			if strings.HasPrefix(w.Key, "line:") {
				r.world.events[enqueued]++
			}
		case engine.Append:
			if name, ok := strings.CutPrefix(w.Key, "transcript:"); ok {
				run, step, _ := strings.Cut(name, ":")
				r.transcribe(by, r.job(store.JobID{Run: run, Step: step}), decode[entry](r.world, w.Item))
			}
		}
	}
	if batch != "" {
		r.checkBatch(batch)
	}
	if by.role == dispatcherRole || r.advances {
		r.checkWindows()
	}
}

func (r *referee) findTransition(txn engine.Txn) {
	r.advances, r.stops = false, map[string]bool{}
	for _, write := range txn.Writes {
		switch w := write.(type) {
		case engine.Increment:
			r.advances = r.advances || w.Field == "revision"
		case engine.Set:
			if step, ok := strings.CutPrefix(w.Field, "step:"); ok {
				r.stops[step] = decode[protocol.StepState](r.world, w.Value).Interrupted
			}
		}
	}
}

// roleIn says in which role a process changes a job. A worker that advances a run acts as a dispatcher, except
// on the job whose result it brings and on the job that it takes.
func (r *referee) roleIn(by *process, job *jobRecord, next storedJob) role {
	if !r.advances || next.Phase == store.Leased || job.Phase == store.Leased && !r.stops[job.id.Step] {
		return by.role
	}
	return dispatcherRole
}

func (r *referee) finish(job *jobRecord) {
	if job.finished[job.Attempt] {
		r.world.fail(committedOnce, "attempt %d of %v has a second result", job.Attempt, job.id)
	}
	job.finished[job.Attempt] = true
}

func (r *referee) set(by *process, id string, write engine.Set) {
	w := r.world
	kind, step, _ := strings.Cut(write.Field, ":")
	job := func() *jobRecord { return r.job(store.JobID{Run: id, Step: step}) }
	switch kind {
	case "record":
		// An overview's record is stored again whenever the overview is made again.
		if known := r.runs[id]; !protocol.IsBatch(id) && (known == nil || !known.AfterBatch) {
			run := &runRecord{Run: decode[protocol.Run](w, write.Value)}
			run.Key = keyOf(run.Run, w.orders)
			if r.byKey[run.Key] != nil {
				w.fail(committedOnce, "%s was submitted twice", run.Key)
			}
			r.runs[id], r.byKey[run.Key] = run, run
		}
	case "gate":
		if protocol.IsBatch(id) && protocol.Lifecycle(write.Value) == protocol.WorkEnded && r.lifecycles[id] != protocol.WorkCancelled {
			r.checkCompletion(id)
		}
		r.lifecycles[id], w.mood.wasted = protocol.Lifecycle(write.Value), 0
		w.tracef("%s: %s is %s", by.name, id, write.Value)
	case "state":
		run := r.runs[id]
		run.status, r.progressAt = decode[protocol.RunState](w, write.Value).Status, time.Now()
		w.tracef("%s: %s is %s", by.name, id, run.status)
		if run.AfterBatch && run.status == protocol.Cancelled && r.lifecycles[run.Batch] != protocol.WorkCancelled {
			w.note(overviewOutdated)
		}
	case "step":
		state := decode[protocol.StepState](w, write.Value)
		// An interrupted attempt is taken up as it was. Any other gets further with its saved turns and fresh limits.
		if state.Status == "" && state.Attempts > 0 && !state.Interrupted {
			r.runs[id].wentOn = true
		}
		if state.Status == "" && state.Interrupted && r.runs[id].AfterBatch {
			w.note(overviewResumed)
		}
		job().failures, r.progressAt = state.Failures, time.Now()
	case "job":
		r.replace(by, job(), decode[storedJob](w, write.Value))
	case "until":
		if r.roleIn(by, job(), job().storedJob) == workerRole && job().holder != by {
			w.fail(oneHolder, "%s renewed %v, which is not its own", by.name, job().id)
		}
	case "result":
		if r.finish(job()); by.role == workerRole {
			w.note(resultLeft)
		}
	}
}

// keyOf also knows the key in a run's plain input.
func keyOf(run protocol.Run, orders []order) string {
	if run.Key != "" {
		return run.Key
	}
	if run.AfterBatch {
		return overviewKey(run.TriggeredBy)
	}
	return orders[slices.IndexFunc(orders, func(o order) bool { return o.label == run.TriggeredBy })].tickets[0].Key
}

// replace follows a change to a job. A next with no phase removes it.
func (r *referee) replace(by *process, job *jobRecord, next storedJob) {
	w, was, as := r.world, job.storedJob, r.roleIn(by, job, next)
	w.tracef("%s: %v attempt %d: %s -> %s, hold %t", by.name, job.id, next.Attempt, was.Phase, next.Phase, next.Hold != nil)
	switch leased := was.Phase == store.Leased; {
	case was.Phase == store.Queued && next.Phase == store.Batched:
		w.note(retryWaited)
	case was.Phase == store.Batched:
		// Any worker's courier may queue the job.
	case as == workerRole && was.Phase == "" && next.Phase == store.Leased:
		job.claimedAt = time.Now()
		w.note(jobHandedOver)
		r.checkLifecycle(job, "was handed to a worker")
	case as == workerRole && was.Phase == store.Queued:
		if job.claimedAt = time.Now(); len(job.parts) > 0 {
			w.note(partsKept)
		}
	case as == workerRole && (!leased || job.holder != by):
		w.fail(oneHolder, "%s wrote %v, which is not its own", by.name, job.id)
	case as == workerRole && next.Phase == "":
		r.finish(job)
	case as == dispatcherRole && leased && next.Phase != "":
		w.note(leaseExpired)
		if job.holder == nil || job.claimedAt.After(job.holder.excusedUntil) {
			w.fail(repeatsExcused, "%v was taken from a worker that met no fault", job.id)
		}
	}
	if next.Attempt > 1 && next.Fault.Kind == breaker.BadAnswer && next.Fault.Verdict == breaker.Retry {
		// The withdrawn turns may be an earlier attempt's, whose questions the model answers differently in this one.
		r.runs[job.id.Run].wentOn = true
	}
	if next.Phase == store.Done && len(next.Declined) > 0 || as == workerRole && next.Phase == "" && len(was.Declined) > 0 {
		w.events[handedOn]++
	}
	if job.writing != nil && as == dispatcherRole {
		job.writing.hit, job.writing = true, nil
	}
	job.storedJob, job.holder = next, nil
	if as == workerRole {
		job.holder = by
	}
	switch {
	case was.Hold != nil && as == dispatcherRole:
		job.lost++
		w.note(callLost)
	case was.Hold == nil && next.Hold != nil:
		job.holds++
		r.checkHold(job)
	}
}

func (r *referee) checkLifecycle(job *jobRecord, did string) {
	run := r.runs[job.id.Run]
	if lifecycle := r.lifecycles[workOf(run.Run)]; lifecycle != protocol.WorkRunning || run.status != protocol.Running {
		r.world.fail(lifecycleKept, "%v %s while its run was %s and its work %s", job.id, did, run.status, lifecycle)
	}
}

func (r *referee) checkReservation(job *jobRecord) {
	r.checkLifecycle(job, "reserved a call")
	if talk := job.conversation(job.Attempt); !talk.wantsReply() {
		r.world.fail(repeatsExcused, "%v reserved a call with nothing to answer, after %+v", job.id, *talk)
	}
}

func (r *referee) checkHold(job *jobRecord) {
	w, model := r.world, job.Hold.Call.Model
	r.checkReservation(job)
	inFlight := 0
	for _, other := range r.jobs {
		if other.Hold != nil && other.Hold.Call.Model == model {
			inFlight++
		}
	}
	if limit := w.concurrency[model]; limit > 0 && inFlight > limit {
		w.fail(limitKept, "%s has %d calls in flight under a limit of %d", model, inFlight, limit)
	}
}

func workOf(run protocol.Run) string {
	if run.Batch != "" {
		return run.Batch
	}
	return run.ID
}

var dayAccount = regexp.MustCompile(`^period:\d+-\d+-\d+`)

// checkAccount looks at a cap's counters after a hold.
func (r *referee) checkAccount(key, prefix string) {
	w := r.world
	counters := r.read(engine.Hash{Key: key, Fields: []string{prefix + "spent", prefix + "held", prefix + "limit"}}).Fields
	amount := func(name string) protocol.Money {
		n, _ := strconv.ParseInt(counters[prefix+name], 10, 64) // An absent counter is zero.
		return protocol.Money(n)
	}
	limit := amount("limit")
	if dayAccount.MatchString(key) {
		limit = w.daily
	}
	if limit > 0 && amount("spent")+amount("held") > limit {
		w.fail(capKept, "%s has spent %s and holds %s under a limit of %s", key, amount("spent"), amount("held"), limit)
	}
}

func (r *referee) read(query engine.Query) engine.Answer {
	reading, err := r.world.engine.Read(context.Background(), query)
	if err != nil {
		r.world.fail(noErrorLogged, "cannot read %+v: %v", query, err)
		return engine.Answer{}
	}
	return reading.Answers[0]
}

// checkBatch compares the counts that a user would see now with the runs' own statuses.
func (r *referee) checkBatch(id string) {
	w := r.world
	view, err := w.observer.GetBatch(context.Background(), service.Process, id)
	if err != nil {
		w.fail(countsAddUp, "cannot read %s: %v", id, err)
		return
	}
	have, total := map[protocol.Status]int{}, 0
	for _, run := range r.runs {
		if run.Batch == id && !run.AfterBatch {
			have[run.status]++
			total++
		}
	}
	want := protocol.Counts{
		Total: total, Completed: have[protocol.Completed], Partial: have[protocol.Partial], Failed: have[protocol.Failed],
		Skipped: have[protocol.Skipped], Cancelled: have[protocol.Cancelled], Pending: have[protocol.Pending] + have[protocol.Running],
	}
	if view.Status == protocol.Cancelled {
		want.Cancelled, want.Pending = want.Cancelled+want.Pending, 0
	}
	if view.Counts != want {
		w.fail(countsAddUp, "%s shows %+v, and its runs are %+v", id, view.Counts, want)
	}
}

// checkWindows counts the tickets that have a job which does not wait for a person or for a place.
func (r *referee) checkWindows() {
	w := r.world
	for _, o := range w.orders {
		running, working := 0, map[string]bool{}
		for _, run := range r.runs {
			if run.TriggeredBy == o.label && run.status == protocol.Running {
				running++
			}
		}
		if o.concurrency == 0 || running <= o.concurrency {
			continue
		}
		w.events[placeGivenUp]++
		for id, job := range r.jobs {
			run := r.runs[id.Run]
			switch {
			case run.TriggeredBy != o.label, job.Phase == "", job.Phase == store.Asking, job.Phase == store.Decided:
			case job.Phase == store.Suspended && len(r.read(engine.Score{Key: "waiting:" + run.Batch, Member: run.ID}).Members) > 0:
				w.events[probeSwapped]++
			default:
				working[id.Run] = true
			}
		}
		if len(working) > o.concurrency {
			w.fail(concurrencyKept, "%s works on %v with a concurrency of %d", o.label, working, o.concurrency)
		}
	}
}
