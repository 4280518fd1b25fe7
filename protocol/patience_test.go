package protocol_test

import (
	"testing"
	"time"

	"agentfleet/protocol"
)

func TestHowLongACallMayTake(t *testing.T) {
	priced := protocol.Price{Rates: protocol.Rates{Output: protocol.Dollar}}
	at := func(kind protocol.ProviderKind, address string, price protocol.Price) protocol.Model {
		return protocol.Model{Provider: protocol.Provider{Kind: kind, BaseURL: address}, Price: price}
	}
	hosted := at(protocol.KindCompatible, "https://llm.example.com/v1", priced)
	for name, c := range map[string]struct {
		model   protocol.Model
		tokens  int64
		flex    bool
		minutes float64
	}{
		"a hosted model":            {hosted, 8192, false, 10},
		"a long output":             {hosted, 64_000, false, 53},
		"flex":                      {hosted, 8192, true, 25},
		"a vendor behind a gateway": {at(protocol.KindAnthropic, "http://127.0.0.1:4000", priced), 8192, false, 10},
		"a free model":              {at(protocol.KindCompatible, "https://llm.example.com/v1", protocol.Price{}), 8192, false, 44},
		"a private address":         {at(protocol.KindCompatible, "http://10.0.0.7:8000/v1", priced), 8192, false, 44},
		"a private name":            {at(protocol.KindCompatible, "http://vllm:8000/v1", priced), 8192, false, 44},
	} {
		if got := c.model.Patience(c.tokens, c.flex).Round(time.Minute); got.Minutes() != c.minutes {
			t.Errorf("%s: got %s, want %v minutes", name, got, c.minutes)
		}
	}
}
