package nats

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"agentfleet/e2e/rig"
	"agentfleet/internal/queue"
	"agentfleet/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T, config Config) *Queue {
	t.Helper()
	q, err := Connect(t.Context(), config)
	must(t, err)
	t.Cleanup(q.Close)
	return q
}

func embed(t *testing.T, dir string, ackWait time.Duration) *Queue {
	t.Helper()
	q, err := Embed(dir, ackWait, nil)
	must(t, err)
	t.Cleanup(q.Close)
	return q
}

func onBothServers(t *testing.T, ackWait time.Duration, test func(*testing.T, *Queue)) {
	t.Helper()
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		test(t, embed(t, t.TempDir(), ackWait))
	})
	t.Run("separate", func(t *testing.T) {
		t.Parallel()
		test(t, connect(t, Config{URL: rig.StartNATS(t, rig.NATSOptions{}).URL(), AckWait: ackWait}))
	})
}

func signal(run string) protocol.Signal {
	return protocol.Signal{Lane: protocol.LaneBatch, Version: 1, Run: run, Step: "step"}
}

func drain(deliveries <-chan queue.Delivery) (all []queue.Delivery) {
	for d := range deliveries {
		all = append(all, d)
	}
	return all
}

func pull(t *testing.T, q *Queue, limit int, wait time.Duration) []queue.Delivery {
	t.Helper()
	deliveries, err := q.Pull(protocol.LaneBatch, limit, wait)
	must(t, err)
	return drain(deliveries)
}

func expectRuns(t *testing.T, deliveries []queue.Delivery, want ...string) {
	t.Helper()
	var got []string
	for _, d := range deliveries {
		got = append(got, d.Signal().Run)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got signals for %q, want %q", got, want)
	}
}

func streamInfo(t *testing.T, q *Queue) (info *jetstream.StreamInfo) {
	t.Helper()
	rig.Eventually(t, "the stream's state", func() bool {
		stream, err := q.stream(t.Context())
		if err == nil {
			info = stream.CachedInfo()
		}
		return err == nil
	})
	return info
}

func ensure(t *testing.T, q *Queue) (epoch string) {
	t.Helper()
	rig.Eventually(t, "Ensure to succeed", func() bool {
		var err error
		epoch, err = q.Ensure(t.Context())
		return err == nil
	})
	return epoch
}

func TestEachLaneHasItsOwnSignals(t *testing.T) {
	onBothServers(t, time.Hour, func(t *testing.T, q *Queue) {
		var sent []protocol.Signal
		for _, lane := range lanes {
			sent = append(sent, protocol.Signal{Lane: lane, Version: 99, Run: "run for " + string(lane), Step: "é"})
		}
		must(t, q.Publish(t.Context(), sent...))
		for _, want := range sent {
			deliveries, err := q.Pull(want.Lane, 1, rig.WaitLimit)
			must(t, err)
			d := <-deliveries
			if d.Signal() != want {
				t.Errorf("got %+v, want %+v", d.Signal(), want)
			}
			d.Ack()
		}
		rig.Eventually(t, "the stream to empty", func() bool { return streamInfo(t, q).State.Msgs == 0 })
	})
}

func TestPullTakesNoMoreThanItAsksFor(t *testing.T) {
	onBothServers(t, time.Hour, func(t *testing.T, q *Queue) {
		expectRuns(t, pull(t, q, 5, 0))
		expectRuns(t, pull(t, q, 5, 10*time.Millisecond))
		must(t, q.Publish(t.Context(), signal("a"), signal("again"), signal("again")))
		expectRuns(t, pull(t, q, 1, rig.WaitLimit), "a")
		expectRuns(t, pull(t, q, 5, 0), "again", "again")
	})
}

func TestASignalArrivesWhileThePullIsOpen(t *testing.T) {
	onBothServers(t, time.Hour, func(t *testing.T, q *Queue) {
		deliveries, err := q.Pull(protocol.LaneBatch, 5, time.Hour)
		must(t, err)
		must(t, q.Publish(t.Context(), signal("a")))
		first := <-deliveries
		first.Return()
		expectRuns(t, []queue.Delivery{first, <-deliveries}, "a", "a")
		q.Close()
		expectRuns(t, drain(deliveries))
		if q.Publish(t.Context(), signal("late")) == nil {
			t.Error("published after Close")
		}
	})
}

func TestOnlyAnUnattendedSignalComesBack(t *testing.T) {
	onBothServers(t, time.Second, func(t *testing.T, q *Queue) {
		must(t, q.Publish(t.Context(), signal("attended"), signal("unattended")))
		held := pull(t, q, 2, rig.WaitLimit)
		var again []queue.Delivery
		rig.Eventually(t, "a redelivery", func() bool {
			held[0].Extend()
			again = pull(t, q, 2, 50*time.Millisecond)
			return len(again) > 0
		})
		expectRuns(t, again, "unattended")
	})
}

