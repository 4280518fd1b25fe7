package provider_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"agentfleet/internal/policy/budget"
	"agentfleet/protocol"
	"agentfleet/worker/model"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

const endedBatch = `{"id":"b","created_at":"2026-12-30T00:00:00Z","processing_status":"ended","request_counts":{"expired":2}}`

// batchRig sends batches of the rig's request. Each call's input is its id.
type batchRig struct {
	*rig
	batches model.Batches
}

func newBatchRig(t *testing.T) batchRig {
	return batchRig{newRig(t, protocol.KindAnthropic), provider.New(modeltest.Getenv)}
}

func (r batchRig) plan(answer modeltest.BatchAnswer) {
	r.server.SetBatchScript(func(modeltest.Batch) modeltest.BatchAnswer { return answer })
}

// front puts a gateway before the provider. It passes on each request that intercept does not answer.
func (r batchRig) front(intercept func(http.ResponseWriter, *http.Request) bool) {
	target, _ := url.Parse(r.server.URL)
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !intercept(w, request) {
			httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, request)
		}
	}))
	r.Cleanup(gateway.Close)
	r.request.Model.Provider.BaseURL = gateway.URL
}

func (r batchRig) always(answer modeltest.Answer) {
	r.front(func(w http.ResponseWriter, request *http.Request) bool {
		answer.Handler(w, request)
		return true
	})
}

func (r batchRig) call(id string) model.BatchCall {
	request := r.request
	request.Messages = slices.Clone(request.Messages)
	request.Messages[1].Text = id
	return model.BatchCall{ID: id, Request: request}
}

func (r batchRig) tryCreate(ids ...string) (model.Batch, error) {
	var calls []model.BatchCall
	for _, id := range ids {
		calls = append(calls, r.call(id))
	}
	return r.batches.Create(r.Context(), calls)
}

func (r batchRig) create(ids ...string) string {
	r.Helper()
	batch, err := r.tryCreate(ids...)
	if err != nil || batch.Calls != len(ids) || batch.Ended || batch.CreatedAt.IsZero() {
		r.Fatalf("created %+v, %v", batch, err)
	}
	return batch.ID
}

func collect[T any](items iter.Seq2[T, error]) (all []T, err error) {
	for item, err := range items {
		if err != nil {
			return all, err
		}
		all = append(all, item)
	}
	return all, nil
}

func (r batchRig) list() ([]model.Batch, error) {
	return collect(r.batches.List(r.Context(), r.request.Model))
}

func (r batchRig) tryResults(id string) ([]model.BatchResult, error) {
	return collect(r.batches.Results(r.Context(), r.request.Model, id))
}

// read gives the outcome of one call of a batch.
func (r batchRig) read(batchID, callID string) (model.Reply, error) {
	r.Helper()
	results, err := r.tryResults(batchID)
	i := slices.IndexFunc(results, func(result model.BatchResult) bool { return result.ID == callID })
	if err != nil || i < 0 {
		r.Fatalf("%s has no result for %s: %v", batchID, callID, err)
	}
	return results[i].Read(r.call(callID).Request)
}

func TestACallInABatchIsAPlainCallAtHalfPrice(t *testing.T) {
	r := newBatchRig(t)
	r.request.Schema = json.RawMessage(verdict)
	r.request = r.call("a").Request
	want := r.reply()
	plain, full := r.last(), r.server.Bill()
	got, err := r.read(r.create("a"), "a")
	if want.Usage.Tier, want.RequestID = protocol.TierBatch, "msgbatch_1"; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if sent := r.last(); string(sent.Body) != string(plain.Body) || sent.Tier != protocol.TierBatch {
		t.Errorf("sent %s, and plainly %s", sent.Body, plain.Body)
	}
	if cost, _ := budget.Cost(r.request.Model.Price, got.Usage); cost != full/2 || r.server.Bill() != full+cost {
		t.Errorf("it cost %s after a plain call of %s, and the bill is %s", cost, full, r.server.Bill())
	}
	r.answer(modeltest.Answer{FullPrice: true})
	if got, err := r.read(r.create("a"), "a"); err != nil || got.Usage.Tier != "" {
		t.Errorf("a reply at the standard tier gave %+v, %v", got.Usage, err)
	}
}

func TestACallThatFailsInABatchIsClassedAlikeAndNotBilled(t *testing.T) {
	for _, fault := range []modeltest.Fault{
		modeltest.ServerError, modeltest.Overloaded, modeltest.Forbidden, modeltest.RateLimited, modeltest.QuotaSpent,
		modeltest.UnknownModel, modeltest.BadRequest, modeltest.ContextOverflow,
	} {
		r := newBatchRig(t)
		r.answer(modeltest.Answer{Fault: fault})
		_, err := r.read(r.create("a"), "a")
		_, plain := r.caller.Call(t.Context(), r.request)
		want, _ := errors.AsType[*model.Error](plain)
		batched := r.check(err, want.Class, false, want.Message)
		if batched.SchemaRefused || r.server.Bill() != 0 {
			t.Errorf("%s gave %+v and a bill of %s", fault, batched, r.server.Bill())
		}
	}
	r := newBatchRig(t)
	r.answer(respond(200, `{"content":7}`))
	_, err := r.read(r.create("a"), "a")
	r.check(err, model.Retry, true, "cannot be read")
}

