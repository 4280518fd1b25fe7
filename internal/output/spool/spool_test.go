package spool

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"agentfleet/protocol"
)

func numbers(count int) []int {
	items := make([]int, count)
	for i := range items {
		items[i] = i + 1
	}
	return items
}

func tempIn(t *testing.T, dir string) {
	t.Helper()
	t.Setenv("TMPDIR", dir)
	t.Setenv("TMP", dir)
}

func TestALongListLeavesMemoryAndKeepsItsItems(t *testing.T) {
	dir := t.TempDir()
	tempIn(t, dir)
	for _, count := range []int{0, mostInMemory, mostInMemory + 1} {
		list := Of(numbers(count)...)
		list.Add(count + 1)
		if got := slices.Collect(list.All()); !slices.Equal(got, numbers(count+1)) || list.At(count/2) != count/2+1 || list.Err() != nil {
			t.Errorf("of %d items, got %d: %v", count+1, len(got), list.Err())
		}
		if count > 0 && len(list.kept) > 0 {
			t.Errorf("of %d items, %d are in memory", count+1, len(list.kept))
		}
		list.Close()
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestCollectFailsWholly(t *testing.T) {
	tempIn(t, filepath.Join(t.TempDir(), "missing"))
	lost := errors.New("the fleet is gone")
	for failAt, want := range map[int]string{2000: lost.Error(), 2 * mostInMemory: "set TMPDIR"} {
		list, err := Collect(Paged(1000, func(page protocol.Page) ([]int, bool, error) {
			if page.Offset == failAt {
				return nil, false, lost
			}
			return numbers(page.Limit), true, nil
		}))
		if list != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// exampleBatch has vars that are named like the lists.
func exampleBatch() protocol.BatchView {
	vars := protocol.Vars{"similar": []byte(`[]`), "tickets": []byte(`["<a>"]`)}
	twins := []protocol.Match{{Key: "B-1", Title: "\n  \"tickets\": []"}}
	return protocol.BatchView{
		Summary:  protocol.Summary{ID: "b-1"},
		Facts:    &protocol.Facts{Overdue: []string{"A-1"}, Similar: []protocol.Similar{{Key: "A-1", Similar: twins}, {Key: "A-2"}}, Limited: true},
		Overview: &protocol.Overview{Vars: vars},
		Tickets:  []protocol.TicketView{{Key: "A-1", Vars: vars}, {Key: "A-2"}},
	}
}

func written(b *Batch) (string, error) {
	var text strings.Builder
	document := NewDocument(&text, b.Outline())
	b.Fill(document, b.Tickets.All())
	err := document.End()
	return text.String(), err
}

func TestADocumentIsWhatOneEncodingWouldGive(t *testing.T) {
	for _, view := range []protocol.BatchView{exampleBatch(), {Tickets: []protocol.TicketView{}, Facts: &protocol.Facts{}}, {Tickets: exampleBatch().Tickets}} {
		var want bytes.Buffer
		if err := newEncoder(&want, "").Encode(view); err != nil {
			t.Fatal(err)
		}
		if got, err := written(BatchOf(view)); err != nil || got != want.String() {
			t.Errorf("got %v and\n%s\nwant\n%s", err, got, &want)
		}
	}
}

func TestADocumentWithAnItemMissingIsNotJSON(t *testing.T) {
	b := BatchOf(exampleBatch())
	b.Tickets.moveToFile()
	b.Tickets.Close()
	if got, err := written(b); err == nil || json.Valid([]byte(got)) {
		t.Errorf("got %v and\n%s", err, got)
	}
}

func TestAViewIsReadWithItsTwinsApart(t *testing.T) {
	view := exampleBatch()
	view.Tickets = nil
	text, err := protocol.PlainJSON(view)
	got := BatchOf(protocol.BatchView{})
	if err := errors.Join(err, got.ReadView(bytes.NewReader(text))); err != nil || !reflect.DeepEqual(got, BatchOf(view)) {
		t.Errorf("got %+v, %v", got, err)
	}
	for cut := range text {
		if BatchOf(protocol.BatchView{}).ReadView(bytes.NewReader(text[:cut])) == nil {
			t.Fatalf("no error for %s", text[:cut])
		}
	}
}
