package nats

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Try reports whether NATS takes a connection and offers JetStream. Unlike Connect it sets up nothing, since that
// would give the stream of a running fleet the caller's settings.
func Try(ctx context.Context, config Config) error {
	servers, err := hosts(config.URL)
	if err != nil {
		return err
	}
	q := newQueue(jetstream.FileStorage, config.Replicas, config.AckWait, nil)
	if err := q.dial(config.URL, config.options()...); err != nil {
		return fmt.Errorf("cannot connect to NATS at %s: %w; %s", servers, err, advice(err))
	}
	defer q.Close()
	if _, err := ask(ctx, q, q.js.AccountInfo); err != nil {
		err = q.explainSilence(err)
		return fmt.Errorf("cannot use NATS at %s: %w; %s", servers, err, advice(err))
	}
	return nil
}
