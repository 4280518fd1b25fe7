package tracker

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// replyError gives the Error that a reply stands for, or nil for a success.
func (c *connection) replyError(response *http.Response, body []byte) *Error {
	status, header := response.StatusCode, response.Header
	if c.signedOut(header) || status == http.StatusUnauthorized {
		return c.fail(Blocked, http.StatusUnauthorized, "authentication failed for %s; %s", c.site(), c.advice)
	}
	if status/100 == 2 {
		if response.Request.Method != http.MethodGet && len(body) > 0 && !json.Valid(body) {
			return c.fail(ServerError, status, "%s does not answer as %s's API does", c.base.Host, c.name)
		}
		return nil
	}
	reason := cmp.Or(reasonIn(body), http.StatusText(status))
	if wait, limited := rateLimit(status, header, reason); limited {
		err := c.fail(Limited, status, "the rate limit of %s is reached, for another %s", c.site(), wait.Round(time.Second))
		if err.Wait = wait; c.authorization == "" {
			err.message += "; " + c.advice
		}
		return err
	}
	fault := Refused
	switch {
	case status == http.StatusBadGateway || status == http.StatusGatewayTimeout || status > http.StatusNetworkAuthenticationRequired:
		// These statuses come from a proxy, so the tracker may still be handling the request.
		fault = Lost
	case status >= http.StatusInternalServerError:
		fault = ServerError
	}
	return c.fail(fault, status, "%s answered HTTP %d: %s", c.site(), status, reason)
}

// signedOut reports whether Jira has refused the credentials and answered as it would to an anonymous user.
func (c *connection) signedOut(header http.Header) bool {
	reason := strings.Join(header.Values("X-Seraph-LoginReason"), ",")
	return strings.Contains(reason, "AUTHENTICATED_FAILED") || strings.Contains(reason, "AUTHENTICATION_DENIED") ||
		c.authorization != "" && header.Get("X-AUSERNAME") == "anonymous"
}

// reasonIn reads the error bodies of all trackers and forges.
func reasonIn(body []byte) string {
	var reply struct {
		Message json.RawMessage `json:"message"`
		// GitLab answers a bad parameter or token with these two.
		Error       string          `json:"error"`
		Description string          `json:"error_description"`
		Messages    []string        `json:"errorMessages"`
		Errors      json.RawMessage `json:"errors"`
	}
	var byField map[string]string
	var listed []struct {
		Message string `json:"message"`
		Field   string `json:"field"`
		Code    string `json:"code"`
	}
	// A member of another shape stays empty, and the others are still read.
	_ = json.Unmarshal(body, &reply)
	_ = json.Unmarshal(reply.Errors, &byField)
	_ = json.Unmarshal(reply.Errors, &listed)
	reasons := slices.Concat(messagesIn(reply.Message), reply.Messages, []string{cmp.Or(reply.Description, reply.Error)})
	for _, field := range slices.Sorted(maps.Keys(byField)) {
		reasons = append(reasons, byField[field])
	}
	for _, item := range listed {
		reasons = append(reasons, cmp.Or(item.Message, strings.TrimSpace(item.Field+" "+item.Code)))
	}
	return strings.Join(slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" }), "; ")
}

// messagesIn reads a message, which GitLab may also give as a list, or as a list for each field.
func messagesIn(raw json.RawMessage) (messages []string) {
	var one string
	if json.Unmarshal(raw, &one) == nil {
		return []string{one}
	}
	var byField map[string][]string
	// A message has at most one of these shapes, and the other stays empty.
	_ = json.Unmarshal(raw, &messages)
	_ = json.Unmarshal(raw, &byField)
	for _, field := range slices.Sorted(maps.Keys(byField)) {
		messages = append(messages, field+" "+strings.Join(byField[field], ", "))
	}
	return messages
}

// rateLimit reports whether a reply is a rate limit, and how long to wait. The wait is measured from the reply's Date
// header, because the tracker's clock may differ from ours.
func rateLimit(status int, header http.Header, reason string) (wait time.Duration, limited bool) {
	after, spent := header.Get("Retry-After"), header.Get("X-RateLimit-Remaining") == "0"
	if status != http.StatusTooManyRequests &&
		(status != http.StatusForbidden || after == "" && !spent && !strings.Contains(reason, "rate limit")) {
		return 0, false
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	wait = time.Minute
	if seconds, err := strconv.ParseInt(after, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(after); err == nil {
		wait = date.Sub(now)
	} else if reset, err := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64); err == nil && spent {
		wait = time.Unix(reset, 0).Sub(now)
	}
	// No limit of either tracker lasts longer than an hour.
	return min(max(wait, failedGap), time.Hour), true
}
