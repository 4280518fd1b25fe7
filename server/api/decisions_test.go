package api_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/protocol"
	"agentfleet/server/api"
)

func TestAnApprovalOverHTTPIsRecordedAndAudited(t *testing.T) {
	f := startFleet(t)
	check(t, os.Mkdir(filepath.Join(f.dir, "pipelines"), 0o755))
	check(t, os.WriteFile(filepath.Join(f.dir, "pipelines", "keep.yaml"),
		[]byte(`steps: [{name: a, tool: artifact.save, params: {name: é.html, content: "<script>"}, approval: required}]`), 0o644))
	id := decoded[protocol.RunView](t, f.call("POST /v1/runs", strings.NewReader(`{"pipeline": "keep"}`)), http.StatusCreated).ID
	path := "/v1/runs/" + id
	check(t, f.client().Watch(t.Context(), api.Run, id, &recorder{}))
	open := decoded[[]protocol.Approval](t, f.call("GET /v1/approvals", nil), http.StatusOK)
	if len(open) != 1 || open[0].Run != id || open[0].Tool != "artifact.save" {
		t.Fatalf("the open questions are %+v", open)
	}

	wantRefusal(t, f.call("POST "+path+"/approve", strings.NewReader(`{"approved": false}`)), 400, "unknown field")
	wantRefusal(t, f.call("POST "+path+"/approve", strings.NewReader(`{"approval": "a-0"}`)), 409, "not waiting")
	wantRefusal(t, f.call("POST "+path+"/reject", strings.NewReader(`{"reason": "`+strings.Repeat("x", 5000)+`"}`)), 413, "limited")
	if answered := decoded[[]protocol.Approval](t, f.call("POST "+path+"/approve", nil), http.StatusOK); len(answered) != 1 {
		t.Errorf("it answered %+v", answered)
	}
	wantRefusal(t, f.call("POST "+path+"/reject", nil), 409, "not waiting")
	check(t, f.client().Watch(t.Context(), api.Run, id, &recorder{}))

	if transcripts := f.call("GET "+path+"/transcripts", nil).body; !strings.Contains(transcripts, `"approved":true,"by":"an API caller"`) {
		t.Errorf("the decision is missing from %s", transcripts)
	}
	audit := decoded[[]protocol.AuditRecord](t, f.call("GET "+path+"/audit", nil), http.StatusOK)
	if len(audit) != 1 || !audit[0].Success || audit[0].Resource != "artifact" || audit[0].Step != "a" {
		t.Errorf("the audit is %+v", audit)
	}
	reply := f.call("GET "+path+"/artifacts/%C3%A9.html", nil)
	if decoded[protocol.Artifact](t, reply, http.StatusOK).Content != "<script>" || reply.header.Get("Content-Type") != "application/json" {
		t.Errorf("the artifact came as %+v", reply)
	}
	wantRefusal(t, f.call("GET "+path+"/artifacts/other", nil), 404, "no artifact")
}
