package redis

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	dialLimit = 2 * time.Second
	// silenceLimit is how long a server may make no progress. A limit on the whole exchange would have
	// to be long enough for the largest value on the slowest network.
	silenceLimit = 3 * time.Second
	writeChunk   = 256 << 10
)

// link is a client of one connection that never retries. Its user replaces it after a failure, which also avoids
// go-redis's pause between attempts to reach a server that was down.
type link struct {
	*goredis.Client
	close func()

	hasScript, hasReplicas bool
}

// newLink connects on first use. When ctx ends the link closes, and any call on it fails at once.
func newLink(ctx context.Context, address string, login login, database int, security *tls.Config) *link {
	ctx, cancel := context.WithCancel(ctx)
	client := goredis.NewClient(&goredis.Options{
		Addr:     address,
		Username: login.user,
		Password: login.password,
		DB:       database,
		Dialer:   func(context.Context, string, string) (net.Conn, error) { return dial(ctx, address, security) },

		Protocol:                 2,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},

		PoolSize:         2, // only one is used, but with as many failed dials go-redis starts to probe
		PipelinePoolSize: -1,
		MaxRetries:       -1,
		DialerRetries:    1,
		ReadTimeout:      -2, // leaves the deadlines to watchedConn
		WriteTimeout:     -2,
	})
	return &link{Client: client, close: func() {
		cancel()
		_ = client.Close()
	}}
}

func dial(ctx context.Context, address string, security *tls.Config) (net.Conn, error) {
	socket, err := (&net.Dialer{Timeout: dialLimit}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	// After a call is abandoned, the kernel must not keep trying to deliver it.
	if tcp, ok := socket.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	conn := watchedConn{socket, context.AfterFunc(ctx, func() { _ = socket.Close() })}
	if security == nil {
		return conn, nil
	}
	security = security.Clone()
	security.ServerName, _, _ = net.SplitHostPort(address)
	return tls.Client(conn, security), nil
}

// watchedConn fails a read or a write that makes no progress for silenceLimit.
type watchedConn struct {
	net.Conn
	release func() bool
}

func (c watchedConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		if err = c.SetWriteDeadline(time.Now().Add(silenceLimit)); err == nil {
			var n int
			n, err = c.Conn.Write(p[written:min(written+writeChunk, len(p))])
			written += n
		}
	}
	return written, err
}

func (c watchedConn) Close() error {
	c.release()
	return c.Conn.Close()
}
