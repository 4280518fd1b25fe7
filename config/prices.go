package config

import (
	"regexp"
	"strings"

	"agentfleet/protocol"
)

// pricesDate is the day on which the price table was last compared with its sources.
const pricesDate = "2026-12-30"

// mill is a thousandth of a dollar, the unit in which the table's prices are whole.
const mill = protocol.Dollar / 1_000

func rates(input, output, cacheWrite, cacheRead protocol.Money) protocol.Rates {
	return protocol.Rates{Input: input * mill, Output: output * mill, CacheWrite: cacheWrite * mill, CacheRead: cacheRead * mill}
}

// listedModel is a model whose price, per million tokens, and context window are built in.
type listedModel struct {
	price         protocol.Price
	contextTokens int64
}

// gpt adds gpt-6-astra's long-prompt tier: twice the input rate, and 1.5 times the output rate. The tier is
// assumed for the other GPT models, since a price that is too high cannot break a cap. The context window is
// taken to end where the tier begins.
func gpt(base protocol.Rates) listedModel {
	const longPrompt = 272_000
	long := protocol.Rates{Input: 2 * base.Input, Output: 3 * base.Output / 2, CacheWrite: 2 * base.CacheWrite, CacheRead: 2 * base.CacheRead}
	return listedModel{protocol.Price{Rates: base, Long: &protocol.LongPromptRates{Above: longPrompt, Rates: long}}, longPrompt}
}

// listedModels are grouped by the vendor's name. Where sources disagree, the table has the higher price.
// Anthropic's cache writes are those kept for five minutes. Where a model's cache rates were not published,
// a write costs 1.25 times the input rate and a read 0.1 times, the most that either vendor charges for any model.
var listedModels = map[string]map[string]listedModel{
	"Anthropic": {
		"claude-fable-5-2":  {protocol.Price{Rates: rates(8_000, 40_000, 10_000, 800)}, 1_000_000},
		"claude-opus-5-6":   {protocol.Price{Rates: rates(4_000, 20_000, 5_000, 400)}, 1_000_000},
		"claude-sonnet-5-6": {protocol.Price{Rates: rates(2_000, 10_000, 2_500, 200)}, 1_000_000},
		"claude-fable-5-1":  {protocol.Price{Rates: rates(10_000, 50_000, 12_500, 250)}, 1_000_000},
		"claude-opus-5-5":   {protocol.Price{Rates: rates(4_000, 20_000, 5_000, 200)}, 1_000_000},
		"claude-sonnet-5-5": {protocol.Price{Rates: rates(2_000, 10_000, 2_500, 200)}, 1_000_000},
		"claude-haiku-5-5": {protocol.Price{
			Rates: rates(100, 500, 125, 10),
			Long:  &protocol.LongPromptRates{Above: 100_000, Rates: rates(500, 2_500, 625, 50)},
		}, 1_000_000},
		"claude-haiku-4-5": {protocol.Price{Rates: rates(1_000, 5_000, 1_250, 100)}, 200_000},
	},
	"OpenAI": {
		"gpt-6.2-astra": gpt(rates(8_000, 40_000, 10_000, 800)),
		"gpt-6.2-sol":   gpt(rates(2_000, 10_000, 2_500, 100)),
		"gpt-6-astra":   gpt(rates(10_000, 50_000, 12_500, 1_000)),
		"gpt-6.1-sol":   gpt(rates(2_000, 10_000, 2_500, 100)),
		"gpt-6.1-terra": gpt(rates(1_000, 5_000, 1_250, 50)),
		"gpt-6-luna":    gpt(rates(100, 500, 125, 10)),
	},
}

var (
	snapshotDate = regexp.MustCompile(`-20\d\d-?\d\d-?\d\d$`)
	// cloudSpelling matches what a cloud adds to the id of a Claude model: Bedrock's prefixes and version, as in
	// us.anthropic.claude-haiku-4-5-20251001-v1:0, and Vertex's date, as in claude-haiku-4-5@20251001.
	cloudSpelling = regexp.MustCompile(`^([a-z]+\.)?anthropic\.|-v\d+(:\d+)?$|@(20\d{6}|default)$`)
)

// findListed also finds a dated snapshot of a listed model, and a cloud's name for one. A kind without a vendor has
// no listed models, since its servers set their own prices whatever their models are called.
func findListed(kind protocol.ProviderKind, id string) (listedModel, bool) {
	model, found := listedModels[kind.Spec().Vendor.Name][snapshotDate.ReplaceAllString(cloudSpelling.ReplaceAllString(id, ""), "")]
	return model, found
}

var sovereignHost = regexp.MustCompile(`(?i)^https?://[^/]*(\.us-gov-|\.(azure|microsoft)\.(us|cn)\b)`)

// at gives what a provider charges for a listed model, if that is known. The clouds sell Claude at Anthropic's price on
// their global routes, and at the regional price on the others. A route that does not show which it is counts as
// regional. They set their own prices for other models, and so do the clouds for governments and for China.
func (l listedModel) at(provider protocol.Provider, id string) (price protocol.Price, known bool) {
	switch {
	case provider.Cloud() == protocol.NoCloud && !cloudSpelling.MatchString(id):
	case !strings.Contains(id, "claude-"), sovereignHost.MatchString(provider.BaseURL):
		return protocol.Price{}, false
	case !strings.HasPrefix(id, "global.") && !strings.Contains(provider.BaseURL, "/locations/global/"):
		return l.price.Regional(), true
	}
	return priceAt(provider, l.price), true
}

// regionalOpenAI matches the addresses at which OpenAI keeps inference in one region, such as eu.api.openai.com.
var regionalOpenAI = regexp.MustCompile(`(?i)^https?://[a-z]{2}\.api\.openai\.com\.?(:\d+)?(/|$)`)

// priceAt adds what regional inference costs at a provider to a model's standard price, listed or the user's own.
func priceAt(provider protocol.Provider, price protocol.Price) protocol.Price {
	if regionalOpenAI.MatchString(provider.BaseURL) {
		return price.Regional()
	}
	price.MayBeRegional = provider.Kind.Spec().MayBeRegional
	return price
}

var rateKeys = []string{"input", "output", "cache_read", "cache_write"}

func (v value) price() *protocol.Price {
	if !v.given() {
		return nil
	}
	r := v.record(shapeOf(append([]string{"long_prompt"}, rateKeys...)...))
	price := &protocol.Price{Rates: r.rates()}
	if long := r.get("long_prompt"); long.given() {
		tier := long.record(shapeOf(append([]string{"above"}, rateKeys...)...))
		price.Long = &protocol.LongPromptRates{Above: tier.need("above").count(1, mostTokens), Rates: tier.rates()}
	}
	return price
}

// rates assumes a high price for a cache rate that is left out: a read gets no discount, and a write costs
// 1.25 times the input rate, as the vendors charge.
func (r record) rates() protocol.Rates {
	input, _ := r.need("input").money()
	output, _ := r.need("output").money()
	read, given := r.get("cache_read").money()
	if !given {
		read = input
	}
	write, given := r.get("cache_write").money()
	if !given {
		write = min(input+(input+3)/4, protocol.MaxMoney)
	}
	return protocol.Rates{Input: input, Output: output, CacheRead: read, CacheWrite: write}
}
