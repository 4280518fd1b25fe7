package chaos_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"agentfleet/e2e/cluster"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

// private is part of every text that must stay out of logs and traces.
const private = "PRIVATE-WORDS"

// traceCollector takes OTLP over HTTP, from senders that have its key.
type traceCollector struct {
	mu    sync.Mutex
	sent  []byte
	spans []*tracepb.Span
}

func (c *traceCollector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var data tracepb.TracesData
	body, err := io.ReadAll(r.Body)
	if err != nil || r.Method != http.MethodPost || r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &data) != nil ||
		r.Header.Get("Content-Type") != "application/x-protobuf" || r.Header.Get("Authorization") != "Bearer "+private {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sent = append(c.sent, body...)
	for _, process := range data.GetResourceSpans() {
		for _, scope := range process.GetScopeSpans() {
			c.spans = append(c.spans, scope.GetSpans()...)
		}
	}
}

// outline names a span and all below it, marking those that failed.
func (c *traceCollector) outline(span *tracepb.Span) string {
	name := span.GetName()
	if span.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR {
		name += "!"
	}
	var children []string
	for _, child := range c.spans {
		if bytes.Equal(child.GetTraceId(), span.GetTraceId()) && bytes.Equal(child.GetParentSpanId(), span.GetSpanId()) {
			children = append(children, c.outline(child))
		}
	}
	if slices.Sort(children); len(children) > 0 {
		name += " (" + strings.Join(children, ", ") + ")"
	}
	return name
}

func TestTracesAndLogsFollowARunAndHoldNothingPrivate(t *testing.T) {
	t.Parallel()
	collector := &traceCollector{}
	endpoint := httptest.NewServer(collector)
	defer endpoint.Close()
	f := cluster.Start(t, cluster.Options{
		Dispatchers: 1,
		Files: map[string]string{
			"agents/sorter.yaml":    "system_prompt: " + private + "\ntools: [artifact.save]\n",
			"pipelines/triage.yaml": "steps: [{name: sort, agent: sorter}]\n",
		},
		Env: []string{
			"OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint.URL, "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Bearer%20" + private,
			"AGENTFLEET_LOG_LEVEL=debug",
		},
		Model: modeltest.Options{Kind: protocol.KindAnthropic, Script: func(request modeltest.Request) modeltest.Answer {
			if strings.Contains(request.Input(), "T-1") {
				return modeltest.Answer{Handler: func(w http.ResponseWriter, _ *http.Request) {
					http.Error(w, `{"error": {"message": "cannot read `+private+` with `+modeltest.Key+`"}}`, http.StatusBadRequest)
				}}
			}
			return modeltest.Turns(
				modeltest.Call("artifact_save", `{"name": "note.txt", "content": "`+private+`"}`), modeltest.Answer{Text: private},
			)(request)
		}},
	})
	worker := f.Command(nil, "worker", "--log-format", "json")
	triage := protocol.Submission{Pipeline: "triage"}
	run := f.AwaitRun(f.SubmitRun(protocol.RunRequest{Submission: triage, Input: private}))
	tickets := cluster.Tickets(1)
	tickets[0].Description = private
	batch := f.AwaitBatch(f.SubmitBatch(protocol.BatchRequest{Submission: triage}, tickets))
	wantEqual(t, "output", run.Output, private)
	wantEqual(t, "failed tickets", batch.Counts.Failed, 1)
	worker.Term()
	f.Dispatchers[0].Term()
	wantEqual(t, "exit codes", worker.Wait()+f.Dispatchers[0].Wait(), 0)

	collector.mu.Lock()
	defer collector.mu.Unlock()
	var traces []string
	var tokens int64
	for _, span := range collector.spans {
		if len(span.GetParentSpanId()) == 0 {
			traces = append(traces, collector.outline(span))
		}
		for _, link := range span.GetLinks() {
			at := slices.IndexFunc(collector.spans, func(s *tracepb.Span) bool { return bytes.Equal(s.GetSpanId(), link.GetSpanId()) })
			traces = append(traces, "link to "+collector.outline(collector.spans[max(at, 0)]))
		}
		for _, attribute := range span.GetAttributes() {
			if key := attribute.GetKey(); key == "gen_ai.usage.input_tokens" || key == "gen_ai.usage.output_tokens" {
				tokens += attribute.GetValue().GetIntValue()
			}
		}
	}
	slices.Sort(traces)
	// The ticket's step has one span up to its suspension, and a second span in which the failure becomes final.
	wantEqual(t, "traces", strings.ReplaceAll(strings.Join(traces, "\n"), f.Model.Model().ID, "MODEL"),
		`invoke_workflow triage! (invoke_agent sorter (chat MODEL!), invoke_agent sorter!)
link to submit triage
submit triage
submit triage (invoke_workflow triage (invoke_agent sorter (chat MODEL, chat MODEL, execute_tool artifact.save)))`)
	wantEqual(t, "spans", len(collector.spans), 11)
	wantEqual(t, "tokens", tokens, run.InputTokens+run.OutputTokens)

	for name, text := range map[string]string{
		"the traces": string(collector.sent), "the worker's log": worker.Output(), "the dispatcher's log": f.Dispatchers[0].Output(),
	} {
		for _, secret := range []string{private, modeltest.Key, cluster.Token} {
			if strings.Contains(text, secret) {
				t.Errorf("%q is in %s", secret, name)
			}
		}
		if !strings.Contains(text, run.ID) {
			t.Errorf("the run's id is not in %s", name)
		}
	}
	for line := range strings.Lines(worker.Output()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a line of the log is not JSON: %s", line)
		}
	}
}
