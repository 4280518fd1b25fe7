package redis

import (
	"slices"

	"agentfleet/internal/store/engine"
)

// fieldTest is an assumption about one field of a hash.
type fieldTest struct {
	key, field string
	// wanted is "integer", "absent", or "=" and a value.
	wanted string
}

// testField skips a test that the bundle already has, such as each step's guard on its batch's lifecycle.
func (b *bundle) testField(test fieldTest) {
	if key := b.key(test.key); !b.tested[test] {
		b.tested[test], key.fields = true, append(key.fields, test)
	}
}

func (b *bundle) guard(guard engine.Guard) {
	switch g := guard.(type) {
	case engine.Equal:
		b.testField(fieldTest{g.Key, g.Field, "=" + g.Value})
	case engine.Absent:
		b.testField(fieldTest{g.Key, g.Field, "absent"})
	case engine.SumAtMost:
		// The sum is tested before the earlier transactions' increments, so those are subtracted from the limit.
		for _, field := range g.Fields {
			g.Limit -= b.name(g.Key, field).added
		}
		// Each sum is tested once, against its lowest limit.
		key := b.key(g.Key)
		if i := slices.IndexFunc(key.sums, func(sum engine.SumAtMost) bool { return slices.Equal(sum.Fields, g.Fields) }); i >= 0 {
			key.sums[i].Limit = min(key.sums[i].Limit, g.Limit)
		} else {
			key.sums = append(key.sums, g)
		}
	}
}

// appendTests adds the instructions that test a key.
func (k *keyUse) appendTests(args []any) []any {
	// Reading a field already fails on a key that is not a hash, so the kind is tested only if no field is read.
	if k.kind != "" && len(k.fields) == 0 {
		args = appendInstruction(args, "kind", k.index, string(k.kind))
	}
	for tests := range slices.Chunk(k.fields, commandArguments) {
		var fields, wanted []any
		for _, test := range tests {
			fields, wanted = append(fields, test.field), append(wanted, test.wanted)
		}
		args = appendInstruction(args, "fields", k.index, append(fields, wanted...)...)
	}
	for _, sum := range k.sums {
		args = appendInstruction(args, "sum-at-most", k.index, withFields([]any{sum.Limit}, sum.Fields)...)
	}
	return args
}
