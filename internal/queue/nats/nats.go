// Package nats implements queue.Queue on NATS JetStream, over the network or inside this process.
package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"agentfleet/protocol"
)

const (
	// requestTimeout is how long the server may take to answer before a call fails.
	requestTimeout = 2 * time.Second
	// moveEvery lets the requests that were sent to one node fail before the next node is judged.
	moveEvery = requestTimeout + time.Second
	// maxUnconfirmed is the number of signals that a process may have sent and not yet had confirmed.
	maxUnconfirmed = 1 << 20
)

var errDisconnected = errors.New("not connected to NATS")

// Queue implements queue.Queue.
type Queue struct {
	conn *natsgo.Conn
	js   jetstream.JetStream
	log  *slog.Logger
	// down is checked before conn is touched, as the client holds its lock while it tries to reconnect.
	down atomic.Bool

	storage  jetstream.StorageType
	replicas int
	ackWait  time.Duration

	mu        sync.Mutex
	consumers map[protocol.Lane]jetstream.Consumer

	// configured is the stream epoch whose consumers already have this process's settings.
	configured     atomic.Int64
	resizes, moves rate.Sometimes

	closed     chan struct{}
	closeOnce  sync.Once
	stopServer func()
}

func newQueue(storage jetstream.StorageType, replicas int, ackWait time.Duration, log *slog.Logger) *Queue {
	return &Queue{
		log: cmp.Or(log, slog.New(slog.DiscardHandler)), storage: storage, replicas: replicas, ackWait: ackWait,
		consumers:  map[protocol.Lane]jetstream.Consumer{},
		resizes:    rate.Sometimes{Interval: resizeEvery},
		moves:      rate.Sometimes{Interval: moveEvery},
		closed:     make(chan struct{}),
		stopServer: func() {},
	}
}

// dial connects with the options that every queue shares, then the given ones.
func (q *Queue) dial(url string, options ...natsgo.Option) (err error) {
	q.conn, err = natsgo.Connect(url, append([]natsgo.Option{
		natsgo.Name("agentfleet"),
		natsgo.MaxReconnects(-1),
		natsgo.IgnoreAuthErrorAbort(),
		natsgo.ReconnectWait(100 * time.Millisecond),
		natsgo.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		natsgo.ReconnectBufSize(-1), // Publishing fails at once while disconnected; the sweeper sends again what is needed.
		natsgo.NoCallbacksAfterClientClose(),
		natsgo.DisconnectErrHandler(func(_ *natsgo.Conn, err error) {
			q.down.Store(true)
			q.log.Warn("lost the connection to NATS", "error", err)
		}),
		natsgo.ReconnectHandler(func(conn *natsgo.Conn) {
			q.down.Store(false)
			q.log.Info("NATS is back", "server", conn.ConnectedAddr())
		}),
		natsgo.ErrorHandler(func(_ *natsgo.Conn, _ *natsgo.Subscription, err error) {
			q.log.Warn("NATS reported an error", "error", err)
		}),
	}, options...)...)
	if err != nil {
		return err
	}
	q.js, err = jetstream.New(q.conn, jetstream.WithPublishAsyncTimeout(requestTimeout), jetstream.WithPublishAsyncMaxPending(maxUnconfirmed))
	return err
}

// ask runs one request of the JetStream API, with requestTimeout as its deadline.
func ask[T any](ctx context.Context, q *Queue, request func(context.Context) (T, error)) (answer T, err error) {
	if q.down.Load() {
		return answer, errDisconnected
	}
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if answer, err = request(limited); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		err = fmt.Errorf("%w after %s", natsgo.ErrTimeout, requestTimeout)
	}
	if errors.Is(err, natsgo.ErrTimeout) || code(err) == codeNoLeader {
		q.tryAnotherNode()
	}
	return answer, err
}

// tryAnotherNode leaves a node that may be cut off from its cluster. Such a node still answers pings, so the
// client would stay with it.
func (q *Queue) tryAnotherNode() {
	if !q.down.Load() && len(q.conn.Servers()) > 1 {
		q.moves.Do(func() { _ = q.conn.ForceReconnect() }) // It fails only on a closed connection.
	}
}

// Ping makes one round trip to the server.
func (q *Queue) Ping(ctx context.Context) error {
	_, err := ask(ctx, q, func(ctx context.Context) (struct{}, error) { return struct{}{}, q.conn.FlushWithContext(ctx) })
	return err
}

// Close ends the pulls in progress, sends the replies still buffered, and stops an embedded server.
func (q *Queue) Close() {
	q.closeOnce.Do(func() {
		close(q.closed)
		if !q.down.Swap(true) && q.conn != nil {
			_ = q.conn.FlushTimeout(requestTimeout) // a lost reply costs a redelivery at most
		}
		q.conn.Close()
		q.stopServer()
	})
}
