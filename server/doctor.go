package server

import (
	"context"
	"os"
	"time"

	"agentfleet/internal/queue/nats"
	"agentfleet/internal/store/engine/redis"
	"agentfleet/protocol"
	"agentfleet/server/trigger"
)

// TryServers connects to Redis and NATS as a starting process does, so that it finds what would stop one.
func (o Options) TryServers(ctx context.Context, where string, limit time.Duration) []protocol.DoctorCheck {
	store, queue := protocol.DoctorCheck{Kind: protocol.CheckRedis, Where: where}, protocol.DoctorCheck{Kind: protocol.CheckNATS, Where: where}
	if o.Settings.Embedded() {
		return []protocol.DoctorCheck{
			store.Ended(protocol.CheckNotUsed, "the store is built in"), queue.Ended(protocol.CheckNotUsed, "the queue is built in"),
		}
	}
	return []protocol.DoctorCheck{
		store.Try(ctx, limit, func(ctx context.Context) (string, error) {
			records, err := redis.Open(ctx, o.redisConfig())
			if err != nil {
				return "", err
			}
			return "it answers, and its settings can keep the store", records.Close()
		}),
		queue.Try(ctx, limit, func(ctx context.Context) (string, error) {
			return "it answers, and has JetStream", nats.Try(ctx, o.natsConfig())
		}),
	}
}

// tryParts makes the doctor's checks of the parts that are above or beside the service.
func (p *Process) tryParts(ctx context.Context, where string, limit time.Duration) []protocol.DoctorCheck {
	checks := p.TryServers(ctx, where, limit)
	if problems, _ := (trigger.Config{Dir: p.Dir, Service: p.service, Getenv: os.Getenv, Settings: p.Settings}).Validate(ctx, ""); len(problems) > 0 {
		checks = append(checks, protocol.DoctorCheck{
			Kind: protocol.CheckDefinitions, Name: "triggers", Where: where, Status: protocol.CheckFailed, Detail: problems.Error(),
		})
	}
	return checks
}
