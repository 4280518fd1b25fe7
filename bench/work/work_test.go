package work

import (
	"slices"
	"testing"
	"time"
)

func TestOnlyTheRightOutputsPass(t *testing.T) {
	inputs := Inputs(2)
	first, second := Step(Step(Step(inputs[0]))), Step(Step(Step(inputs[1])))
	if err := Check(inputs, []string{first, second}); err != nil {
		t.Error(err)
	}
	for fault, outputs := range map[string][]string{
		"a lost run":      {first},
		"swapped runs":    {second, first},
		"a lost step":     {first, Step(Step(inputs[1]))},
		"a repeated step": {first, Step(second)},
		"no time":         {first, inputs[1] + " 1 2 x"},
	} {
		if Check(inputs, outputs) == nil {
			t.Errorf("outputs with %s pass", fault)
		}
	}
}

func TestGapsAreBetweenSteps(t *testing.T) {
	gaps, err := Gaps("text", "text 1000 1250 4250")
	if err != nil || !slices.Equal(gaps, []time.Duration{250 * time.Microsecond, 3 * time.Millisecond}) {
		t.Errorf("got %v, %v", gaps, err)
	}
}