func TestARefusedSchemaIsToldByTheRequestAlone(t *testing.T) {
	r := newBatchRig(t)
	r.request.Schema = json.RawMessage(verdict)
	r.server.SetScript(func(request modeltest.Request) modeltest.Answer {
		if request.Schema != nil {
			return respond(400, `{"type":"error","error":{"type":"invalid_request_error","message":"The schema is too complex."}}`)
		}
		return modeltest.Answer{}
	})
	client := provider.New(modeltest.Getenv)
	r.caller, r.batches = client, client
	if first, second := r.reply(), r.reply(); !first.SchemaRefused || !second.SchemaRefused {
		t.Error("a plain reply does not say that the schema was refused")
	}
	_, err := r.read(r.create("a"), "a")
	if !r.check(err, model.Fail, false, "too complex").SchemaRefused {
		t.Error("the error does not blame the schema")
	}
	r.request.SchemaRefused = true
	id := r.create("a")
	r.caller, r.batches = provider.New(modeltest.Getenv), provider.New(modeltest.Getenv)
	if reply, err := r.read(id, "a"); err != nil || !reply.SchemaRefused || !reply.Message.SchemaInWords {
		t.Errorf("another process read %+v, %v", reply, err)
	}
	if before := r.last().Number; !r.reply().SchemaRefused || r.last().Number != before+1 {
		t.Error("a plain call tried a schema that is known to be refused")
	}
}

func TestCancellingKeepsWhatWasBegun(t *testing.T) {
	r, cancelled := newBatchRig(t), make(chan struct{})
	r.plan(modeltest.BatchAnswer{
		Hold: make(chan struct{}), HoldCancel: cancelled, Expire: func(request modeltest.Request) bool { return request.Input() == "d" },
	})
	id := r.create("a", "b", "c", "d")
	if err := r.batches.Cancel(t.Context(), r.request.Model, id); err != nil {
		t.Fatal(err)
	}
	_, err := r.tryResults(id)
	r.check(err, model.Fail, false, "has not ended")
	close(cancelled)
	r.server.AwaitBatches()
	for call, words := range map[string]string{"a": "was cancelled", "d": "expired"} {
		_, err := r.read(id, call)
		r.check(err, model.Retry, false, words)
	}
	reply, err := r.read(id, "b")
	if cost, _ := budget.Cost(r.request.Model.Price, reply.Usage); err != nil || cost != r.server.Bill() {
		t.Errorf("the call that was begun cost %s (%v), and the bill is %s", cost, err, r.server.Bill())
	}
	if err := r.batches.Cancel(t.Context(), r.request.Model, id); err != nil || !r.server.Batches()[0].Cancelled {
		t.Errorf("cancelling %+v again gave %v", r.server.Batches(), err)
	}
}

func TestCreationMayBeBilledOnlyIfTheBatchMayExist(t *testing.T) {
	for name, c := range map[string]struct {
		plan   modeltest.BatchAnswer
		ids    []string
		class  model.Class
		exists bool
	}{
		"a cut reply":      {modeltest.BatchAnswer{Drop: true}, []string{"a"}, model.Retry, true},
		"a gateway's 502":  {modeltest.BatchAnswer{BilledStatus: 502}, []string{"a"}, model.Retry, true},
		"a rate limit":     {modeltest.BatchAnswer{Fault: modeltest.RateLimited}, []string{"a"}, model.Postpone, false},
		"a spent quota":    {modeltest.BatchAnswer{Fault: modeltest.QuotaSpent}, []string{"a"}, model.Pause, false},
		"an id used twice": {ids: []string{"a", "a"}, class: model.Fail},
		"a malformed id":   {ids: []string{"a/b"}, class: model.Fail},
		"no calls":         {class: model.Fail},
	} {
		t.Run(name, func(t *testing.T) {
			r := newBatchRig(t)
			r.plan(c.plan)
			_, err := r.tryCreate(c.ids...)
			r.check(err, c.class, c.exists, "")
			if listed, err := r.list(); err != nil || (len(listed) == 1) != c.exists {
				t.Errorf("the list is %+v, %v", listed, err)
			}
		})
	}
	r := newBatchRig(t)
	r.plan(modeltest.BatchAnswer{Fault: modeltest.Overloaded})
	_, err := r.tryCreate("a")
	r.check(err, model.Postpone, true, "HTTP 529")
	for _, body := range []string{`{}`, `null`, `[1]`, `{"id":`} {
		r.always(respond(200, body))
		_, err := r.tryCreate("a")
		r.check(err, model.Retry, true, "cannot be read")
		_, err = r.list()
		r.check(err, model.Retry, false, "cannot be read")
	}
}

