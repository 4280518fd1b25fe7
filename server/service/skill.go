package service

import (
	"context"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
	"agentfleet/internal/store/registry"
	"agentfleet/protocol"
)

// Skills lists the workspace's skills with their records.
func (s *Service) Skills(ctx context.Context, who Principal) ([]protocol.SkillInfo, error) {
	if err := who.Require(protocol.Viewer); err != nil {
		return nil, err
	}
	skills := plan.Skills(s.config.Workspace())
	names := make([]string, len(skills))
	for i, skill := range skills {
		names[i] = skill.Name
	}
	records, err := registry.Skills(ctx, s.store.DB, names)
	for i, skill := range skills {
		skills[i].SkillRecord = records[skill.Name]
	}
	return skills, err
}

// DisableSkill switches a skill off or on for the whole fleet, and returns it in its new state.
func (s *Service) DisableSkill(ctx context.Context, who Principal, name string, disabled bool) (protocol.SkillInfo, error) {
	if err := who.Require(protocol.Admin); err != nil {
		return protocol.SkillInfo{}, err
	}
	ws := s.config.Workspace()
	found, err := ws.Skills.Find(name, config.Origin{})
	if err != nil {
		return protocol.SkillInfo{}, protocol.Refuse(protocol.NotFound, "%v", err)
	}
	for _, skill := range plan.Skills(ws) {
		if skill.File != found.File {
			continue
		}
		if err := registry.DisableSkill(ctx, s.store.DB, skill.Name, disabled); err != nil {
			return skill, err
		}
		records, err := registry.Skills(ctx, s.store.DB, []string{skill.Name})
		skill.SkillRecord = records[skill.Name]
		return skill, err
	}
	return protocol.SkillInfo{}, protocol.Refuse(protocol.Conflict, "%s is never used, since a nearer skill has its name", name)
}
