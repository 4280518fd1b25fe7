package tracing

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"agentfleet/protocol"
)

func TestTheStandardVariables(t *testing.T) {
	const prefix, endpoint = "OTEL_EXPORTER_OTLP_", "OTEL_EXPORTER_OTLP_ENDPOINT=http://c:4318 "
	for variables, want := range map[string]string{
		"":                                     "off",
		endpoint + "OTEL_SDK_DISABLED=TRUE":    "off",
		endpoint + "OTEL_TRACES_EXPORTER=none": "off",
		endpoint:                               "http://c:4318/v1/traces",
		prefix + "ENDPOINT=https://c/otlp/":    "https://c/otlp/v1/traces",
		endpoint + prefix + "TRACES_ENDPOINT=http://d/own": "http://d/own",
		prefix + "ENDPOINT=secret:4318":                    "must be a URL",
		endpoint + prefix + "PROTOCOL=grpc":                "must be http/protobuf",
		endpoint + prefix + "HEADERS=secret":               "must be NAME=VALUE",
		endpoint + prefix + "TIMEOUT=5s":                   "milliseconds",
	} {
		values := map[string]string{}
		for variable := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(variable, "=")
			values[name] = value
		}
		got := "off"
		if c, err := collectorFrom(func(name string) string { return values[name] }); err != nil {
			got = err.Error()
		} else if c != nil {
			got = c.url
		}
		if !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %q, want %q", variables, got, want)
		}
	}
}

func TestProcessesAgreeOnWhichRunsToSample(t *testing.T) {
	var mu sync.Mutex
	spansOf := map[string]int{}
	endpoint := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var data tracepb.TracesData
		body, _ := io.ReadAll(r.Body)
		if err := proto.Unmarshal(body, &data); err != nil {
			t.Error(err)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		for _, span := range data.GetResourceSpans()[0].GetScopeSpans()[0].GetSpans() {
			spansOf[string(span.GetTraceId())]++
		}
	}))
	defer endpoint.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", endpoint.URL)
	t.Setenv("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
	t.Setenv("OTEL_TRACES_SAMPLER_ARG", "0.25")
	const runs = 200
	for _, role := range []string{"worker", "dispatcher"} {
		tracer, stop, err := Start(t.Context(), Config{Getenv: os.Getenv, Role: role, Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		for i := range runs {
			run := protocol.Run{ID: fmt.Sprint("r-aaaaaaaa-", i), Batch: "b-aaaaaaaa"}
			if role == "worker" {
				_, end := tracer.Step(t.Context(), run, protocol.Task{Step: "only"})
				end(protocol.Completed)
			} else {
				tracer.Ended(run, protocol.RunState{Status: protocol.Completed, StartedAt: time.Now(), EndedAt: time.Now()})
			}
		}
		stop()
	}
	mu.Lock()
	defer mu.Unlock()
	if kept := len(spansOf); kept < runs/8 || kept > runs/2 {
		t.Errorf("%d of %d runs were kept, want about a quarter", kept, runs)
	}
	for id, spans := range spansOf {
		if spans != 2 {
			t.Errorf("trace %x has %d spans, want the run's and the step's", id, spans)
		}
	}
}
