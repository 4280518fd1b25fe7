package redis

import (
	"slices"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/check"
)

// keyTests is everything that a bundle assumes about one key. The script checks most of it with a single command.
type keyTests struct {
	kind             check.Kind
	integers, absent []string
	equals           []engine.Equal
	sums             []engine.SumAtMost
}

// equal skips a guard that repeats the previous one, such as each step's guard on its batch's lifecycle.
func (t *keyTests) equal(guard engine.Equal) {
	if len(t.equals) == 0 || t.equals[len(t.equals)-1] != guard {
		t.equals = append(t.equals, guard)
	}
}

// sumAtMost keeps the lowest limit of each sum.
func (t *keyTests) sumAtMost(guard engine.SumAtMost) {
	if i := slices.IndexFunc(t.sums, func(sum engine.SumAtMost) bool { return slices.Equal(sum.Fields, guard.Fields) }); i >= 0 {
		t.sums[i].Limit = min(t.sums[i].Limit, guard.Limit)
	} else {
		t.sums = append(t.sums, guard)
	}
}

func (t *keyTests) appendTo(args []any, key int) []any {
	// Reading a field already fails on a key that is not a hash, so the kind is tested only if no field is read.
	if t.kind != "" && len(t.integers)+len(t.absent)+len(t.equals) == 0 {
		args = append(args, "kind", key, 1, string(t.kind))
	}
	for integers, absent, equals := t.integers, t.absent, t.equals; len(integers)+len(absent)+len(equals) > 0; {
		i, a, e := min(len(integers), commandArguments), min(len(absent), commandArguments), min(len(equals), commandArguments)
		args = withFields(withFields(append(args, "fields", key, 2+i+a+2*e, i, e), integers[:i]), absent[:a])
		for _, guard := range equals[:e] {
			args = append(args, guard.Field)
		}
		for _, guard := range equals[:e] {
			args = append(args, guard.Value)
		}
		integers, absent, equals = integers[i:], absent[a:], equals[e:]
	}
	for _, sum := range t.sums {
		args = withFields(append(args, "sum-at-most", key, 1+len(sum.Fields), sum.Limit), sum.Fields)
	}
	return args
}
