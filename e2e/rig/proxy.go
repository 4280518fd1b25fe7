package rig

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
)

// Proxy passes TCP connections on to a server, and can lose a reply.
type Proxy struct {
	Address string

	// marker is what the next request to lose its reply contains, or nil.
	marker  atomic.Pointer[[]byte]
	dropped atomic.Int64
}

// StartProxy listens on an address of its own for the server at target.
func StartProxy(tb TB, target string) *Proxy {
	tb.Helper()
	p := &Proxy{Address: Address(tb)}
	listener, err := net.Listen("tcp", p.Address)
	Must(tb, err)
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			running.Go(func() { p.serve(ctx, client, target) })
		}
	})
	tb.Cleanup(func() {
		stop()
		listener.Close()
		running.Wait()
	})
	return p
}

// DropReply lets the next request that contains marker reach the server, then cuts its connection instead
// of passing on the reply. An empty marker matches any request; "commit" matches a transaction
// of the Redis engine.
func (p *Proxy) DropReply(marker string) { p.marker.Store(new([]byte(marker))) }

// Dropped counts the replies lost so far.
func (p *Proxy) Dropped() int { return int(p.dropped.Load()) }

func (p *Proxy) serve(ctx context.Context, client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	hangUp := func() {
		client.Close()
		server.Close()
	}
	defer context.AfterFunc(ctx, hangUp)()

	var dropping atomic.Bool
	var requests sync.WaitGroup
	requests.Go(func() {
		defer hangUp()
		relay(server, client, func(request []byte) bool {
			if marker := p.marker.Load(); marker != nil && bytes.Contains(request, *marker) && p.marker.CompareAndSwap(marker, nil) {
				dropping.Store(true)
			}
			return true
		})
	})
	relay(client, server, func([]byte) bool {
		if dropping.Load() {
			p.dropped.Add(1)
			return false
		}
		return true
	})
	hangUp()
	requests.Wait()
}

// relay copies until either side fails, or pass refuses a piece.
func relay(to, from net.Conn, pass func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !pass(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
