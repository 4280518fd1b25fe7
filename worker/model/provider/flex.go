package provider

import (
	"cmp"
	"net/http"
	"regexp"

	"github.com/tidwall/gjson"

	"agentfleet/protocol"
)

// If saysNoCapacity misses, the call waits as for a rate limit. If saysTier misses, the breaker pauses the work a little later.
var (
	saysNoCapacity = regexp.MustCompile(`(flex|resource).unavailable|sufficient resources|capacity`)
	saysTier       = regexp.MustCompile(`service.?tier|\bflex\b`)
)

// billedTier is TierFlex only if a response to a flex call says so. Gemini names the tier in a header.
func billedTier(header http.Header, body []byte) protocol.Tier {
	if cmp.Or(gjson.GetBytes(body, "service_tier").Str, header.Get("X-Gemini-Service-Tier")) == string(protocol.TierFlex) {
		return protocol.TierFlex
	}
	return ""
}

// lacksCapacity reads the refusal of a flex call. OpenAI and Azure answer with a 429, and Gemini with a 503.
func (r refusal) lacksCapacity() bool {
	return r.status == http.StatusTooManyRequests && r.says(saysNoCapacity) || r.status == http.StatusServiceUnavailable && r.hasCode("unavailable")
}

// lacksTier reads the refusal of a flex call.
func (r refusal) lacksTier() bool { return r.invalid() && r.says(saysTier) }
