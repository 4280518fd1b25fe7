package format

import (
	"testing"

	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
	"agentfleet/server/service"
)

// The store in nights.gz is from three nights of `batch run note --changed` on three tickets, in format 1. It has nine staged writes.
func TestNightsOfFormat1KeepTheirResultsAndOneWriteForEachTicket(t *testing.T) {
	t.Parallel()
	records, _ := openBolt(t, unzip(t, "testdata/1/nights.gz"))
	f := newFleet(t, records)
	wantWritesOf := func(batch string) {
		t.Helper()
		writes, err := f.OpenWrites(f.ctx, service.Process, all)
		if err != nil || len(writes) != 3 || writes[0].Batch != batch || writes[2].Batch != batch {
			t.Fatalf("got %+v, %v; want the three writes of %s", writes, err, batch)
		}
	}
	nights, err := f.ListBatches(f.ctx, service.Process, all)
	check(t, err)
	wantWritesOf(nights[0].ID)
	for _, night := range nights {
		artifact, err := f.Artifact(f.ctx, service.Process, protocol.TicketRunID(night.ID, 2), "note.md")
		if err != nil || artifact.Content != "About Café ☕ AB-2" {
			t.Errorf("%s has the artifact %+v, %v", night.ID, artifact, err)
		}
	}
	if fleet, _, err := f.store.DB.Hash(f.ctx, txn.FleetKey); err != nil || fleet.Int(txn.FormatField) != protocol.Version {
		t.Errorf("the store is marked %v, %v, so an older release would open it", fleet.Values, err)
	}

	defer f.run(scripted{})()
	next := f.submitBatch(protocol.Submission{Pipeline: "note"}, "AB-1", "AB-2", "AB-3")
	for _, night := range nights {
		_, err := f.DeleteBatch(f.ctx, service.Process, night.ID)
		check(t, err)
		wantWritesOf(next)
	}
}
