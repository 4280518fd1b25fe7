package service

import (
	"cmp"
	"context"

	"agentfleet/dispatcher/plan"
	"agentfleet/protocol"
	"agentfleet/server/service/fingerprint"
)

// Pipelines lists the workspace's pipelines.
func (s *Service) Pipelines(_ context.Context, who Principal) ([]protocol.PipelineInfo, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return nil, err
	}
	return plan.Pipelines(s.config.Workspace()), nil
}

// Pipeline describes one pipeline and its steps.
func (s *Service) Pipeline(_ context.Context, who Principal, name string) (protocol.PipelineDetail, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return protocol.PipelineDetail{}, err
	}
	return plan.Describe(s.config.Workspace(), name, s.planOptions("", false))
}

// PipelineSkip gives the condition by which a batch would skip tickets, for selection.Filter. It is empty for an agent,
// and for a request that SubmitBatch would refuse.
func (s *Service) PipelineSkip(_ context.Context, who Principal, request protocol.BatchRequest) (string, error) {
	if err := who.Require(protocol.Viewer); err != nil || request.NoSkip {
		return "", err
	}
	detail, _ := plan.Describe(s.config.Workspace(), cmp.Or(request.Name, request.Pipeline), s.planOptions("", false))
	return detail.Skip, nil
}

// Agents lists the workspace's agents.
func (s *Service) Agents(_ context.Context, who Principal) ([]protocol.AgentInfo, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return nil, err
	}
	return plan.Agents(s.config.Workspace(), s.planOptions("", false)), nil
}

// DefinitionsQuery names what a caller is about to run, as a submission does. The zero value means any run.
type DefinitionsQuery struct {
	Name, Pipeline, Agent, Model string
	// Fingerprint asks for the repository's fingerprint too, which takes reading the repository.
	Fingerprint bool
}

// Definitions returns the digests of the workspace's definitions, and marks those that the queried run needs.
func (s *Service) Definitions(ctx context.Context, who Principal, query DefinitionsQuery) (protocol.Definitions, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return protocol.Definitions{}, err
	}
	target := plan.Target{Name: query.Name, Pipeline: query.Pipeline, Agent: query.Agent}
	definitions := plan.Definitions(s.config.Workspace(), target, s.planOptions(query.Model, false))
	if query.Fingerprint {
		definitions.Repository.Fingerprint = fingerprint.Repository(ctx, definitions.Repository)
	}
	return definitions, nil
}
