package provider_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"testing"

	"agentfleet/internal/tool/builtin"
	"agentfleet/protocol"
	"agentfleet/worker/model"
	"agentfleet/worker/model/modeltest"
	"agentfleet/worker/model/provider"
)

var (
	kilobyte = strings.Repeat("ten bytes ", 100)
	kinds    = []protocol.ProviderKind{protocol.KindAnthropic, protocol.KindOpenAI, protocol.KindCompatible}
)

// instant returns a request to a provider that calls arrived and then always sends the same reply of a kilobyte.
// With turns, the request has the built-in tools and that many calls of them.
func instant(b *testing.B, kind protocol.ProviderKind, turns int, arrived func()) model.Request {
	answer := modeltest.Answer{Text: kilobyte}
	system := protocol.Message{Role: protocol.RoleSystem, Text: systemPrompt}
	if turns > 0 {
		answer = answer.And("tool0", `{"path":"main.go"}`)
		for i, tool := range builtin.All() {
			system.Tools = append(system.Tools, protocol.ToolDefinition{Name: fmt.Sprint("tool", i), Description: tool.Description, Parameters: tool.Parameters})
		}
	}
	strict := modeltest.New(b, modeltest.Options{Kind: kind, Script: modeltest.Turns(answer)})
	request := model.Request{Model: strict.Model(), Messages: []protocol.Message{system, {Role: protocol.RoleUser, Text: kilobyte}}}
	var raw json.RawMessage
	for turn := range turns + 1 {
		reply, err := provider.New(modeltest.Getenv).Call(b.Context(), request)
		if err != nil {
			b.Fatal(err)
		}
		if raw = reply.Message.Raw; turn < turns {
			request.Messages = append(request.Messages, reply.Message,
				protocol.Message{Role: protocol.RoleTool, CallID: reply.Message.ToolCalls[0].ID, Text: kilobyte})
		}
	}
	body := fmt.Appendf(nil, map[protocol.ProviderKind]string{
		protocol.KindAnthropic:  `{"content":%s,"stop_reason":"end_turn","usage":{"input_tokens":9,"output_tokens":9}}`,
		protocol.KindOpenAI:     `{"output":%s,"status":"completed","usage":{"input_tokens":9,"output_tokens":9}}`,
		protocol.KindCompatible: `{"choices":[{"message":%s}],"usage":{"prompt_tokens":9,"completion_tokens":9}}`,
	}[kind], raw)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		arrived()
		w.Write(body)
	}))
	b.Cleanup(server.Close)
	request.Model.Provider.BaseURL = server.URL
	return request
}

// BenchmarkCall measures InputBound and one call, including the provider's side of HTTP.
func BenchmarkCall(b *testing.B) {
	for _, kind := range kinds {
		for _, turns := range []int{0, 10} {
			b.Run(fmt.Sprintf("%s/%d turns", kind, turns), func(b *testing.B) {
				caller, request := provider.New(modeltest.Getenv), instant(b, kind, turns, func() {})
				for b.Loop() {
					request.InputBound()
					if reply, err := caller.Call(b.Context(), request); err != nil || reply.Message.Text != kilobyte {
						b.Fatal(reply, err)
					}
				}
			})
		}
	}
}

// BenchmarkCallsInFlight reports the heap and stack that a waiting call holds, with the provider's side of HTTP.
func BenchmarkCallsInFlight(b *testing.B) {
	const calls = 500
	held := func() float64 {
		var memory runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return float64(memory.HeapAlloc + memory.StackInuse)
	}
	for _, kind := range kinds {
		for _, turns := range []int{0, 10} {
			b.Run(fmt.Sprintf("%s/%d turns", kind, turns), func(b *testing.B) {
				var arriving, waiting, calling sync.WaitGroup
				request := instant(b, kind, turns, func() { arriving.Done(); waiting.Wait() })
				caller, before, most := provider.New(modeltest.Getenv), held(), 0.0
				for b.Loop() {
					arriving.Add(calls)
					waiting.Add(1)
					for range calls {
						calling.Go(func() {
							if _, err := caller.Call(b.Context(), request); err != nil {
								b.Error(err)
							}
						})
					}
					arriving.Wait()
					most = max(most, held())
					waiting.Done()
					calling.Wait()
				}
				b.ReportMetric((most-before)/calls/1000, "kB/call")
			})
		}
	}
}
