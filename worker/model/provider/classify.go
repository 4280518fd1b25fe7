package provider

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/policy/budget"
	"agentfleet/worker/model"
)

const (
	statusOverloaded = 529
	// statusClientClosed is nginx's status for a request whose client closed the connection.
	statusClientClosed = 499
	// maxMatchedBytes limits matching to the start of a message, since some servers repeat the request after the error.
	maxMatchedBytes = 600
)

// These are the codes that vendors and gateways document.
var (
	spentCodes = []string{
		"insufficient_quota", "credit_balance_exhausted", "billing_error", "billing_hard_limit_reached", "budget_exceeded",
		"enforced_spend_limit_reached", "organization_spend_limit_exceeded", "project_spend_limit_exceeded",
		"organization_usage_limit_exceeded", "contract_spend_limit_reached",
	}
	badKeyCodes       = []string{"invalid_api_key", "authentication_error", "api_key_invalid", "expired_key"}
	unknownModelCodes = []string{"model_not_found", "model_decommissioned"}
	overflowCodes     = []string{"context_length_exceeded", "exceed_context_size_error", "request_too_large"}
	slowDownCodes     = []string{"slow_down", "overloaded_error"}
	// A 503 with one of these codes comes from the model's own server, before any work. Any other 503 may
	// come from a gateway whose call reached the model.
	unavailableCodes = []string{"server_is_overloaded", "unavailable", "unavailable_error"}
)

// hints add advice to a refusal that has no documented code. The first hint that matches is used.
var hints = []struct {
	wording *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`workspace`), "if the key is not scoped to a workspace, set ANTHROPIC_WORKSPACE_ID wherever a worker runs"},
	{regexp.MustCompile(`credit|quota|balance|billing|spend|usage.limit`), "if the credit or a spend limit is used up, add credit or raise the limit there"},
	{regexp.MustCompile(`context.(length|size|window|limit)|too.(long|large)|maximum number of tokens`), shortenAdvice},
	{regexp.MustCompile(`api.key`), "check the key, and what it is allowed to use"},
	{regexp.MustCompile(`max_(completion_|output_)?tokens|effort`), "check max_output_tokens, effort and use_max_completion_tokens in models.yaml"},
	{regexp.MustCompile(`service.tier`), "allow the default service tier in the key's project, since the prices assume it"},
	{regexp.MustCompile(`(invalid|unknown|not a valid) model|model \S+ (does not exist|not found)`), "check the model's id"},
}

const (
	shortenAdvice = "shorten the input, lower max_output_tokens or use a model with a larger context window"
	noTierAdvice  = "run without --economy, or set `economy: standard` on the model in models.yaml"
)

// An error's wording changes what happens only where a miss does little harm. If saysTooLarge misses, the breaker reaches
// the same result a minute or two later. If saysSchema misses, the call is not repeated with the schema in words.
var (
	saysTooLarge = regexp.MustCompile(`request too large`)
	saysSchema   = regexp.MustCompile(`schema|response_format|text\.format|output_config\.format|output format|structured output|grammar`)
)

func (r refusal) hasCode(codes ...string) bool {
	return slices.ContainsFunc(r.codes, func(code string) bool { return slices.Contains(codes, code) })
}

func (r refusal) says(wording *regexp.Regexp) bool {
	return wording.MatchString(strings.Join(r.codes, " ") + " " + strings.ToLower(r.message[:min(len(r.message), maxMatchedBytes)]))
}

// transient reports whether the status is that of a server or a gateway that failed, and not of a bad request.
func (r refusal) transient() bool {
	return r.status >= http.StatusInternalServerError ||
		slices.Contains([]int{http.StatusRequestTimeout, http.StatusConflict, http.StatusFailedDependency, statusClientClosed}, r.status)
}

// maybeBilled is false only for a refusal that comes before any work. A gateway that answers with a
// 5xx or a page of its own does not know what became of the call behind it.
func (r refusal) maybeBilled() bool {
	switch {
	case r.worked, r.webPage, r.hasCode("content_filter"):
		return true
	case r.status == statusOverloaded, r.hasCode(slowDownCodes...), r.status == http.StatusServiceUnavailable && r.hasCode(unavailableCodes...):
		return false
	}
	return r.transient()
}

