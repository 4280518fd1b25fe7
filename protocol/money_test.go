package protocol_test

import (
	"encoding/json"
	"math/rand/v2"
	"testing"

	"agentfleet/protocol"
)

func TestParseMoney(t *testing.T) {
	for text, want := range map[string]protocol.Money{
		"10": 10 * protocol.Dollar, "$0.25": 250_000_000, ".1": 100_000_000, "0": 0, "1e-3": 1_000_000,
		"0.0000000019": 1, "1000000": protocol.MaxMoney,
	} {
		if got, err := protocol.ParseMoney(text); got != want || err != nil {
			t.Errorf("ParseMoney(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "1,50", "1,000", "NaN", "Inf", "1/3", "0x10", "1e999999999", "1000000.01", "ten"} {
		if got, err := protocol.ParseMoney(text); err == nil {
			t.Errorf("ParseMoney(%q) = %d, want an error", text, got)
		}
	}
}

func TestSmallAmountsNeverReadAsZero(t *testing.T) {
	for amount, want := range map[protocol.Money]string{
		0: "$0.00", 1: "$0.000000001", 12_345: "$0.000012", 1_234_567: "$0.0012", 250_000_000: "$0.25", 12_345_000_000: "$12.35",
	} {
		if got := amount.String(); got != want {
			t.Errorf("%d reads %s, want %s", int64(amount), got, want)
		}
	}
}

func TestMoneyIsExactInJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		want := protocol.Money(random.Int64N(int64(protocol.MaxMoney)) >> random.IntN(50))
		text, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		var got protocol.Money
		if err := json.Unmarshal(text, &got); err != nil || got != want {
			t.Fatalf("%d came back from %s as %d, %v", int64(want), text, int64(got), err)
		}
	}
}
