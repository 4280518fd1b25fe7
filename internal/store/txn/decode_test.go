package txn_test

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"agentfleet/internal/store"
	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

func TestRecordsDecodeAsInTheStandardLibrary(t *testing.T) {
	for _, check := range []func(*testing.T){
		decodesAlike[protocol.Run], decodesAlike[protocol.RunState], decodesAlike[protocol.StepState], decodesAlike[*protocol.Ticket],
		decodesAlike[protocol.Task], decodesAlike[protocol.Result], decodesAlike[protocol.Entry], decodesAlike[protocol.Call],
		decodesAlike[protocol.Batch], decodesAlike[*protocol.Snapshot], decodesAlike[protocol.Event], decodesAlike[protocol.Facts],
		decodesAlike[[]protocol.TicketResult], decodesAlike[protocol.Corrections], decodesAlike[protocol.Chat],
		decodesAlike[protocol.OutboxTask], decodesAlike[protocol.Patch], decodesAlike[protocol.TokenInfo],
		decodesAlike[store.Job], decodesAlike[store.BatchedCall], decodesAlike[store.BatchedRequest], decodesAlike[store.CourierState],
	} {
		check(t)
	}
}

// decodesAlike tries records with random values in all their fields, as they are written and after damage.
func decodesAlike[Record any](t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 4 {
		var record Record
		fill(random, reflect.ValueOf(&record).Elem(), 0)
		whole, err := json.Marshal(record)
		must(t, err)
		zeroed := bytes.Clone(whole)
		zeroed[random.IntN(len(whole))] = 0
		for _, text := range [][]byte{whole, zeroed, whole[:1+random.IntN(len(whole)-1)]} {
			var want Record
			wantErr := json.Unmarshal(text, &want)
			f := &txn.Fields{Values: map[string]string{"record": string(text)}}
			got := txn.Decode[Record](f, "record")
			if (f.Err == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
				t.Fatalf("%T from %.2000q:\n got %+v, %v\nwant %+v, %v", record, text, got, f.Err, want, wantErr)
			}
		}
	}
}

func fill(random *rand.Rand, value reflect.Value, depth int) {
	const deepest = 6
	texts := []string{"plain", "", "a \"line\"\n<of> \\ é 日本 😀 \u2028 \x00"}
	switch kind := value.Kind(); {
	case !value.CanSet() && kind != reflect.Struct, depth > deepest:
	case value.Type() == reflect.TypeFor[time.Time]():
		value.Set(reflect.ValueOf(time.Unix(0, random.Int64N(2e18)).In(time.FixedZone("", 3600*random.IntN(2)))))
	case value.Type() == reflect.TypeFor[json.RawMessage]():
		value.SetBytes([]byte([]string{`null`, `{"a":[1.50,"\u003c"]}`, `"text"`}[random.IntN(3)]))
	case kind == reflect.Struct:
		for _, field := range value.Fields() {
			fill(random, field, depth)
		}
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(random, value.Elem(), depth+1)
	case kind == reflect.Slice:
		length := random.IntN(2)
		value.Set(reflect.MakeSlice(value.Type(), length+1, length+1))
		for i := range value.Len() {
			fill(random, value.Index(i), depth+2)
		}
	case kind == reflect.Map:
		value.Set(reflect.MakeMap(value.Type()))
		for range random.IntN(3) {
			key, item := reflect.New(value.Type().Key()).Elem(), reflect.New(value.Type().Elem()).Elem()
			fill(random, key, depth)
			fill(random, item, depth+2)
			value.SetMapIndex(key, item)
		}
	case kind == reflect.String:
		value.SetString(texts[random.IntN(len(texts))])
	case kind == reflect.Bool:
		value.SetBool(random.IntN(4) > 0)
	case value.CanInt():
		value.SetInt(random.Int64N(1 << 40))
	case value.CanUint():
		value.SetUint(random.Uint64())
	case value.CanFloat():
		value.SetFloat(random.NormFloat64())
	}
}
