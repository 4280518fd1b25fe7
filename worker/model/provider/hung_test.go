package provider

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"agentfleet/protocol"
	"agentfleet/worker/model"
)

func TestASilentProviderIsGivenUpOnAfterTenMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := New(func(string) string { return "" })
		client.transport.Proxy = nil
		client.transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
			ours, theirs := net.Pipe()
			go io.Copy(io.Discard, theirs) //nolint:errcheck // It ends when the call closes its connection.
			return ours, nil
		}
		start := time.Now()
		_, err := client.Call(t.Context(), model.Request{
			Model: protocol.Model{
				Provider: protocol.Provider{Name: "silent", Kind: protocol.KindCompatible, BaseURL: "http://llm.invalid/v1"},
				ID:       "m", MaxOutputTokens: 8192, Price: protocol.Price{Rates: protocol.Rates{Output: protocol.Dollar}},
			},
			Messages: []protocol.Message{{Role: protocol.RoleSystem, Text: "Judge."}, {Role: protocol.RoleUser, Text: "Ready?"}},
		})
		fault := model.ErrorOf(err)
		if waited := time.Since(start); waited != 10*time.Minute || !fault.Hung || !fault.MaybeBilled || !strings.Contains(fault.Message, "within 10m") {
			t.Errorf("after %s, got %+v", waited, fault)
		}
	})
}
