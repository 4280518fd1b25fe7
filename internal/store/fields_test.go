package store

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"agentfleet/protocol"
)

// filler gives every exported field of a record a value that is awkward to read back.
type filler struct{ *rand.Rand }

func (f filler) text() string {
	pieces := []string{"", "plain text of some length ", `"`, `\`, `\u0041`, "\x00", "\n\t", "<&>", "é", "😀", "\u2028", "\xff", "\xed\xa0\x80"}
	var text strings.Builder
	for range f.IntN(5) {
		text.WriteString(pieces[f.IntN(len(pieces))])
	}
	return text.String()
}

func (f filler) fill(v reflect.Value) {
	switch v.Type() {
	case reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Unix(f.Int64N(1<<32), f.Int64N(1e9)).UTC()))
		return
	case reflect.TypeFor[json.RawMessage]():
		text, _ := json.Marshal(f.text())
		v.SetBytes([]byte([]string{"null", "12345678901234567890.0", string(text), `{"a":[[` + string(text) + `],{}]}`}[f.IntN(4)]))
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(f.text())
	case reflect.Bool:
		v.SetBool(f.IntN(2) == 0)
	case reflect.Int, reflect.Int64:
		v.SetInt(f.Int64N(1e15))
	case reflect.Float64:
		v.SetFloat(f.NormFloat64())
	case reflect.Uint8:
		v.SetUint(f.Uint64N(256))
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() && f.IntN(4) > 0 {
				f.fill(field)
			}
		}
	default:
		// Steps hold steps, so most containers have to stay empty.
		if f.IntN(3) == 0 {
			f.fillContainer(v)
		}
	}
}

func (f filler) fillContainer(v reflect.Value) {
	item := reflect.New(v.Type().Elem())
	f.fill(item.Elem())
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(item)
	case reflect.Slice:
		v.Set(reflect.Append(v, item.Elem()))
	default:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.ValueOf(f.text()).Convert(v.Type().Key()), item.Elem())
	}
}

func expectSameReading[Record any](t *testing.T) {
	t.Helper()
	random := filler{rand.New(rand.NewPCG(1, 0))}
	for range 300 {
		var record, want Record
		random.fill(reflect.ValueOf(&record).Elem())
		c := newChange(time.Time{})
		stored := &fields{values: map[string]string{bodyField: encode(c, record)}}
		if err := json.Unmarshal([]byte(stored.text(bodyField)), &want); err != nil || c.err != nil {
			t.Fatal(err, c.err)
		}
		if got := decode[Record](stored, bodyField); !reflect.DeepEqual(got, want) || stored.err != nil {
			t.Fatalf("%s was read as\n%+v, %v; want\n%+v", stored.text(bodyField), got, stored.err, want)
		}
	}
}

func TestRecordsAreReadAsTheLibraryThatWroteThemWould(t *testing.T) {
	t.Parallel()
	expectSameReading[protocol.Run](t)
	expectSameReading[protocol.Batch](t)
	expectSameReading[protocol.RunState](t)
	expectSameReading[protocol.StepState](t)
	expectSameReading[protocol.Ticket](t)
	expectSameReading[protocol.Task](t)
	expectSameReading[protocol.Result](t)
	expectSameReading[protocol.Entry](t)
	expectSameReading[protocol.Snapshot](t)
	expectSameReading[protocol.OutboxTask](t)
	expectSameReading[protocol.Turn](t)
	expectSameReading[Job](t)
	expectSameReading[WriteRecord](t)
	expectSameReading[attemptDraft](t)
	expectSameReading[announcement](t)
}
