package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"agentfleet/internal/queue/nats"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/bolt"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/engine/redis"
)

// openBackend opens the store and the queue that the settings name. It returns bolt.ErrLocked while
// another process holds the embedded ones.
func (f *fleet) openBackend(ctx context.Context) error {
	if f.Settings.Embedded() {
		return f.openEmbedded(ctx)
	}
	r, n := f.Settings.Redis, f.Settings.NATS
	records, err := redis.Open(ctx, redis.Config{URL: r.URL, CAFile: r.CAFile, CertFile: r.CertFile, KeyFile: r.KeyFile, Log: f.Log})
	if err != nil {
		return err
	}
	if err := f.openStore(ctx, records); err != nil {
		return err
	}
	signals, err := nats.Connect(ctx, nats.Config{
		URL: n.URL, CredentialsFile: n.CredentialsFile, CAFile: n.CAFile, CertFile: n.CertFile, KeyFile: n.KeyFile,
		Replicas: n.Replicas, AckWait: f.Settings.WorkerLease, Log: f.Log,
	})
	if err != nil {
		return err
	}
	f.useQueue(signals)
	return nil
}

// openEmbedded takes the store first, since its lock is what guards the queue's folder too.
func (f *fleet) openEmbedded(ctx context.Context) error {
	if err := f.state.create(); err != nil {
		return err
	}
	records, err := bolt.Open(f.state.storeFile())
	if err != nil {
		return err
	}
	if err := f.openStore(ctx, records); err != nil {
		return err
	}
	signals, err := nats.Embed(f.state.queueDir(), f.Settings.WorkerLease, f.Log)
	if err != nil {
		return err
	}
	f.useQueue(signals)
	return nil
}

func (f *fleet) openStore(ctx context.Context, records engine.Engine) (err error) {
	f.onClose(records.Close)
	if f.store, err = store.Open(ctx, records); err == nil {
		f.store.KeepBatchEvents(f.role.staysUp())
	}
	return err
}

func (f *fleet) useQueue(signals *nats.Queue) {
	f.queue = signals
	f.onClose(func() error {
		signals.Close()
		return nil
	})
}

// openBlank gives a fleet an empty store and no queue, to answer reads without touching the disk.
func (f *fleet) openBlank(ctx context.Context) error { return f.openStore(ctx, memory.New()) }

const (
	// lockPatience outlasts any command that only reads, and an owner that is starting or stopping.
	lockPatience = 20 * time.Second
	// leaveGrace lets an owner whose work has just ended go, before it is held against the next command.
	leaveGrace = time.Second
	lockPoll   = 20 * time.Millisecond
)

// contend repeats attempt for as long as it finds the embedded store locked, telling it the time waited.
func contend(ctx context.Context, state stateDir, attempt func(waited time.Duration) error) error {
	for start := time.Now(); ; {
		if err := attempt(time.Since(start)); !errors.Is(err, bolt.ErrLocked) {
			return err
		}
		if time.Since(start) > lockPatience {
			return fmt.Errorf("another agentfleet process holds %s and does not answer; if it is suspended, let it go on or end it", state)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}
