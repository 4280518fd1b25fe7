package cli_test

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

func withTracker(t *testing.T, kind trackertest.Kind, issues int) (workspace, *trackertest.Server) {
	t.Helper()
	site := trackertest.New(t, kind, issues)
	return newWorkspace(t, 0).with(site.Env()...), site
}

func TestAScanIsPostedOnlyWhenAskedAndAFailureIsRetriedWithoutTheModel(t *testing.T) {
	t.Parallel()
	w, site := withTracker(t, trackertest.Cloud, 3)
	w.model.SetScript(func(r modeltest.Request) modeltest.Answer {
		return judged(r, `"reason": "It has no steps.", "risks": ["No owner"], "verdict": "needs_work"`)
	})
	w.with("JIRA_API_TOKEN=expired").run(2, "batch run sprint-scan --tickets", site.Source()).says("authentication failed")
	dry := w.run(0, "batch run sprint-scan --comment --dry-run --json --tickets", site.Source()).batch()
	w.run(0, "batch apply --yes "+dry.ID).says("nothing staged")

	scan := w.run(0, "batch run sprint-scan --comment --changed --json --tickets", site.Source()).says("Writes are staged for 3 tickets")
	id := scan.batch().ID
	w.stdin = "y\ny\ny\n"
	w.run(0, scan.advice()).prints(site.Page(1), "Verdict: Needs work", "- No owner").says("3 staged", "--yes")
	w.with("JIRA_URL=").run(1, "batch apply --yes "+id).says("JIRA_URL is not set")
	w.run(0, "batch apply --reject --key ops-3 "+id).says("1 rejected")
	wantEqual(t, "writes", len(site.Writes()), 0)

	site.NextWrite(trackertest.Answer(http.StatusForbidden, `{"errorMessages": ["You may not comment."]}`))
	w.run(1, "batch apply --yes "+id).says("1 posted, 1 rejected, 1 failed")
	w.run(0, "batch show "+id).prints("You may not comment.").says("batch apply " + id)
	failed := w.run(0, "batch report --json "+id).batch().Tickets[0]
	wantEqual(t, "the first write", failed.Write.Status, protocol.WriteFailed)
	w.run(0, "run show "+failed.Run).prints("failed: ", "You may not comment.")
	wantEqual(t, "open writes", len(parse[[]protocol.Write](w.run(0, "run writes --json"))), 1)
	w.run(0, "run apply --yes "+failed.Run).says("1 posted")

	// agentfleet's own comments do not count as a change, and the reused results are not written again.
	again := w.run(0, "batch run sprint-scan --comment --changed --json --tickets", site.Source()).batch()
	wantEqual(t, "open writes", len(parse[[]protocol.Write](w.run(0, "run writes --json"))), 3)
	w.run(0, "batch apply --yes --key OPS-1 --key OPS-2 "+again.ID).says("has this comment already")
	w.wantCalls(3 + 1)
	wantEqual(t, "writes", len(site.Writes()), 3)
	for number, want := range map[int]int{1: 1, 2: 1, 3: 0} {
		wantEqual(t, "comments on "+site.Key(number), len(site.Issue(number).Comments), want)
	}
	w.check(filepath.WalkDir(w.dir, func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), trackertest.Token) {
			t.Errorf("the token is in %s", path)
		}
		return err
	}))
}

func TestDraftsArePostedOnceThoughTheCommandIsKilled(t *testing.T) {
	t.Parallel()
	for kind, labels := range map[trackertest.Kind]string{trackertest.DataCenter: "API,needs-work", trackertest.GitHub: "API,needs work"} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			w, site := withTracker(t, kind, 1)
			site.Edit(1, func(issue *trackertest.Issue) { issue.Labels = []string{"API"} })
			w.write("pipelines/mark.yaml", "steps:\n- {name: say, tool: ticket.comment, params: {body: Seen.}}\n"+
				"- {name: tag, tool: ticket.label, params: {labels: [api, needs work]}}\n")
			apply := w.run(0, "pipeline run mark --tickets", site.Source()).advice() + " --yes"

			stored := make(chan struct{})
			site.NextWrite(func(_ http.ResponseWriter, r *http.Request, tracker http.Handler) {
				tracker.ServeHTTP(httptest.NewRecorder(), r)
				close(stored)
				<-r.Context().Done()
			})
			first := w.start(apply)
			<-stored
			w.run(0, "run writes").prints("posting")
			first.Kill()

			site.NextWrite(trackertest.Answer(http.StatusBadRequest, `{"message": "Labels are locked."}`))
			w.run(1, apply).says("found the comment", "the labels were not added", "Labels are locked.")
			w.run(0, apply).says("1 posted")
			wantEqual(t, "comments", len(site.Issue(1).Comments), 1)
			wantEqual(t, "labels", strings.Join(site.Issue(1).Labels, ","), labels)
			wantEqual(t, "writes", len(site.Writes()), 3)
		})
	}
}

func TestAServerPostsWithItsOwnCredentialsAndOnceForTwoCommands(t *testing.T) {
	t.Parallel()
	w, site := newWorkspace(t, 0), trackertest.New(t, trackertest.DataCenter, 5)
	w.with(site.Env()...).serve("serve")
	id := w.with(site.Env()...).run(0, "batch run helper --comment --json --tickets", site.Source()).batch().ID
	first, second := w.start("batch apply --yes "+id), w.start("batch apply --yes "+id)
	w.exits(first, 0).says("5 posted")
	w.exits(second, 0).says("5 posted")
	wantEqual(t, "writes", len(site.Writes()), 5)
}
