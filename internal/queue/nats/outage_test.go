package nats

import (
	"slices"
	"testing"
	"time"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
)

// expectOutage would hang, and so time the test out, if any call waited for the server.
func expectOutage(t *testing.T, q *Queue) {
	t.Helper()
	open, pullErr := q.Pull(protocol.LaneBatch, 1, time.Hour)
	if err := q.Publish(t.Context(), signal("unconfirmed")); err == nil {
		t.Error("Publish succeeded")
	}
	if _, err := q.Ensure(t.Context()); err == nil {
		t.Error("Ensure succeeded")
	}
	if pullErr == nil {
		expectRuns(t, drain(open))
	}
}

func TestRestartAndWipe(t *testing.T) {
	t.Parallel()
	server := rig.StartNATS(t, rig.NATSOptions{})
	q := connect(t, Config{URL: server.URL()})
	epoch := ensure(t, q)
	must(t, q.Publish(t.Context(), signal("kept")))
	if replicas := streamInfo(t, q).Config.Replicas; replicas != 1 {
		t.Errorf("a single server has %d replicas", replicas)
	}

	server.Kill()
	expectOutage(t, q)
	server.Restart()
	if ensure(t, q) != epoch {
		t.Error("the epoch changed, though the store was kept")
	}
	awaitRun(t, q, "kept")

	server.RestartEmpty()
	if ensure(t, q) == epoch {
		t.Error("the epoch is the same after the store was wiped")
	}
	expectRoundTrip(t, q)
}

func TestFreeze(t *testing.T) {
	t.Parallel()
	server := rig.StartNATS(t, rig.NATSOptions{})
	q := connect(t, Config{URL: server.URL()})
	server.Freeze()
	expectOutage(t, q)
	rig.Eventually(t, "the client to notice", q.down.Load)
	expectOutage(t, q)
	server.Thaw()
	expectRoundTrip(t, q)
}

func TestAClusterLosesANode(t *testing.T) {
	t.Parallel()
	cluster := rig.StartNATSCluster(t)
	q := connect(t, Config{URL: cluster.URL(), AckWait: 2 * time.Second})
	epoch := ensure(t, q)
	must(t, q.Publish(t.Context(), signal("kept")))
	info := streamInfo(t, q)
	if info.Config.Replicas != 3 {
		t.Fatalf("the stream has %d replicas", info.Config.Replicas)
	}

	cluster[slices.IndexFunc(cluster, func(node *rig.NATS) bool { return node.Name == info.Cluster.Leader })].Kill()
	awaitRun(t, q, "kept")
	expectRoundTrip(t, q)
	if ensure(t, q) != epoch {
		t.Error("the epoch changed, though no message was lost")
	}
}

func TestAStreamWithTooFewReplicasGrows(t *testing.T) {
	t.Parallel()
	cluster := rig.StartNATSCluster(t)
	ensure(t, connect(t, Config{URL: cluster.URL(), Replicas: 1}))
	q := connect(t, Config{URL: cluster.URL()})
	rig.Eventually(t, "three replicas", func() bool {
		ensure(t, q)
		return streamInfo(t, q).Config.Replicas == 3
	})
	expectRoundTrip(t, q)
}
