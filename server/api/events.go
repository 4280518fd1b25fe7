package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"agentfleet/protocol"
)

// The kinds of server-sent event.
const (
	// eventTransition is a protocol.Event, with its cursor as the id.
	eventTransition = "transition"
	// eventProgress is a protocol.Progress, sent at the start and whenever it changes.
	eventProgress = "progress"
	// eventEnd is the last protocol.Progress, sent when the work has ended or paused.
	eventEnd = "end"
)

const (
	// A stream polls often at first and then slows down, so the end of short work is seen at once and long work costs little.
	fastestPoll = 10 * time.Millisecond
	slowestPoll = 250 * time.Millisecond
	// heartbeat keeps proxies from closing a quiet stream, and lets a client detect a dead connection.
	heartbeat = 5 * time.Second
)

// eventStream is one client's position in the events of a run or batch.
type eventStream struct {
	request
	readProgress func(request) (protocol.Progress, error)
	cursor       int64
	// lastProgress is the JSON of the last progress that was sent.
	lastProgress []byte
}

// declareEvents declares an operation that follows the work named by {id}, as server-sent events.
func declareEvents(rt route, readProgress func(request) (protocol.Progress, error)) operation[none, eventStream] {
	return declareHandler[none, eventStream](rt, func(r request) (err error) {
		s := eventStream{request: r, readProgress: readProgress}
		if last := r.Header.Get("Last-Event-ID"); last != "" {
			if s.cursor, err = strconv.ParseInt(last, 10, 64); err != nil || s.cursor < 0 {
				return protocol.Refuse(protocol.Invalid, "Last-Event-ID must be the id of an event, not %.100q", last)
			}
		}
		frames, ended, err := s.poll()
		if err != nil {
			return err
		}
		r.w.Header().Set("Content-Type", "text/event-stream")
		r.w.Header().Set("X-Accel-Buffering", "no")
		s.follow(frames, ended)
		return nil
	})
}

// follow ends the stream at the first error. The client then reconnects, and gets the error with a proper status.
func (s *eventStream) follow(frames []byte, ended bool) {
	opened, written := time.Now(), time.Now()
	for {
		if len(frames) == 0 && time.Since(written) >= heartbeat {
			frames = []byte(":\n\n")
		}
		if len(frames) > 0 {
			s.w.Write(frames)
			if err := http.NewResponseController(s.w).Flush(); err != nil || ended {
				return
			}
			written = time.Now()
		}
		select {
		case <-s.ctx.Done():
			return
		case <-s.Closing:
			return
		case <-time.After(min(max(time.Since(opened)/20, fastestPoll), slowestPoll)):
		}
		// The token is checked again, so that revoking it also ends the streams that it has open.
		var err error
		if s.who, err = s.Auth.ByToken(s.ctx, bearerToken(s.Request)); err != nil {
			return
		}
		if frames, ended, err = s.poll(); err != nil {
			return
		}
	}
}

// poll reads the progress before the events, so that a stream never ends ahead of its last transition.
func (s *eventStream) poll() (frames []byte, ended bool, _ error) {
	progress, err := s.readProgress(s.request)
	if err != nil {
		return nil, false, err
	}
	events, err := s.Service.Events(s.ctx, s.who, s.id, s.cursor)
	if err != nil {
		return nil, false, err
	}
	for _, event := range events {
		data, err := json.Marshal(event)
		if err != nil {
			return nil, false, err
		}
		s.cursor = event.Cursor
		frames = fmt.Appendf(frames, "id: %d\nevent: %s\ndata: %s\n\n", s.cursor, eventTransition, data)
	}
	data, err := json.Marshal(progress)
	if err != nil {
		return nil, false, err
	}
	switch {
	case progress.AtRest():
		frames = fmt.Appendf(frames, "event: %s\ndata: %s\n\n", eventEnd, data)
	case !bytes.Equal(data, s.lastProgress):
		frames = fmt.Appendf(frames, "event: %s\ndata: %s\n\n", eventProgress, data)
	}
	s.lastProgress = data
	return frames, progress.AtRest(), nil
}
