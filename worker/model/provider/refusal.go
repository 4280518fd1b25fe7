package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/responses"
	"github.com/tidwall/gjson"

	"agentfleet/protocol"
)

// maxRetryAfter keeps a nonsensical header from overflowing a duration.
const maxRetryAfter = 24 * time.Hour

// refusal is a provider's error. An SDK returns its error type only for a status of 400 or more, and fills it in only
// from its own vendor's format. Gateways and compatible servers answer in any format, even with a status of 200,
// so readRefusal finds the error in the body and then decodes it with the SDKs' types.
type refusal struct {
	// status is the HTTP status, or for an error inside a 200 the status that the error names or implies.
	status int
	// inSuccess marks an error that came inside a 200.
	inSuccess bool
	message   string
	// codes are all the error's machine-readable names, in lower case.
	codes      []string
	retryAfter time.Duration
	// worked says that the reply shows output or usage beside the error.
	worked bool
	usage  *protocol.Usage
	// webPage marks a 200 that is HTML.
	webPage bool
}

// readRefusal returns nil for a response that is not an error.
func readRefusal(response *http.Response, body []byte) *refusal {
	body = bytes.TrimSpace(body)
	html := bytes.HasPrefix(body, []byte("<"))
	succeeded := response.StatusCode < http.StatusMultipleChoices && !html
	// This check saves decoding nearly every reply twice.
	if succeeded && !bytes.Contains(body, []byte(`"error"`)) {
		return nil
	}
	var root gjson.Result
	if json.Valid(body) {
		root = gjson.ParseBytes(body)
	}
	// Gemini wraps its errors in an array.
	if first := root.Get("0"); root.IsArray() && first.Exists() {
		root, body = first, []byte(first.Raw)
	}
	r := &refusal{status: response.StatusCode, inSuccess: succeeded, retryAfter: retryAfter(response.Header)}
	r.readUsage([]byte(root.Get("usage").Raw))
	switch choice := root.Get("choices.0"); {
	case isSet(root.Get("error")):
		r.read(root.Get("error"))
	case isSet(choice.Get("error")) || choice.Get("finish_reason").Str == "error":
		r.read(choice.Get("error"))
		r.worked = true
	case succeeded:
		return nil
	case html:
		r.webPage = r.status < http.StatusMultipleChoices
	default:
		r.read(root)
		// FastAPI servers use "detail", and AWS uses "Message".
		r.message = cmp.Or(r.message, root.Get("Message").Str, root.Get("detail").Str, string(body))
	}
	return r
}

func isSet(field gjson.Result) bool {
	return !slices.Contains([]string{"", "null", "false", `""`, "{}"}, field.Raw)
}

// readUsage reads the counts of Chat Completions or of Responses, and keeps them only if they make sense.
func (r *refusal) readUsage(raw []byte) {
	var chat openai.CompletionUsage
	var response responses.ResponseUsage
	_, _ = chat.UnmarshalJSON(raw), response.UnmarshalJSON(raw) // Counts that cannot be read stay zero.
	usage := protocol.Usage{
		CacheRead:  cmp.Or(chat.PromptTokensDetails.CachedTokens, response.InputTokensDetails.CachedTokens),
		CacheWrite: cmp.Or(chat.PromptTokensDetails.CacheWriteTokens, response.InputTokensDetails.CacheWriteTokens),
	}
	usage.Input = cmp.Or(chat.PromptTokens, response.InputTokens) - usage.CacheRead - usage.CacheWrite
	// Some servers count reasoning only in the total.
	usage.Output = max(cmp.Or(chat.CompletionTokens, response.OutputTokens), chat.TotalTokens-usage.Prompt())
	r.worked = usage != protocol.Usage{}
	if usage.Prompt() != 0 && isPlausible(usage) {
		r.usage = &usage
	}
}

// impliedStatus is for errors inside a 200 that name no status. An error with any other code counts as a 500.
var impliedStatus = map[string]int{
	"rate_limit_exceeded":     http.StatusTooManyRequests,
	"rate_limit_error":        http.StatusTooManyRequests,
	"flex_unavailable":        http.StatusTooManyRequests,
	"resource_unavailable":    http.StatusTooManyRequests,
	"insufficient_quota":      http.StatusTooManyRequests,
	"overloaded_error":        statusOverloaded,
	"invalid_api_key":         http.StatusUnauthorized,
	"authentication_error":    http.StatusUnauthorized,
	"model_not_found":         http.StatusNotFound,
	"context_length_exceeded": http.StatusBadRequest,
	"invalid_prompt":          http.StatusBadRequest,
	"invalid_request_error":   http.StatusBadRequest,
	"billing_error":           http.StatusPaymentRequired,
	"permission_error":        http.StatusForbidden,
	"not_found_error":         http.StatusNotFound,
	"request_too_large":       http.StatusRequestEntityTooLarge,
	"timeout_error":           http.StatusGatewayTimeout,
}

// read takes an error object, or a bare string as Ollama sends.
func (r *refusal) read(raw gjson.Result) {
	// Anthropic's error object has the same message and type as OpenAI's.
	var inner openai.Error
	_ = inner.UnmarshalJSON([]byte(raw.Raw)) // A string leaves the fields empty.
	// OpenRouter puts the upstream provider's words in metadata.raw.
	r.message = strings.TrimSpace(cmp.Or(raw.Str, inner.Message) + " " + raw.Get("metadata.raw").Str)
	// Gemini has a status, and a list of details.
	for _, detail := range raw.Get("details").Array() {
		r.codes = append(r.codes, strings.ToLower(detail.Get("reason").Str))
		if wait, err := time.ParseDuration(detail.Get("retryDelay").Str); err == nil {
			r.retryAfter = cmp.Or(r.retryAfter, boundWait(wait.Seconds()))
		}
	}
	// Anthropic names a spend limit in details.error_code.
	for _, name := range []string{inner.Code, inner.Type, raw.Get("status").Str, inner.Param, raw.Get("details.error_code").Str} {
		r.codes = append(r.codes, strings.ToLower(name))
	}
	if r.status < http.StatusMultipleChoices {
		named, _ := strconv.Atoi(inner.Code)
		if named < http.StatusBadRequest || named > 599 {
			named = 0
		}
		r.status = cmp.Or(named, impliedStatus[inner.Code], impliedStatus[inner.Type], http.StatusInternalServerError)
	}
}

// retryAfter reads milliseconds, seconds or a date, which it compares with the server's own clock. The SDKs'
// parsers for these headers are not exported.
func retryAfter(header http.Header) time.Duration {
	if millis, err := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); err == nil {
		return boundWait(millis / 1000)
	}
	if seconds, err := strconv.ParseFloat(header.Get("Retry-After"), 64); err == nil {
		return boundWait(seconds)
	}
	until, err := http.ParseTime(header.Get("Retry-After"))
	if err != nil {
		return 0
	}
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return boundWait(until.Sub(now).Seconds())
}

func boundWait(seconds float64) time.Duration {
	if seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}
