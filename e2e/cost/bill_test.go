package cost_test

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"agentfleet/e2e/cluster"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

// sprint has tickets of 120 made-up words. On a later night, every tenth has one more in its title.
func sprint(night int) []protocol.BatchTicket {
	tickets := cluster.Tickets(200)
	for i := range tickets {
		random, words := rand.New(rand.NewPCG(uint64(i), 0)), make([]string, 120)
		for w := range words {
			for range 3 + random.IntN(4) {
				words[w] += string(rune('a' + random.IntN(26)))
			}
		}
		ticket := &tickets[i]
		ticket.Title, ticket.Description = strings.Join(words[:6], " "), strings.Join(words[6:], " ")
		if night > 1 && i%10 == 0 {
			ticket.Title += " offline"
		}
	}
	return tickets
}

// serveVendor starts a fleet on a vendor's default model. A reply has 300 to 700 tokens, the same for the same question.
func serveVendor(t testing.TB, kind protocol.ProviderKind) fleet {
	t.Helper()
	options := usual()
	options.Kind, options.ID = kind, "claude-sonnet-5-6"
	if kind == protocol.KindOpenAI {
		options.Price.CacheRead, options.ID = 10*cent, "gpt-6.2-sol"
	}
	options.Script = func(request modeltest.Request) modeltest.Answer {
		return modeltest.Answer{Usage: protocol.Usage{Output: 300 + int64(crc32.ChecksumIEEE([]byte(request.Input()))%401)}}
	}
	return serve(t, options)
}

// scan runs sprint-scan with default settings, checks the reported cost against the bill, and returns the batch.
func (f fleet) scan(night int, economy bool) protocol.BatchView {
	f.t.Helper()
	before := f.Model.Bill()
	request := protocol.BatchRequest{Submission: protocol.Submission{Name: "sprint-scan", Economy: economy}, Changed: night > 1}
	batch := f.awaitCompleted(f.SubmitBatch(request, sprint(night)))
	if bill := f.Model.Bill() - before; batch.Cost != bill {
		f.t.Errorf("the batch cost %s, and the bill is %s", batch.Cost, bill)
	}
	return batch
}

func TestAScanWritesOnlyWhatLaterCallsRead(t *testing.T) {
	t.Parallel()
	for _, kind := range []protocol.ProviderKind{protocol.KindAnthropic, protocol.KindOpenAI} {
		f := serveVendor(t, kind)
		batch := f.awaitCompleted(f.SubmitBatch(protocol.BatchRequest{Submission: protocol.Submission{Name: "sprint-scan"}}, sprint(1)[:6]))
		lines, _ := f.ledger(batch.ID)
		reads := slices.DeleteFunc(lines, func(call protocol.Call) bool { return call.CacheRead == 0 })
		if unread := f.Model.UnreadCacheWrites(); unread != 0 || len(reads) != 5 || batch.Saved.Cache == 0 {
			t.Errorf("%s: %d calls read the cache, which saved %s, and %d tokens were written in vain", kind, len(reads), batch.Saved.Cache, unread)
		}
	}
}

// BenchmarkBill prints the bills of docs/cost.md. Each way of buying has its own provider, so that its cache starts empty.
func BenchmarkBill(b *testing.B) {
	for _, kind := range []protocol.ProviderKind{protocol.KindAnthropic, protocol.KindOpenAI} {
		var plain protocol.Money
		for _, economy := range []bool{false, true} {
			b.Run(fmt.Sprintf("%s/economy=%t", kind, economy), func(b *testing.B) {
				f := serveVendor(b, kind)
				for night := 1; night <= 2; night++ {
					calls, sent := len(f.Model.Requests()), len(f.Model.Batches())
					f.Model.AgeCache(24 * time.Hour)
					batch := f.scan(night, economy)
					if made := len(f.Model.Batches()) - sent; economy && night == 1 && (made > 4 || batch.Cost > plain*53/100) {
						b.Errorf("%d provider batches cost %s, and the plain scan %s", made, batch.Cost, plain)
					} else if !economy && night == 1 {
						plain = batch.Cost
					}
					b.Logf("night %d: bill %s for %d calls and %d provider batches; saved %+v",
						night, batch.Cost, len(f.Model.Requests())-calls, len(f.Model.Batches())-sent, batch.Saved)
				}
			})
		}
	}
}