func TestMissingBatchesAreNamed(t *testing.T) {
	for name, arrange := range map[string]func(batchRig){
		"404": func(r batchRig) {
			r.request.Model = modeltest.New(t, modeltest.Options{Kind: protocol.KindAnthropic, NoEconomy: true}).Model()
		},
		"405":          func(r batchRig) { r.always(respond(405, "")) },
		"another kind": func(r batchRig) { r.request.Model.Provider.Kind = protocol.KindOpenAI },
	} {
		r := newBatchRig(t)
		arrange(r)
		_, creating := r.tryCreate("a")
		_, listing := r.list()
		for _, err := range []error{creating, listing} {
			if failed := r.check(err, model.Pause, false, "has no Message Batches"); !failed.NeedsEdit || !strings.Contains(failed.Message, "economy: standard") {
				t.Errorf("%s gave %+v", name, failed)
			}
		}
	}
	r := newBatchRig(t)
	_, getting := r.batches.Get(t.Context(), r.request.Model, "../gone")
	_, reading := r.tryResults("gone")
	for _, err := range []error{getting, reading, r.batches.Cancel(t.Context(), r.request.Model, "gone")} {
		if failed := r.check(err, model.Fail, false, "does not know the batch"); failed.Status != http.StatusNotFound {
			t.Errorf("got %+v", failed)
		}
	}
}

func TestTheListIsReadAPageAtATimeAndEnds(t *testing.T) {
	r := newBatchRig(t)
	for range 5 {
		r.create("a")
	}
	var pages atomic.Int64
	r.front(func(_ http.ResponseWriter, request *http.Request) bool {
		pages.Add(1)
		request.URL.RawQuery = strings.Replace(request.URL.RawQuery, "limit=100", "limit=2", 1)
		return false
	})
	for range r.batches.List(t.Context(), r.request.Model) {
		break
	}
	listed, err := r.list()
	if err != nil || len(listed) != 5 || listed[0].ID != "msgbatch_5" || listed[4].ID != "msgbatch_1" || !listed[0].Ended || pages.Load() != 1+3 {
		t.Errorf("%d pages gave %+v, %v", pages.Load(), listed, err)
	}
	for _, data := range []string{"", endedBatch} {
		r.always(respond(200, `{"has_more":true,"data":[`+data+`]}`))
		_, err := r.list()
		r.check(err, model.Retry, false, "never ends")
	}
}

func TestCutResultsEndInAnErrorAndBadLinesAreSkipped(t *testing.T) {
	r := newBatchRig(t)
	r.plan(modeltest.BatchAnswer{CutResults: true})
	var ids []string
	for i := range 9 {
		ids = append(ids, strconv.Itoa(i))
	}
	id := r.create(ids...)
	some, err := r.tryResults(id)
	r.check(err, model.Retry, false, "cannot be read")
	all, err := r.tryResults(id)
	inOrder := slices.IsSortedFunc(all, func(a, b model.BatchResult) int { return strings.Compare(a.ID, b.ID) })
	if err != nil || len(some) != 4 || len(all) != 9 || inOrder {
		t.Errorf("read %d results, and then %+v, %v", len(some), all, err)
	}

	line := func(id string) string { return fmt.Sprintf(`{"custom_id":%q,"result":{"type":"expired"}}`+"\n", id) }
	r.front(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Write([]byte(line("a") + "{}\n<html>\n" + line("b")))
		return true
	})
	if results, err := r.tryResults("b"); err != nil || len(results) != 2 || results[1].ID != "b" {
		t.Errorf("around lines that are no results, read %+v, %v", results, err)
	}
}

func TestBatchesAreReachedLikeAPlainCall(t *testing.T) {
	r := newBatchRig(t)
	r.front(func(w http.ResponseWriter, request *http.Request) bool {
		lacking := request.Header.Get("Anthropic-Workspace-Id") != "wrkspc_01"
		if lacking {
			respond(400, `{"error":{"type":"invalid_request_error","message":"anthropic-workspace-id is required"}}`).Handler(w, request)
		}
		return lacking
	})
	env := map[string]string{modeltest.KeyEnv: modeltest.Key, "ANTHROPIC_WORKSPACE_ID": "wrkspc_01"}
	r.batches = provider.New(func(name string) string { return env[name] })
	if _, err := r.read(r.create("a"), "a"); err != nil {
		t.Error(err)
	}
	env[modeltest.KeyEnv] = "another key"
	_, err := r.list()
	r.check(err, model.Unequipped, false, "rejected the key")
	r.always(respond(307, "", "Location", r.server.URL+"/v1/messages/batches"))
	_, err = r.tryCreate("a")
	r.check(err, model.Fail, false, "never followed")
}
