package modeltest_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"agentfleet/worker/model/modeltest"
)

func TestABatchShowsNothingUntilItEnds(t *testing.T) {
	hold := make(chan struct{})
	server := modeltest.New(t, modeltest.Options{BatchScript: func(modeltest.Batch) modeltest.BatchAnswer { return modeltest.BatchAnswer{Hold: hold} }})
	want := func(method, path, body, field, value string) {
		t.Helper()
		request, _ := http.NewRequestWithContext(t.Context(), method, server.URL+"/v1/messages/batches"+path, strings.NewReader(body))
		request.Header = http.Header{"Authorization": {"Bearer " + modeltest.Key}, "Anthropic-Version": {"2026-10-21"}}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if reply, _ := io.ReadAll(response.Body); gjson.GetBytes(reply, field).String() != value {
			t.Errorf("%s %s gave %s, want %s in %s", method, path, reply, value, field)
		}
	}
	const invalid = `{"requests":[{"custom_id":"a","params":{"temperature":1}}]}`
	want(http.MethodPost, "", invalid, "id", "msgbatch_1")
	want(http.MethodPost, "", invalid, "id", "msgbatch_2")
	want(http.MethodGet, "/msgbatch_1", "", "request_counts.[processing,errored]", "[1,0]")
	want(http.MethodGet, "/msgbatch_1/results", "", "error.type", "invalid_request_error")
	want(http.MethodPost, "/msgbatch_2/cancel", "", "processing_status", "canceling")
	close(hold)
	server.AwaitBatches()
	want(http.MethodGet, "/msgbatch_1", "", "request_counts.[processing,errored]", "[0,1]")
	want(http.MethodGet, "/msgbatch_1/results", "", "result.error.error.type", "invalid_request_error")
	if server.Bill() != 0 {
		t.Errorf("errored requests cost %s", server.Bill())
	}
}
