// Package plan compiles a workspace's definitions into the snapshot that a run keeps.
package plan

import (
	"agentfleet/config"
	"agentfleet/protocol"
)

type Options struct {
	Model         string
	DryRun        bool
	Getenv        func(string) string
	KeysElsewhere bool
}
type Target struct{ Name, Pipeline, Agent string }
type Compiled struct {
	Snapshot protocol.Snapshot
	Notices  []string
}
type Report struct {
	Pipelines int             `json:"pipelines"`
	Agents    int             `json:"agents"`
	Problems  config.Problems `json:"problems"`
	Notices   []string        `json:"notices"`
}

var unwritten = config.Problems{{Message: "the compiler is not written"}}

func Compile(ws *config.Workspace, target Target, opts Options) (Compiled, error) {
	return Compiled{}, unwritten
}
func Validate(ws *config.Workspace, opts Options) Report                   { return Report{Problems: unwritten} }
func Pipelines(ws *config.Workspace, opts Options) []protocol.PipelineInfo { return nil }
func Agents(ws *config.Workspace, opts Options) []protocol.AgentInfo       { return nil }
func Describe(ws *config.Workspace, name string, opts Options) (protocol.PipelineDetail, error) {
	return protocol.PipelineDetail{}, unwritten
}
