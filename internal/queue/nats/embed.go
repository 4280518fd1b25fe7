package nats

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// embeddedBytes bounds the queue at several million signals. Left unset, the limits would follow the
	// machine's free memory and disk.
	embeddedBytes = 1 << 30
	startLimit    = 30 * time.Second
)

// Embed starts a NATS server inside this process. It listens on no port and does not handle OS signals. Messages stay in memory,
// because the store can rebuild them, so a crash leaves nothing to repair. The server needs dir only for some empty folders.
func Embed(dir string, ackWait time.Duration, log *slog.Logger) (*Queue, error) {
	q := newQueue(jetstream.MemoryStorage, 1, ackWait, log)
	if err := q.embed(dir); err != nil {
		q.Close()
		return nil, fmt.Errorf("start the embedded queue: %w", err)
	}
	return q, nil
}

func (q *Queue) embed(dir string) error {
	if err := keepFolders(dir); err != nil {
		return err
	}
	embedded, err := server.NewServer(&server.Options{ServerName: "agentfleet", DontListen: true, NoSigs: true, NoLog: true})
	if err != nil {
		return err
	}
	q.stopServer = func() {
		embedded.Shutdown()
		embedded.WaitForShutdown()
	}
	embedded.Start()
	if !embedded.ReadyForConnections(startLimit) {
		return errors.New("the server did not come up")
	}
	// If JetStream were enabled through the options, it would report a failure only to the server's log.
	if err := embedded.EnableJetStream(&server.JetStreamConfig{StoreDir: dir, MaxMemory: embeddedBytes, MaxStore: embeddedBytes}); err != nil {
		return err
	}
	if err := q.dial("", natsgo.InProcessServer(embedded), natsgo.Timeout(startLimit)); err != nil {
		return err
	}
	_, err = q.Ensure(context.Background())
	return err
}

// keepFolders makes the folders that the server needs, and leaves a file in them. The server deletes them at shutdown
// if they are empty, and on a full disk it could not make them again.
func keepFolders(dir string) error {
	streams := filepath.Join(dir, server.JetStreamStoreDir, server.DEFAULT_GLOBAL_ACCOUNT, "streams")
	if err := os.MkdirAll(streams, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(streams, "keep"), nil, 0o600)
}
