package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"agentfleet/protocol"
)

const (
	streamName    = "AGENTFLEET"
	subjectPrefix = "agentfleet."

	clusterReplicas = 3
	resizeEvery     = 5 * time.Second
	// maxWaitingPulls is far above any fleet's number of workers. The default is 512.
	maxWaitingPulls = 100_000
	// The stream has a size limit only if the account requires one. The usual size holds several hundred thousand signals,
	// and is halved until the account allows it. A full stream loses nothing, because the sweeper sends signals again.
	usualStreamBytes, leastStreamBytes = 64 << 20, 1 << 20
)

// The server's error codes that the client has no name for.
const (
	codeNoPeers        jetstream.ErrorCode = 10005
	codeNoLeader       jetstream.ErrorCode = 10008
	codeNoStorage      jetstream.ErrorCode = 10047
	codeNotClustered   jetstream.ErrorCode = 10074
	codeSizeRequired   jetstream.ErrorCode = 10113
	codeOffline        jetstream.ErrorCode = 10118
	codeNoTier         jetstream.ErrorCode = 10120
	codeStreamTooLarge jetstream.ErrorCode = 10122
)

var lanes = []protocol.Lane{protocol.LaneSingle, protocol.LaneBatch, protocol.LaneResult}

func subject(lane protocol.Lane) string { return subjectPrefix + string(lane) }

// Ensure implements queue.Queue. While nothing is missing, it costs one request.
func (q *Queue) Ensure(ctx context.Context) (string, error) {
	stream, err := q.stream(ctx)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = q.createStream(ctx, cmp.Or(q.replicas, clusterReplicas), 0)
	}
	if err != nil {
		return "", fmt.Errorf("set up the stream %s: %w", streamName, err)
	}
	info := stream.CachedInfo()
	epoch := info.Created.UnixNano()
	if q.configured.Load() != epoch || info.State.Consumers < len(lanes) {
		if err := q.createConsumers(ctx); err != nil {
			return "", err
		}
		q.configured.Store(epoch)
	}
	q.resize(ctx, info)
	return strconv.FormatInt(epoch, 10), nil
}

func (q *Queue) stream(ctx context.Context) (jetstream.Stream, error) {
	return ask(ctx, q, func(ctx context.Context) (jetstream.Stream, error) { return q.js.Stream(ctx, streamName) })
}

// createStream sets no limit on the size if maxBytes is zero.
func (q *Queue) createStream(ctx context.Context, replicas int, maxBytes int64) (jetstream.Stream, error) {
	config := jetstream.StreamConfig{
		Name:      streamName,
		Retention: jetstream.WorkQueuePolicy,
		Discard:   jetstream.DiscardNew, // at a limit, refuse a publisher instead of dropping queued work
		Storage:   q.storage,
		Replicas:  replicas,
		MaxBytes:  maxBytes,
		// Every id is fresh, so remembering them for the default two minutes would only cost memory.
		Duplicates: requestTimeout,
	}
	for _, lane := range lanes {
		config.Subjects = append(config.Subjects, subject(lane))
	}
	stream, err := ask(ctx, q, func(ctx context.Context) (jetstream.Stream, error) {
		stream, err := q.js.CreateStream(ctx, config)
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) { // another process created it first
			return q.js.Stream(ctx, streamName)
		}
		return stream, err
	})
	switch refusal := code(err); {
	case refusal == codeSizeRequired && maxBytes == 0:
		return q.createStream(ctx, replicas, usualStreamBytes)
	case (refusal == codeStreamTooLarge || refusal == codeNoStorage) && maxBytes > leastStreamBytes:
		return q.createStream(ctx, replicas, maxBytes/2)
	case q.replicas == 0 && replicas > 1 && slices.Contains([]jetstream.ErrorCode{codeNotClustered, codeNoPeers, codeNoTier, codeNoStorage}, refusal):
		// A client cannot tell how many replicas the cluster and the account allow, but it can ask for three and be refused.
		return q.createStream(ctx, 1, 0)
	case err != nil && maxBytes > 0:
		return nil, fmt.Errorf("the account requires a stream size (max_bytes), and refuses %d MiB: %w", maxBytes>>20, err)
	}
	return stream, err
}

func (q *Queue) createConsumers(ctx context.Context) error {
	for _, lane := range lanes {
		consumer, err := ask(ctx, q, func(ctx context.Context) (jetstream.Consumer, error) {
			return q.js.CreateOrUpdateConsumer(ctx, streamName, jetstream.ConsumerConfig{
				Durable:       string(lane),
				FilterSubject: subject(lane),
				AckPolicy:     jetstream.AckExplicitPolicy,
				AckWait:       q.ackWait,
				MaxAckPending: -1, // the default would stall the fleet at 1,000 steps in flight
				MaxWaiting:    maxWaitingPulls,
			})
		})
		if err != nil {
			return fmt.Errorf("set up the consumer %s: %w", lane, err)
		}
		q.setConsumer(lane, consumer)
	}
	return nil
}

// resize adds the replicas that a stream could not get because a node was down when it was created. The stream works
// without them, so after a refusal resize just tries again later.
func (q *Queue) resize(ctx context.Context, info *jetstream.StreamInfo) {
	config := info.Config
	config.Replicas = cmp.Or(q.replicas, clusterReplicas)
	if info.Cluster == nil || info.Cluster.Name == "" || info.Config.Replicas >= config.Replicas {
		return
	}
	q.resizes.Do(func() {
		_, err := ask(ctx, q, func(ctx context.Context) (jetstream.Stream, error) { return q.js.UpdateStream(ctx, config) })
		if err != nil {
			q.log.Debug("the NATS stream cannot have more replicas yet", "replicas", info.Config.Replicas, "error", err)
		}
	})
}

func code(err error) jetstream.ErrorCode {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}

// isTransient reports whether an error comes from a cluster that temporarily lacks a node or a leader.
func isTransient(err error) bool {
	return errors.Is(err, natsgo.ErrTimeout) || errors.Is(err, errDisconnected) || errors.Is(err, jetstream.ErrStreamNotFound) ||
		code(err) == codeNoLeader || code(err) == codeNoPeers || code(err) == codeOffline
}
