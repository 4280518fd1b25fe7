package flow

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// Split divides a run's plan into the steps that run in order and the parallel agents, which come last.
func Split(plan protocol.Plan) (sequence, parallel []protocol.Step) {
	i := slices.IndexFunc(plan.Steps, func(step protocol.Step) bool { return step.Attached.Mode == protocol.ModeParallel })
	if i < 0 {
		return plan.Steps, nil
	}
	return plan.Steps[:i], plan.Steps[i:]
}

// fires reports false for a hook around a round that is, or is about to be, skipped.
func (m *machine) fires(step protocol.Step) bool {
	switch attached := step.Attached; attached.Timing {
	case protocol.BeforeEach:
		return m.willRun(pathTo(m.plan.Steps, attached.Round)[0])
	case protocol.AfterEach:
		return m.Steps[attached.Round].Status != protocol.Skipped
	default:
		return true
	}
}

func (m *machine) willRun(step protocol.Step) bool {
	holds, _ := m.scope().Holds(step.When)
	return holds && (!step.IsGroup() || slices.ContainsFunc(step.Members, m.willRun))
}

// Context lists the steps whose outputs are added to the input of a top-level step and its members: the
// hooks that inject into it, and the round that an after-hook follows. Skipped rounds are left out.
func (s State) Context(plan protocol.Plan, to protocol.Step) (sources []protocol.Step) {
	at := slices.IndexFunc(plan.Steps, func(step protocol.Step) bool { return step.Name == to.Name })
	previous, _ := s.lastRound(plan.Steps[:at])
	target := to.Attached
	for _, step := range plan.Steps[:at] {
		from := step.Attached
		var reaches bool
		switch {
		case step.Name == previous.Name:
			reaches = target.Timing == protocol.AfterEach || target.Timing == protocol.AfterAll
		case !from.Inject:
		case from.Timing == protocol.BeforeAll, from.Timing == target.Timing && from.Round == target.Round:
			reaches = true
		case from.Timing == protocol.BeforeEach:
			reaches = from.Round == to.Name
		case from.Timing == protocol.AfterEach:
			reaches = from.Round == previous.Name && (to.IsMain() || target.Timing == protocol.AfterAll)
		}
		if reaches {
			sources = append(sources, step)
		}
	}
	return sources
}

// lastRound is the last step of the main execution that was not skipped.
func (s State) lastRound(steps []protocol.Step) (protocol.Step, bool) {
	for _, step := range slices.Backward(steps) {
		if step.IsMain() && s.Steps[step.Name].Status != protocol.Skipped {
			return step, true
		}
	}
	return protocol.Step{}, false
}

// input fills an agent's input and adds its context.
func (m *machine) input(step protocol.Step, template protocol.Template) (string, error) {
	input, err := m.scope().Fill(template)
	if err != nil {
		return "", err
	}
	for _, source := range m.Context(m.plan, pathTo(m.plan.Steps, step.Name)[0]) {
		switch output := m.Output(source); {
		case source.IsMain() && m.Steps[source.Name].Status == protocol.Failed:
			input += "\n\nStep " + source.Name + " failed, and has no output."
		case source.IsMain():
			input += "\n\nThe output of step " + source.Name + ":\n" + marked(output)
		case output != "":
			input += "\n\nContext from " + source.Name + ":\n" + marked(output)
		}
		if len(input) > protocol.MaxInputBytes {
			return "", fmt.Errorf("its input is over the limit of %d MiB with the output of %s added", protocol.MaxInputBytes>>20, source.Name)
		}
	}
	return input, nil
}

// marked wraps a text in tags that the text cannot close, since the tags' name has the text's hash in it.
func marked(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("<data_%x>\n%s\n</data_%[1]x>", sum[:6], text)
}

// AgentSummary is an ended run's summary: an autonomous agent's own, then what came of each parallel agent.
func (s State) AgentSummary(plan protocol.Plan) string {
	if !s.Run.Status.Ended() {
		return ""
	}
	var parts []string
	for _, step := range plan.Steps {
		switch state, output := s.Steps[step.Name], s.Output(step); {
		case step.Autonomous && output != "":
			parts = append(parts, output)
		case step.Attached.Mode != protocol.ModeParallel:
		case state.Status == protocol.Completed:
			parts = append(parts, step.Name+":\n"+output)
		case state.Status == protocol.Partial:
			parts = append(parts, step.Name+" (partial):\n"+output)
		case state.Status == protocol.Failed:
			parts = append(parts, step.Name+" failed: "+state.Error)
		}
	}
	return strings.Join(parts, "\n\n")
}
