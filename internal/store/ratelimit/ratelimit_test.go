package ratelimit_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/internal/store/engine/memory"
	"agentfleet/internal/store/ratelimit"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const endpoint = "model@address"

// model is an endpoint's stored traffic, in virtual time.
type model struct {
	*testing.T
	db *txn.DB
}

// withModel starts after one call has ended. That call begins a period, so later admissions do not conflict over it.
func withModel(t *testing.T, test func(model)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		m := model{t, &txn.DB{Engine: memory.New()}}
		m.admit(m.read(), protocol.RateLimits{}, 0)
		m.commit(func(c *txn.Change) { ratelimit.Release(c, endpoint, 0, 0) })
		time.Sleep(time.Second)
		test(m)
	})
}

func (m model) read() ratelimit.Traffic {
	m.Helper()
	f, now, err := m.db.Hash(m.Context(), ratelimit.Key(endpoint))
	must(m.T, err)
	return ratelimit.Decode(endpoint, f, now)
}

// commit reports whether the change was applied.
func (m model) commit(build func(*txn.Change)) bool {
	m.Helper()
	c := txn.NewChange(time.Now())
	build(c)
	err := m.db.Commit(m.Context(), c)
	must(m.T, txn.IgnoreConflict(err))
	return err == nil
}

func (m model) admit(read ratelimit.Traffic, limits protocol.RateLimits, tokens int64) bool {
	return m.commit(func(c *txn.Change) { read.Admit(c, limits, tokens) })
}

func TestWorkersThatReadTheSameTrafficKeepToEveryLimit(t *testing.T) {
	for limits, want := range map[protocol.RateLimits]int{
		{Concurrency: 3}: 3, {RequestsPerMinute: 60}: 1, {TokensPerMinute: 1000}: 2,
	} {
		withModel(t, func(m model) {
			read, admitted := m.read(), 0
			for range 10 {
				if m.admit(read, limits, 400) {
					admitted++
				}
			}
			if inFlight := m.read().Current.InFlight; admitted != want || inFlight != int64(want) {
				m.Errorf("%+v admitted %d calls and has %d in flight, want %d", limits, admitted, inFlight, want)
			}
		})
	}
}

func TestABlockStopsACallThatReadTheTrafficEarlierAndIsNeverShortened(t *testing.T) {
	withModel(t, func(m model) {
		read := m.read()
		m.commit(func(c *txn.Change) { ratelimit.Block(c, endpoint, time.Minute) })
		m.commit(func(c *txn.Change) { ratelimit.Block(c, endpoint, time.Second) })
		time.Sleep(59 * time.Second)
		if m.admit(read, protocol.RateLimits{}, 0) {
			m.Error("a call was admitted during the block")
		}
		time.Sleep(time.Second)
		if !m.admit(m.read(), protocol.RateLimits{}, 0) {
			m.Error("no call was admitted after the block")
		}
	})
}

func TestCorrectedTokensCountForAMinute(t *testing.T) {
	withModel(t, func(m model) {
		var bucket int64
		m.commit(func(c *txn.Change) { _, bucket = m.read().Admit(c, protocol.RateLimits{TokensPerMinute: 1000}, 400) })
		time.Sleep(10 * time.Second)
		m.commit(func(c *txn.Change) { ratelimit.Release(c, endpoint, bucket, -300) })
		time.Sleep(50 * time.Second)
		if traffic := m.read().Current; traffic.Tokens != 100 || traffic.InFlight != 0 {
			m.Errorf("after a minute the traffic is %+v", traffic)
		}
		time.Sleep(2 * time.Second)
		if tokens := m.read().Current.Tokens; tokens != 0 {
			m.Errorf("%d tokens still count", tokens)
		}
	})
}

func TestOneModelAtTwoAddressesHasTwoEndpoints(t *testing.T) {
	at := func(url string) string {
		return ratelimit.Endpoint(protocol.Model{ID: "m", Provider: protocol.Provider{Name: "p", BaseURL: url}})
	}
	if first, second := at("http://first"), at("http://second"); first == second || !strings.HasPrefix(first, "p/m@") {
		t.Errorf("the endpoints are %s and %s", first, second)
	}
}
