package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

// The kinds of server-sent event.
const (
	// eventTransition is a protocol.Event, with its cursor as the id.
	eventTransition = "transition"
	// eventProgress is a protocol.Progress, sent at the start and whenever it changes.
	eventProgress = "progress"
	// eventEnd is the last Progress, of work that is at rest.
	eventEnd = "end"
)

const (
	// A stream polls fast while it is young, so short work is seen to end at once and long work costs little.
	fastestPoll = 10 * time.Millisecond
	slowestPoll = 250 * time.Millisecond
	// heartbeat keeps proxies from closing a quiet stream, and lets a client tell quiet from dead.
	heartbeat = 5 * time.Second
)

type progressReader func(ctx context.Context, who service.Principal, id string) (protocol.Progress, error)

func (h handler) runProgress(ctx context.Context, who service.Principal, id string) (protocol.Progress, error) {
	run, err := h.Service.GetRun(ctx, who, id)
	return protocol.Progress{Summary: run.Summary}, err
}

func (h handler) batchProgress(ctx context.Context, who service.Principal, id string) (protocol.Progress, error) {
	batch, err := h.Service.GetBatch(ctx, who, id)
	return protocol.Progress{Summary: batch.Summary, Counts: batch.Counts}, err
}

// stream is one watcher's place in the events of a run or batch.
type stream struct {
	handler
	who    service.Principal
	id     string
	read   progressReader
	cursor int64
	// shown is the last progress sent.
	shown []byte
}

func (h handler) events(read progressReader) endpoint {
	return func(w http.ResponseWriter, r *http.Request) (err error) {
		s := stream{handler: h, who: caller(r), id: r.PathValue("id"), read: read}
		if last := r.Header.Get("Last-Event-ID"); last != "" {
			if s.cursor, err = strconv.ParseInt(last, 10, 64); err != nil || s.cursor < 0 {
				return protocol.Refuse(protocol.Invalid, "Last-Event-ID must be the id of an event, not %.100q", last)
			}
		}
		news, ended, err := s.poll(r.Context())
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("X-Accel-Buffering", "no")
		s.follow(r.Context(), w, news, ended)
		return nil
	}
}

// follow leaves at the first error. The client then asks again, and gets it as a proper refusal.
func (s *stream) follow(ctx context.Context, w http.ResponseWriter, news []byte, ended bool) {
	opened, written := time.Now(), time.Now()
	for {
		if len(news) == 0 && time.Since(written) >= heartbeat {
			news = []byte(":\n\n")
		}
		if len(news) > 0 {
			w.Write(news)
			if err := http.NewResponseController(w).Flush(); err != nil || ended {
				return
			}
			written = time.Now()
		}
		select {
		case <-ctx.Done():
			return
		case <-s.Closing:
			return
		case <-time.After(min(max(time.Since(opened)/20, fastestPoll), slowestPoll)):
		}
		var err error
		if news, ended, err = s.poll(ctx); err != nil {
			return
		}
	}
}

// poll reads the progress before the events, so that a stream never ends ahead of its last transition.
func (s *stream) poll(ctx context.Context) (news []byte, ended bool, _ error) {
	progress, err := s.read(ctx, s.who, s.id)
	if err != nil {
		return nil, false, err
	}
	events, err := s.Service.Events(ctx, s.who, s.id, s.cursor)
	if err != nil {
		return nil, false, err
	}
	for _, event := range events {
		data, err := json.Marshal(event)
		if err != nil {
			return nil, false, err
		}
		s.cursor = event.Cursor
		news = fmt.Appendf(news, "id: %d\nevent: %s\ndata: %s\n\n", s.cursor, eventTransition, data)
	}
	data, err := json.Marshal(progress)
	if err != nil {
		return nil, false, err
	}
	switch {
	case progress.AtRest():
		news = fmt.Appendf(news, "event: %s\ndata: %s\n\n", eventEnd, data)
	case !bytes.Equal(data, s.shown):
		news = fmt.Appendf(news, "event: %s\ndata: %s\n\n", eventProgress, data)
	}
	s.shown = data
	return news, progress.AtRest(), nil
}