func TestTheServersDefaultsDoNotStallALargeFleet(t *testing.T) {
	const inFlight, waiting = 1100, 600
	t.Parallel()
	q := embed(t, t.TempDir(), time.Hour)
	var pulls []<-chan queue.Delivery
	for range waiting {
		deliveries, err := q.Pull(protocol.LaneBatch, 1, rig.WaitLimit)
		must(t, err)
		pulls = append(pulls, deliveries)
	}
	signals := make([]protocol.Signal, inFlight)
	for i := range signals {
		signals[i] = signal(strconv.Itoa(i))
	}
	must(t, q.Publish(t.Context(), signals...))
	got := len(pull(t, q, inFlight-waiting, rig.WaitLimit))
	for _, deliveries := range pulls {
		got += len(drain(deliveries))
	}
	if got != inFlight {
		t.Errorf("%d signals were delivered with none acknowledged, want %d", got, inFlight)
	}
}

func TestMalformedMessagesAreDropped(t *testing.T) {
	onBothServers(t, time.Hour, func(t *testing.T, q *Queue) {
		malformed := []string{"", "not JSON", "null", "{}", `{"run": 7}`, strings.Repeat("[", 100_000)}
		for _, body := range malformed {
			_, err := q.js.Publish(t.Context(), subject(protocol.LaneBatch), []byte(body))
			must(t, err)
		}
		must(t, q.Publish(t.Context(), signal("sound")))
		expectRuns(t, pull(t, q, len(malformed)+1, rig.WaitLimit), "sound")
		rig.Eventually(t, "the others to be deleted", func() bool { return streamInfo(t, q).State.Msgs == 1 })
	})
}

func TestEnsureRepairsAndSaysWhenMessagesAreGone(t *testing.T) {
	onBothServers(t, time.Hour, func(t *testing.T, q *Queue) {
		first := ensure(t, q)
		must(t, q.Publish(t.Context(), signal("kept")))
		must(t, q.js.DeleteConsumer(t.Context(), streamName, string(protocol.LaneBatch)))
		rig.Eventually(t, "Pull to report the missing consumer", func() bool {
			deliveries, err := q.Pull(protocol.LaneBatch, 1, rig.WaitLimit)
			if err == nil {
				expectRuns(t, drain(deliveries))
			}
			return err != nil
		})
		if ensure(t, q) != first {
			t.Error("the epoch changed, though no message was lost")
		}
		expectRuns(t, pull(t, q, 1, rig.WaitLimit), "kept")

		must(t, q.js.DeleteStream(t.Context(), streamName))
		if q.Publish(t.Context(), signal("lost")) == nil {
			t.Error("published with no stream")
		}
		if ensure(t, q) == first {
			t.Error("the epoch is the same for a new stream")
		}
		expectRoundTrip(t, q)
	})
}

// expectRoundTrip waits until a new signal comes back.
func expectRoundTrip(t *testing.T, q *Queue) {
	t.Helper()
	rig.Eventually(t, "a publish", func() bool { return q.Publish(t.Context(), signal("round trip")) == nil })
	awaitRun(t, q, "round trip")
}

func awaitRun(t *testing.T, q *Queue, run string) {
	t.Helper()
	rig.Eventually(t, "the signal for "+run, func() bool {
		deliveries, err := q.Pull(protocol.LaneBatch, 1, time.Second)
		if err != nil {
			return false
		}
		return slices.ContainsFunc(drain(deliveries), func(d queue.Delivery) bool {
			d.Ack()
			return d.Signal().Run == run
		})
	})
}

func TestEmbeddedStartsEmptyEachTime(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := embed(t, dir, time.Hour)
	epoch := ensure(t, first)
	must(t, first.Publish(t.Context(), signal("forgotten")))

	second := embed(t, dir, time.Hour) // the first has had no chance to tidy up, as after kill -9
	if ensure(t, second) == epoch {
		t.Error("the epoch is the same for a new stream")
	}
	expectRuns(t, pull(t, second, 1, 0))
}

// A new folder takes a block, which a full disk does not have.
func TestEmbeddedNeedsNoNewFolderToStartAgain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	contents := func() (names []string) {
		must(t, filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
			names = append(names, name)
			return err
		}))
		return names
	}
	embed(t, dir, time.Hour).Close()
	left := contents()
	expectRoundTrip(t, embed(t, dir, time.Hour))
	if needed := contents(); !slices.Equal(left, needed) {
		t.Errorf("the first run left %q, and the second needs %q", left, needed)
	}
}
