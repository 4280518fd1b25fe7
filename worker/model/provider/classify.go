package provider

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"agentfleet/worker/model"
)

const (
	statusOverloaded = 529
	// statusOriginTimeout is Cloudflare's gateway timeout.
	statusOriginTimeout = 524
	// maxMatchedBytes keeps matching to the error's own words; some servers go on to echo the request.
	maxMatchedBytes = 600
)

// Providers give several causes the same status, and tell them apart only by a code or in words.
var (
	saysSpent = regexp.MustCompile(`insufficient.(quota|credit|balance|funds)|credit.balance|billing_error|` +
		`spend(ing)?.limit|_usage_limit|api usage limit|billing_hard_limit|budget.(has been )?exceeded`)
	saysQuota     = regexp.MustCompile(`quota`)
	saysPerMinute = regexp.MustCompile(`per.?(min|sec)|rate.limit|resource_exhausted`)
	saysOverflow  = regexp.MustCompile(`context.(length|size|window|limit)|prompt is too long|input is too long|` +
		`request.too.large|maximum number of tokens`)
	saysBadKey       = regexp.MustCompile(`(invalid|incorrect).api.key|api.key.(not valid|invalid|expired)`)
	saysUnknownModel = regexp.MustCompile(`model_not_found|(invalid|unknown|not a valid) model|` +
		`model \S+ (does not exist|not found)|model_decommissioned`)
	saysSchema  = regexp.MustCompile(`schema|response_format|text\.format|output_config\.format|output format|structured output|grammar`)
	saysSetting = regexp.MustCompile(`max_(completion_|output_)?tokens|[._]effort|effort parameter`)
	saysFlagged = regexp.MustCompile(`flagged|moderation`)
)

// classify decides what a refusal means. The order matters: a spent quota can come as a 400 or a 429,
// and a 429 can be about a request that no wait would let through.
func (x *exchange) classify(r refusal) *failure {
	words := strings.ToLower(r.codes + " " + r.message[:min(len(r.message), maxMatchedBytes)])
	says := func(pattern *regexp.Regexp) bool { return pattern.MatchString(words) }
	limited := r.status == http.StatusTooManyRequests
	invalid := r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity
	provider, name, said := x.model.Provider.Name, x.model.Name(), x.said(r)

	var failed *failure
	switch {
	case r.webPage:
		failed = newFailure(model.Pause, "%s answered with a web page, not an API's reply; check the base_url of %s", x.host(), provider)
	case r.status < http.StatusBadRequest:
		failed = newFailure(model.Pause, "%s answered with a redirect (HTTP %d), which is never followed; set the base_url of %s to the final address",
			x.host(), r.status, provider)
		failed.NeedsEdit = true
	case r.status == http.StatusUnauthorized, invalid && says(saysBadKey):
		failed = x.badKey(r.status)
	case r.status == http.StatusPaymentRequired, r.status < http.StatusInternalServerError && says(saysSpent),
		limited && r.retryAfter == 0 && says(saysQuota) && !says(saysPerMinute):
		failed = newFailure(model.Pause, "the quota or spend limit at %s is used up (%s); add credit or raise the limit there", provider, said)
	case r.status == http.StatusRequestEntityTooLarge, (invalid || limited) && says(saysOverflow):
		failed = newFailure(model.Fail, "the request is too long for %s (%s); shorten the input, lower max_output_tokens or use a model with a larger context window",
			name, said)
	case limited, r.status == statusOverloaded, strings.Contains(r.codes, "slow_down"), strings.Contains(r.codes, "overloaded_error"):
		failed = newFailure(model.Postpone, "%s asked for fewer calls (%s); if that keeps happening, set the model's limits in models.yaml", name, said)
	case r.status >= http.StatusInternalServerError, r.status == http.StatusRequestTimeout, r.status == http.StatusConflict:
		failed = newFailure(model.Retry, "%s had a server error (%s); try again later", name, said)
	case r.status == http.StatusForbidden && !says(saysFlagged), r.status == http.StatusProxyAuthRequired:
		failed = newFailure(model.Pause, "access to %s was denied (%s); check what the key is allowed to use", name, said)
	case r.status == http.StatusNotFound, r.status == http.StatusMethodNotAllowed, r.status == http.StatusGone, says(saysUnknownModel):
		failed = newFailure(model.Pause, "%s does not serve the model %q (%s); check the model's id and the provider's base_url", provider, x.model.ID, said)
	case invalid && says(saysSetting):
		failed = newFailure(model.Pause, "%s refused a setting (%s); check max_output_tokens, effort and use_max_completion_tokens in models.yaml", name, said)
		failed.NeedsEdit = true
	default:
		failed = newFailure(model.Fail, "%s refused the request (%s); change the step's prompt or input", name, said)
	}
	// Such an error quotes the schema's field names, which can look like any of the causes above.
	failed.blamesSchema = invalid && !r.worked && says(saysSchema)
	failed.RetryAfter = r.retryAfter
	// A gateway that gave up waiting does not know what became of the call behind it.
	failed.MaybeBilled = r.worked || r.status == http.StatusGatewayTimeout || r.status == statusOriginTimeout
	return failed
}

func (x *exchange) said(r refusal) string {
	if message := x.quote(r.message); message != "" {
		return fmt.Sprintf("HTTP %d: %s", r.status, message)
	}
	return fmt.Sprintf("HTTP %d", r.status)
}

// badKey leaves the provider's words out, since they often quote a part of the key.
func (x *exchange) badKey(status int) *failure {
	provider := x.model.Provider
	if provider.KeyEnv == "" {
		failed := newFailure(model.Pause, "%s wants a key (HTTP %d); name its variable with api_key_env in models.yaml", provider.Name, status)
		failed.NeedsEdit = true
		return failed
	}
	return newFailure(model.Pause, "%s rejected the key in %s (HTTP %d); set it to a valid API key", provider.Name, provider.KeyEnv, status)
}
