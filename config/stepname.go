package config

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
)

var notInStepNames = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// StepNameOf spells the name of an agent or a tool as a step's, without the @PLUGIN/ that picks it.
func StepNameOf(name string) string { return notInStepNames.ReplaceAllString(path.Base(name), "_") }

// StepNames holds those that are taken.
type StepNames map[string]bool

// Fresh takes the wanted name, with a number after it if need be.
func (taken StepNames) Fresh(wanted string) string {
	name := wanted
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s-%d", wanted, n)
	}
	taken[name] = true
	return name
}

// taken gives the names that were written. Others are made up last, so that none displaces a written one.
func (s *stepReader) taken() StepNames {
	taken := StepNames{}
	for name := range s.lines {
		taken[name] = true
	}
	return taken
}

// nameTheRest names each step that has no name after its agent or tool.
func nameTheRest(steps []Step, taken StepNames) {
	for i := range steps {
		step := &steps[i]
		if step.Name == "" {
			step.Name = taken.Fresh(StepNameOf(cmp.Or(step.Agent.Value, step.Tool.Value, "group")))
		}
		nameTheRest(step.Members, taken)
	}
}
