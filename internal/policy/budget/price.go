// Package budget decides whether a model call may go out now: what it costs at worst, whether that
// fits every cap and budget, and whether the model's rate limits have room. It does no I/O; the
// store reads the counters, asks this package, and commits the answer under guards.
package budget

import (
	"math/big"

	"agentfleet/protocol"
)

const tokensPerRate = 1_000_000

// Cost prices a call's real usage, and returns the rates that applied.
func Cost(price protocol.Price, usage protocol.Usage) (protocol.Money, protocol.Rates) {
	if usage.Regional {
		price = price.Regional()
	}
	price = price.At(usage.Tier)
	rates := price.Rates
	if price.Long != nil && usage.Prompt() > price.Long.Above {
		rates = price.Long.Rates
	}
	return charge(rates, usage), rates
}

// Saved is how much more a call would have cost at the usual price, and then how much more again with no cache. The
// cache's saving is negative for a call that wrote more than its reads paid for. An estimated call has saved nothing.
func Saved(call protocol.Call) (cache, economy protocol.Money) {
	if call.Estimated {
		return 0, 0
	}
	cache = charge(call.Rates, protocol.Usage{Input: call.Prompt(), Output: call.Output}) - call.Cost
	if call.Tier.Discounted() {
		return 2 * cache, call.Cost
	}
	return cache, 0
}

// WorstRates are the highest rates that can apply to a prompt of at most inputBound tokens. Any input
// token may turn out to be a cache write, so all input is priced at the most expensive kind.
func WorstRates(price protocol.Price, inputBound int64) protocol.Rates {
	if price.MayBeRegional {
		price = price.Regional()
	}
	input := max(price.Input, price.CacheRead, price.CacheWrite)
	output := price.Output
	if long := price.Long; long != nil && inputBound > long.Above {
		input = max(input, long.Input, long.CacheRead, long.CacheWrite)
		output = max(output, long.Output)
	}
	return protocol.Rates{Input: input, CacheRead: input, CacheWrite: input, Output: output}
}

// WorstCase is the most that a call can cost.
func WorstCase(price protocol.Price, inputBound, outputLimit int64) protocol.Money {
	return charge(WorstRates(price, inputBound), protocol.Usage{Input: inputBound, Output: outputLimit})
}

// charge rounds up once, and stops at MaxMoney so that a nonsensical count cannot overflow.
func charge(rates protocol.Rates, usage protocol.Usage) protocol.Money {
	sum := big.NewInt(tokensPerRate - 1)
	add := func(tokens int64, rate protocol.Money) {
		sum.Add(sum, new(big.Int).Mul(big.NewInt(max(tokens, 0)), big.NewInt(int64(rate))))
	}
	add(usage.Input, rates.Input)
	add(usage.CacheRead, rates.CacheRead)
	add(usage.CacheWrite, rates.CacheWrite)
	add(usage.Output, rates.Output)
	sum.Quo(sum, big.NewInt(tokensPerRate))
	if !sum.IsInt64() {
		return protocol.MaxMoney
	}
	return min(protocol.Money(sum.Int64()), protocol.MaxMoney)
}
