package service

import (
	"reflect"
	"testing"
	"time"

	"agentfleet/protocol"
)

func TestAnEvaluationAwaitsWhatItsVariantsDo(t *testing.T) {
	t.Parallel()
	early, late := protocol.ProviderBatch{SentAt: time.Unix(1, 0)}, protocol.ProviderBatch{SentAt: time.Unix(2, 0)}
	a := protocol.Summary{Awaited: &protocol.Awaited{Calls: 1, Held: 10, ProviderBatches: []protocol.ProviderBatch{late}}}
	b := protocol.Summary{Awaited: &protocol.Awaited{Calls: 2, Held: 20, ProviderBatches: []protocol.ProviderBatch{early}, Trouble: "down"}}
	want := &protocol.Awaited{Calls: 3, Held: 30, ProviderBatches: []protocol.ProviderBatch{early, late}, Trouble: "down"}
	if got := together(a, b).Awaited; !reflect.DeepEqual(got, want) || together(protocol.Summary{}, b).Awaited != b.Awaited {
		t.Errorf("got %+v", got)
	}
}
