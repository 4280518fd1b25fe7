package api_test

import (
	"net/http"
	"strings"
	"testing"

	"agentfleet/protocol"
)

const readToken = "a-token-for-viewers"

func TestTheReadTokenChangesAndStartsNothing(t *testing.T) {
	f := startFleet(t)
	const asViewer = "Authorization: Bearer " + readToken
	for _, path := range []string{"runs", "batches", "chats", "runs/r-aaaaaaaa/approve", "batches/b-aaaaaaaa/cancel", "skills/a/disable"} {
		reply := f.call("POST /v1/"+path, strings.NewReader(`{"agent": "helper", "input": "x"}`), asViewer)
		wantRefusal(t, reply, http.StatusForbidden, "read-only")
	}
	if runs := decoded[[]protocol.RunView](t, f.call("GET /v1/runs", nil, asViewer), http.StatusOK); len(runs) != 0 {
		t.Errorf("a viewer started %v", runs)
	}
}
