package api

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

// The sizes of a page.
const (
	defaultPage = 100
	maxPage     = 1000
)

var (
	offsetParameter = parameter{"offset", `{"type": "integer", "minimum": 0, "default": 0}`, "How many items to skip."}
	limitParameter  = parameter{"limit", `{"type": "integer", "minimum": 1, "maximum": 1000, "default": 100}`, "The size of the page."}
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

// neverNull makes a nil slice encode as an empty array.
func neverNull[T any](items []T) []T { return append([]T{}, items...) }

// readAfter reads the reply to a change, unless the change failed with changeErr.
func readAfter[View any](r request, read func(request) (View, error), changeErr error) (view View, _ error) {
	if changeErr != nil {
		return view, changeErr
	}
	return read(r)
}

// replyPage writes the page that the query asks for. A full page links to the next.
func replyPage[T any](r request, list func(protocol.Page) ([]T, error)) error {
	offset, err := queryNumber(r, offsetParameter, 0, 0, 1<<31-1)
	if err != nil {
		return err
	}
	limit, err := queryNumber(r, limitParameter, defaultPage, 1, maxPage)
	if err != nil {
		return err
	}
	items, err := list(protocol.Page{Offset: offset, Limit: limit})
	if err != nil {
		return err
	}
	if len(items) == limit {
		next := r.URL.Query()
		next.Set(offsetParameter.name, strconv.Itoa(offset+limit))
		r.w.Header().Set("Link", fmt.Sprintf(`<%s?%s>; rel="next"`, r.URL.EscapedPath(), next.Encode()))
	}
	return reply(r.w, http.StatusOK, neverNull(items))
}

func queryNumber(r request, p parameter, absent, least, most int) (int, error) {
	text := r.query(p)
	if text == "" {
		return absent, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < least || n > most {
		return 0, protocol.Refuse(protocol.Invalid, "%s must be a whole number from %d to %d, not %q", p.name, least, most, text)
	}
	return n, nil
}

func (cfg Config) refuse(w http.ResponseWriter, r *http.Request, err error) {
	refusal, status := service.Refusal(err)
	if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	if status == http.StatusInternalServerError && r.Context().Err() == nil {
		cfg.Log.Warn("request failed", "route", r.Pattern, "error", err)
	}
	_ = reply(w, status, refusal) // The arguments of its writes came out of a JSON decoder, so a refusal always encodes.
}
