// Package plan compiles a workspace's definitions into the snapshot that a run keeps. Every problem in a run's
// definitions is found here, before any money is spent.
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"agentfleet/config"
	"agentfleet/config/suggest"
	"agentfleet/internal/text/option"
	"agentfleet/protocol"
)

// Options are what a compilation takes from outside the workspace.
type Options struct {
	// Model overrides the default model, but not a model that is bound to an agent.
	Model string
	// DryRun needs no key, and assumes a model if nothing names one.
	DryRun bool
	// Economy needs a discounted tier for each paid model.
	Economy bool
	// Getenv reads provider keys and addresses; nil means the process's own environment.
	Getenv func(string) string
	// KeysElsewhere is set on a dispatcher that cannot check the keys, because only its workers have them.
	KeysElsewhere bool
	Attach        Requested
	// Names is how problems and notices name the options.
	Names option.Names
}

// Target has one field set. Name is looked up as a pipeline, then as an agent.
type Target struct{ Name, Pipeline, Agent string }

// Compiled is a run's definitions, with what its user should know before it starts.
type Compiled struct {
	Snapshot protocol.Snapshot
	Notices  []string
}

// Compile checks all that the target needs, and nothing else. Its error is a config.Problems.
func Compile(ws *config.Workspace, target Target, opts Options) (Compiled, error) {
	c := newCompiler(ws, &findings{})
	c.requested = opts.Attach
	plan := c.target(target)
	c.tools.makeCheckouts()
	c.tools.checkRepositories()
	var library *protocol.Library
	if len(c.agents) > 0 {
		library = freezeLibrary(ws, c.findings)
	}
	models := newBinder(ws, opts, c.findings)
	agents := models.bindAll(c.agents)
	models.checkReady(agents)
	if opts.Economy {
		models.checkEconomy(agents)
	}
	c.problems = append(c.problems, c.tools.missing(models.opts)...)
	if len(c.problems) > 0 {
		return Compiled{}, c.problems.Sorted()
	}
	snapshot := protocol.Snapshot{Plan: plan, Agents: agents, Toolbox: c.tools.reached, Library: library}
	return Compiled{Snapshot: snapshot, Notices: lines(c.notices)}, nil
}

func (c *compiler) target(target Target) protocol.Plan {
	name := cmp.Or(target.Name, target.Pipeline, target.Agent)
	pipeline, pipelineErr := c.ws.Pipelines.Find(name, config.Origin{})
	agent, agentErr := c.ws.Agents.Find(name, config.Origin{})
	var err error
	switch {
	case target.Pipeline != "" || target.Name != "" && !isUnknown(pipelineErr):
		if err = pipelineErr; err == nil {
			return c.pipeline(pipeline)
		}
		if isUnknown(err) && agentErr == nil {
			err = fmt.Errorf("%q is an agent, not a pipeline; run it with: agentfleet agent run %s", name, name)
		}
	case target.Agent != "" || !isUnknown(agentErr):
		if err = agentErr; err == nil {
			return c.alone(agent)
		}
		if isUnknown(err) && pipelineErr == nil {
			err = fmt.Errorf("%q is a pipeline, not an agent; run it with: agentfleet pipeline run %s", name, name)
		}
	default:
		err = CheckName(c.ws, name)
	}
	c.problems.AddError(config.Position{}, err)
	return protocol.Plan{}
}

// CheckName returns an error unless a pipeline or an agent has the name.
func CheckName(ws *config.Workspace, name string) error {
	_, pipelineErr := ws.Pipelines.Find(name, config.Origin{})
	if _, agentErr := ws.Agents.Find(name, config.Origin{}); !isUnknown(pipelineErr) || !isUnknown(agentErr) {
		return nil
	}
	names := slices.Concat(ws.Pipelines.Names(name), ws.Agents.Names(name))
	return fmt.Errorf("there is no pipeline or agent %q%s", name, cmp.Or(ws.Pipelines.FileHint(name), ws.Agents.FileHint(name), suggest.Hint(name, names)))
}

func isUnknown(err error) bool {
	_, unknown := errors.AsType[*config.UnknownError](err)
	return unknown
}

// findings collects problems, which stop a run, and notices, which do not.
type findings struct{ problems, notices config.Problems }

func lines(notices config.Problems) []string {
	texts := []string{}
	for _, notice := range notices.Sorted() {
		texts = append(texts, notice.String())
	}
	return texts
}