// invalid reports whether the provider found fault with the request itself, and did no work.
func (r refusal) invalid() bool {
	return (r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity) && !r.maybeBilled()
}

// classify decides what a refusal means. Codes count for more than statuses, since a spent quota can come as a 400 or a 429.
func (x *exchange) classify(r refusal) *failure {
	provider, name, said := x.model.Provider.Name, x.model.Name(), x.said(r)
	var failed *failure
	switch {
	case r.webPage:
		failed = newFailure(model.Fail, "%s answered with a web page, not an API's reply; check the base_url of %s", x.host(), provider)
	case r.status < http.StatusBadRequest:
		failed = newFailure(model.Fail, "%s answered with a redirect (HTTP %d), which is never followed; set the base_url of %s to the final address",
			x.host(), r.status, provider)
	case r.status == http.StatusUnauthorized, r.hasCode(badKeyCodes...), x.credential.unrenewed != nil:
		failed = x.badKey(r.status)
	case r.status == http.StatusProxyAuthRequired:
		failed = newFailure(model.Unequipped, "the proxy wants a password (%s); check HTTPS_PROXY", said)
	case r.status == http.StatusPaymentRequired, r.hasCode(spentCodes...):
		failed = newFailure(model.Pause, "the quota or spend limit at %s is used up (%s); add credit or raise the limit there", provider, said)
	case r.status == http.StatusNotFound, r.status == http.StatusGone, r.hasCode(unknownModelCodes...):
		failed = newFailure(model.Pause, "%s does not serve the model %q (%s); check the model's id and the provider's base_url", provider, x.model.ID, said)
	case r.status == http.StatusRequestEntityTooLarge, r.hasCode(overflowCodes...),
		r.status == http.StatusTooManyRequests && r.retryAfter == 0 && r.says(saysTooLarge):
		failed = newFailure(model.Fail, "the request is too long for %s (%s); %s", name, said, shortenAdvice)
		failed.Overflow = true
	case x.flex && r.lacksCapacity():
		failed = newFailure(model.Postpone, "%s has no flex capacity at the moment (%s)", name, said)
		failed.NoCapacity = true
	case x.flex && r.lacksTier():
		failed = newFailure(model.Pause, "%s has no flex tier (%s); %s", name, said, noTierAdvice)
		failed.NeedsEdit = true
	case r.status == http.StatusTooManyRequests, r.status == statusOverloaded, r.hasCode(slowDownCodes...):
		failed = newFailure(model.Postpone, "%s asked for fewer calls (%s); if that keeps happening, set the model's limits in models.yaml", name, said)
	case r.transient():
		failed = newFailure(model.Retry, "%s had a server error (%s); %s", name, said, r.outageAdvice())
	default:
		failed = newFailure(model.Fail, "%s refused the request (%s)%s", name, said, r.advice())
	}
	if r.retryAfter > budget.LongestBlock {
		failed.Message += fmt.Sprintf(". It asked for a wait of %s, and is asked again after a minute", r.retryAfter.Round(time.Second))
	}
	if r.invalid() && !failed.NeedsEdit {
		failed.invalid, failed.blamesSchema = &r, r.says(saysSchema)
	}
	if r.usage != nil {
		r.usage.Tier = x.tier
	}
	failed.Status, failed.RetryAfter, failed.MaybeBilled, failed.Usage = r.status, r.retryAfter, r.maybeBilled(), r.usage
	return failed
}

func (r refusal) advice() string {
	for _, hint := range hints {
		if r.says(hint.wording) {
			return "; " + hint.advice
		}
	}
	if r.status == http.StatusForbidden {
		return "; a firewall may object to the text, or the key may lack a right"
	}
	return ""
}

func (r refusal) outageAdvice() string {
	if r.status == http.StatusGatewayTimeout || r.status == http.StatusRequestTimeout {
		return "if that keeps happening, raise the gateway's time limit or lower max_output_tokens"
	}
	return "check the provider's status, and try again later"
}

func (x *exchange) said(r refusal) string {
	source := fmt.Sprintf("HTTP %d", r.status)
	if r.inSuccess {
		source = "its reply ended in an error"
	}
	if message := x.quote(r.message); message != "" {
		return source + ": " + message
	}
	return source
}
