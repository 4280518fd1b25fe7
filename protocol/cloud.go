package protocol

import "regexp"

// Cloud is a company that serves the vendors' models, with its own addresses, prices and tiers.
type Cloud string

// The clouds.
const (
	// NoCloud is any other address: a vendor's own API, a gateway or a local server.
	NoCloud      Cloud = ""
	CloudBedrock Cloud = "Bedrock"
	CloudVertex  Cloud = "Vertex"
	// CloudAzure is Azure OpenAI and Foundry, which share their hosts.
	CloudAzure  Cloud = "Azure"
	CloudGemini Cloud = "Gemini"
)

// cloudAddresses match a base URL. Vertex and Gemini have paths of their own, so they are recognised behind a proxy too.
var cloudAddresses = []struct {
	cloud   Cloud
	address *regexp.Regexp
}{
	{CloudVertex, regexp.MustCompile(`/projects/[^/]+/locations/[^/]+(/publishers(/|$)|/endpoints/|$)|/publishers/anthropic(/|$)`)},
	{CloudGemini, regexp.MustCompile(`/v1beta/openai$`)},
	{CloudBedrock, regexp.MustCompile(`(?i)^https?://([^/]+\.)?bedrock-[^/]+\.(api\.aws|amazonaws\.com)\.?(:\d+)?(/|$)`)},
	{CloudAzure, regexp.MustCompile(`(?i)^https?://[^/]+\.(services\.ai|openai|cognitiveservices|api\.cognitive)\.(azure|microsoft)\.(com|us|cn)\.?(:\d+)?(/|$)`)},
}

// Cloud gives the cloud that the provider's address belongs to.
func (p Provider) Cloud() Cloud {
	for _, known := range cloudAddresses {
		if known.address.MatchString(p.BaseURL) {
			return known.cloud
		}
	}
	return NoCloud
}
