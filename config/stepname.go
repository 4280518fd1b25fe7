package config

import (
	"cmp"
	"fmt"
	"path"
	"regexp"
)

var notInStepNames = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// StepNameOf turns the name of an agent or a tool into a valid step name, without any @PLUGIN/ prefix.
func StepNameOf(name string) string { return notInStepNames.ReplaceAllString(path.Base(name), "_") }

// StepNames is the set of step names that are taken.
type StepNames map[string]bool

// Fresh takes and returns the wanted name, adding a number if that name is already taken.
func (taken StepNames) Fresh(wanted string) string {
	name := wanted
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s-%d", wanted, n)
	}
	taken[name] = true
	return name
}

// taken returns the names that the author wrote. Other names are generated afterwards, so they cannot take one of these.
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
