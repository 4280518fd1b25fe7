package api

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"agentfleet/protocol"
)

// Watcher is told what happens to work as it happens.
type Watcher interface {
	Transition(protocol.Event)
	Progress(protocol.Progress)
}

// watch is a client's place in an event stream, which it keeps across connections.
type watch struct {
	watcher Watcher
	cursor  int64
	gap     outage
}

// Watch follows work until it is at rest. Transitions that came before are replayed first, ahead of
// the first progress.
func (c *Client) Watch(ctx context.Context, kind Kind, id string, watcher Watcher) error {
	w := watch{watcher: watcher}
	for {
		err := w.listen(ctx, c, kind.path(id)+"/events")
		if err == nil {
			return nil
		}
		if err := c.rideOut(ctx, &w.gap, err); err != nil {
			return err
		}
	}
}

// listen reads one connection, and returns nil if the work came to rest on it.
func (w *watch) listen(ctx context.Context, c *Client, path string) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	const deadSilence = 4 * heartbeat
	silence := time.AfterFunc(deadSilence, hangUp)
	defer silence.Stop()

	header := http.Header{}
	header.Set("Last-Event-ID", strconv.FormatInt(w.cursor, 10))
	events, err := c.send(ctx, http.MethodGet, path, header, nil)
	if err != nil {
		return err
	}
	defer events.Close()
	lines, kind := bufio.NewReader(events), ""
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return c.lost(err)
		}
		silence.Reset(deadSilence)
		w.gap = outage{}
		switch field, value, _ := strings.Cut(strings.TrimSpace(line), ": "); field {
		case "event":
			kind = value
		case "data":
			if err := w.deliver(kind, []byte(value)); err != nil {
				return fmt.Errorf("read a %s event: %w", kind, err)
			}
			if kind == eventEnd {
				return nil
			}
		}
	}
}

func (w *watch) deliver(kind string, data []byte) error {
	switch kind {
	case eventTransition:
		var event protocol.Event
		if err := json.Unmarshal(data, &event); err != nil {
			return err
		}
		w.cursor = event.Cursor
		w.watcher.Transition(event)
	case eventProgress, eventEnd:
		var progress protocol.Progress
		if err := json.Unmarshal(data, &progress); err != nil {
			return err
		}
		w.watcher.Progress(progress)
	}
	return nil
}
