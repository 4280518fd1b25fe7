package cli_test

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

func onServers(w workspace, redis *rig.Redis) workspace {
	return w.with("AGENTFLEET_REDIS_URL="+redis.URL(), "AGENTFLEET_NATS_URL="+rig.StartNATS(w.T, rig.NATSOptions{}).URL())
}

var urlInLog = regexp.MustCompile(`url=(\S+)`)

func TestSeparateProcessesGiveTheEmbeddedResults(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 0)
	const scan = "batch run sprint-scan --json --limit 8 --tickets"
	embedded := w.run(0, scan, sampleSprint(t)).batch()

	// The dispatcher has the definitions and no key, the workers have a key and nothing else, and the user has neither.
	fleet := onServers(w, rig.StartRedis(t, rig.RedisOptions{})).with("AGENTFLEET_TOKEN=shared-token")
	dispatcher := fleet.with(modeltest.KeyEnv + "=").serve("dispatcher")
	fleet.dir = t.TempDir()
	fleet = fleet.with("AGENTFLEET_WORKER_SLOTS=2")
	workers := []*rig.Process{fleet.serve("worker"), fleet.serve("worker")}
	user := emptyWorkspace(t).with("AGENTFLEET_SERVER=" + urlInLog.FindStringSubmatch(dispatcher.Output())[1])
	user.with("AGENTFLEET_TOKEN=another-token").run(2, "batch list").says("refused the token")

	// Four calls at once take both workers.
	before := len(w.model.Requests())
	release := w.holdAfter(before)
	command := user.with("AGENTFLEET_TOKEN=shared-token").start(scan, sampleSprint(t))
	w.awaitCalls(before + 4)
	workers[0].Term()
	workers[0].AwaitOutput("stopping")
	release()
	w.exits(workers[0], 0)
	spread := w.exits(command, 0).batch()

	w.wantCalls(2 * before)
	wantEqual(t, "counts", spread.Counts, protocol.Counts{Total: 8, Completed: 8})
	wantEqual(t, "cost", spread.Cost, embedded.Cost)
	for i, ticket := range spread.Tickets {
		if ticket.Run = embedded.Tickets[i].Run; !reflect.DeepEqual(ticket, embedded.Tickets[i]) {
			t.Errorf("got %+v\nwant %+v", ticket, embedded.Tickets[i])
		}
	}
	for _, process := range []*rig.Process{workers[1], dispatcher} {
		process.Term()
		if log := w.exits(process, 0).stderr; strings.Contains(log, "shared-token") || strings.Contains(log, modeltest.Key) {
			t.Errorf("a secret is in the log:\n%s", log)
		}
	}
}

func TestACommandRidesOutItsDispatcherAndRedis(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t, rig.RedisOptions{})
	w := newWorkspace(t, 8)
	fleet := onServers(w, redis)
	dispatcher := fleet.serve("dispatcher")
	fleet.serve("worker")
	command, id, release := midBatch(t, fleet)

	dispatcher.Kill()
	command.AwaitOutput("Waiting for the fleet to come back")
	fleet.serve("dispatcher")
	redis.Restart()
	release()
	w.exits(command, 0)
	wantEqual(t, "counts", w.run(0, "batch show --json", id).batch().Counts, allDone)
	w.wantCalls(8)
}
