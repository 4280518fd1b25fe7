package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"agentfleet/config"
	"agentfleet/protocol"
)

// The sizes of a page.
const (
	defaultPage = 100
	maxPage     = 1000
)

func reply[T any](w http.ResponseWriter, status int, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	w.Write(append(body, '\n'))
	return nil
}

// replyList writes an array, never null.
func replyList[T any](w http.ResponseWriter, items []T) error {
	return reply(w, http.StatusOK, append([]T{}, items...))
}

// replyPage writes the page that the query asks for. A full page links to the next.
func replyPage[T any](w http.ResponseWriter, r *http.Request, list func(protocol.Page) ([]T, error)) error {
	offset, err := queryNumber(r, "offset", 0, 0, 1<<31-1)
	if err != nil {
		return err
	}
	limit, err := queryNumber(r, "limit", defaultPage, 1, maxPage)
	if err != nil {
		return err
	}
	items, err := list(protocol.Page{Offset: offset, Limit: limit})
	if err != nil {
		return err
	}
	if len(items) == limit {
		next := r.URL.Query()
		next.Set("offset", strconv.Itoa(offset+limit))
		w.Header().Set("Link", fmt.Sprintf(`<%s?%s>; rel="next"`, r.URL.EscapedPath(), next.Encode()))
	}
	return replyList(w, items)
}

// replyPageOf pages a list that is read whole.
func replyPageOf[T any](w http.ResponseWriter, r *http.Request, items []T) error {
	return replyPage(w, r, func(page protocol.Page) ([]T, error) {
		rest := items[min(page.Offset, len(items)):]
		return rest[:min(page.Limit, len(rest))], nil
	})
}

func queryNumber(r *http.Request, name string, absent, least, most int) (int, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return absent, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, protocol.Refuse(protocol.Invalid, "%s must be a whole number from %d to %d, not %q", name, least, most, text)
	}
	return n, nil
}

// refusalOf gives any error the shape that callers get.
func refusalOf(err error) *protocol.Refusal {
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		return refusal
	}
	if problems, ok := errors.AsType[config.Problems](err); ok {
		return &protocol.Refusal{Kind: protocol.Invalid, Message: problems.Error()}
	}
	return &protocol.Refusal{Kind: protocol.Internal, Message: err.Error()}
}

func (h handler) refuse(w http.ResponseWriter, r *http.Request, err error) {
	refusal := refusalOf(err)
	status := http.StatusInternalServerError
	switch refusal.Kind {
	case protocol.Invalid:
		status = http.StatusBadRequest
	case protocol.Unauthorized:
		status = http.StatusUnauthorized
	case protocol.Forbidden:
		status = http.StatusForbidden
	case protocol.NotFound:
		status = http.StatusNotFound
	case protocol.Conflict:
		status = http.StatusConflict
	case protocol.TooLarge:
		status = http.StatusRequestEntityTooLarge
	case protocol.Unavailable:
		status = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", "1")
	default:
		if r.Context().Err() == nil {
			h.Log.Warn("request failed", "route", r.Pattern, "error", err)
		}
	}
	_ = reply(w, status, refusal) // Its arguments came out of a JSON decoder, so it encodes.
}
