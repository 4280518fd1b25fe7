package server

import (
	"context"
	"log/slog"

	"agentfleet/internal/queue/nats"
	"agentfleet/internal/store"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/bolt"
	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/engine/redis"
)

// openBackend opens the store and the queue that the settings name.
func (p *Process) openBackend(ctx context.Context) error {
	if p.Settings.Embedded() {
		return p.openEmbedded(ctx)
	}
	records, err := redis.Open(ctx, p.redisConfig())
	if err != nil {
		return err
	}
	if err := p.openStore(ctx, records); err != nil {
		return err
	}
	signals, err := nats.Connect(ctx, p.natsConfig())
	if err != nil {
		return err
	}
	p.useQueue(signals)
	return nil
}

func (o Options) redisConfig() redis.Config {
	r := o.Settings.Redis
	return redis.Config{URL: r.URL, CAFile: r.CAFile, CertFile: r.CertFile, KeyFile: r.KeyFile, Log: o.Log}
}

func (o Options) natsConfig() nats.Config {
	n := o.Settings.NATS
	return nats.Config{
		URL: n.URL, CredentialsFile: n.CredentialsFile, CAFile: n.CAFile, CertFile: n.CertFile, KeyFile: n.KeyFile,
		Replicas: n.Replicas, AckWait: o.Settings.WorkerLease, Log: o.Log,
	}
}

// openEmbedded opens the store first, since the store's lock guards the queue's folder too.
func (p *Process) openEmbedded(ctx context.Context) error {
	if err := p.state.Create(); err != nil {
		return err
	}
	records, err := bolt.Open(p.state.StoreFile())
	if err != nil {
		return err
	}
	p.storeFile, p.broken = records, records.Broken()
	p.Log = slog.New(untilBroken{p.Log.Handler(), p.broken})
	if err := p.openStore(ctx, records); err != nil {
		return err
	}
	signals, err := nats.Embed(p.state.QueueDir(), p.Settings.WorkerLease, p.Log)
	if err != nil {
		return err
	}
	p.useQueue(signals)
	return nil
}

func (p *Process) openStore(ctx context.Context, records engine.Engine) (err error) {
	p.onClose(records.Close)
	if p.store, err = store.Open(ctx, records); err == nil {
		p.store.KeepBatchEvents(p.Role.StaysUp())
	}
	return err
}

func (p *Process) useQueue(signals *nats.Queue) {
	p.queue = signals
	p.onStop(signals.Close)
}

// openBlank opens an empty store and no queue, to answer reads without touching the disk.
func (p *Process) openBlank(ctx context.Context) error { return p.openStore(ctx, memory.New()) }
