package server

import (
	"context"
	"log/slog"
	"time"
)

// brokenGrace is how long the parts get to stop once the embedded store is broken. They have nothing left to save, and
// bbolt keeps its locks after some kinds of damage, so a part may never stop.
const brokenGrace = 3 * time.Second

// Broken returns the cause if the embedded store has been found damaged, deleted or replaced.
func (p *Process) Broken() error { return context.Cause(p.broken) }

// Close stops all parts. A broken store is the only error that it then returns, since any other follows from it.
func (p *Process) Close() error {
	closed := make(chan error, 1)
	go func() { closed <- p.closeParts() }()
	select {
	case err := <-closed:
		if p.Broken() == nil {
			return err
		}
	case <-p.broken.Done():
		select {
		case <-closed:
		case <-time.After(brokenGrace):
		}
	}
	return p.Broken()
}

// untilBroken logs nothing once the store is broken. Every part would report the error, which the process ends with.
type untilBroken struct {
	slog.Handler
	broken context.Context
}

func (h untilBroken) Enabled(ctx context.Context, level slog.Level) bool {
	return h.broken.Err() == nil && h.Handler.Enabled(ctx, level)
}

func (h untilBroken) WithAttrs(attrs []slog.Attr) slog.Handler {
	return untilBroken{h.Handler.WithAttrs(attrs), h.broken}
}

func (h untilBroken) WithGroup(name string) slog.Handler {
	return untilBroken{h.Handler.WithGroup(name), h.broken}
}
