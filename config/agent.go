package config

import (
	"cmp"
	"path"
	"regexp"
	"strings"

	"agentfleet/protocol"
)

const (
	defaultIterations = 10
	mostIterations    = 1_000
	defaultToolCalls  = 20
	mostToolCalls     = 10_000
)

// Agent is an agent's file, with its prompt read.
type Agent struct {
	Definition
	SystemPrompt  string
	Entrypoint    bool
	Schema        Schema
	MaxIterations int
	// Tools holds names and patterns.
	Tools, Resources []Text
	MaxToolCalls     int
	// Checkout asks for the first resource as a writable repository, even if tools.yaml has it as a folder.
	Checkout bool
	// promptFile is empty for a prompt that is written in the agent's own file.
	promptFile string
}

const (
	bindAdvice   = "choose an agent's model under bindings: in models.yaml"
	promptAdvice = "an agent's instructions go under system_prompt"
)

var agentShape = shape{
	keys: []string{"name", "description", "system_prompt", "entrypoint", "output_schema", "max_iterations", "tools", "resources", "max_tool_calls", "checkout"},
	misplaced: map[string]string{ //nolint:gosec // Advice about keys, not credentials.
		"model":        bindAdvice,
		"provider":     bindAdvice,
		"instructions": promptAdvice,
		"max_tokens":   "set max_output_tokens on the model in models.yaml, or a budget on the step",
		"skills":       "a skill joins the prompt by the triggers in its SKILL.md",
		"steps":        "a file with steps belongs in pipelines/",
	},
}

func readAgent(from folder, file string, origin Origin) *Agent {
	root := from.parse(file, "an agent").record(agentShape)
	agent := &Agent{
		Definition:    newDefinition(file, origin, root),
		Entrypoint:    root.get("entrypoint").flag(true),
		Schema:        root.get("output_schema").schema(),
		MaxIterations: cmp.Or(int(root.get("max_iterations").count(1, mostIterations)), defaultIterations),
		Tools:         root.get("tools").names("a tool"),
		Resources:     root.get("resources").names("a resource"),
		MaxToolCalls:  cmp.Or(int(root.get("max_tool_calls").count(1, mostToolCalls)), defaultToolCalls),
		Checkout:      root.get("checkout").flag(false),
	}
	agent.readPrompt(from, path.Dir(file), root.need("system_prompt"))
	agent.Problems = root.problems
	return agent
}

var (
	promptPath    = regexp.MustCompile(`^\.\.?[/\\].*$`)
	likeAFileName = regexp.MustCompile(`(?i)^\S+\.(md|txt|prompt)$`)
)

func (a *Agent) readPrompt(from folder, dir string, v value) {
	written := v.word()
	a.SystemPrompt = written.Value
	switch {
	case promptPath.MatchString(written.Value):
		file := path.Join(dir, strings.ReplaceAll(written.Value, `\`, "/"))
		if a.Layer == protocol.LayerPlugin && strings.HasPrefix(file, "../") {
			v.refuse("a plugin's prompt file must be inside the plugin's folder")
			return
		}
		a.promptFile = from.shown(file)
		text, err := from.text(file)
		if err != nil {
			v.refuse("cannot read the prompt file %s (%s): %v", written.Value, from.shown(file), err)
			return
		}
		a.SystemPrompt = strings.TrimSpace(text)
	case likeAFileName.MatchString(written.Value):
		a.Notices.Add(v.position(), "system_prompt looks like a file's name but is sent as it stands; to read a file, start with ./ or ../")
	}
	if written.Given() && a.SystemPrompt == "" {
		v.refuse("system_prompt is empty; say what the agent is to do")
	}
}
