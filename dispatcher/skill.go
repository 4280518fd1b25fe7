package dispatcher

import (
	"context"

	"agentfleet/config"
	"agentfleet/dispatcher/plan"
	"agentfleet/protocol"
)

// Skills lists the workspace's skills with their records.
func (d *Dispatcher) Skills(ctx context.Context) ([]protocol.SkillInfo, error) {
	skills := plan.Skills(d.config.Workspace())
	names := make([]string, len(skills))
	for i, skill := range skills {
		names[i] = skill.Name
	}
	records, err := d.store.SkillRecords(ctx, names)
	for i, skill := range skills {
		skills[i].SkillRecord = records[skill.Name]
	}
	return skills, err
}

// DisableSkill switches a skill off or on for the whole fleet, and returns it as it then stands.
func (d *Dispatcher) DisableSkill(ctx context.Context, name string, disabled bool) (protocol.SkillInfo, error) {
	ws := d.config.Workspace()
	found, err := ws.Skills.Find(name, config.Origin{})
	if err != nil {
		return protocol.SkillInfo{}, protocol.Refuse(protocol.NotFound, "%v", err)
	}
	for _, skill := range plan.Skills(ws) {
		if skill.File != found.File {
			continue
		}
		if err := d.store.DisableSkill(ctx, skill.Name, disabled); err != nil {
			return skill, err
		}
		records, err := d.store.SkillRecords(ctx, []string{skill.Name})
		skill.SkillRecord = records[skill.Name]
		return skill, err
	}
	return protocol.SkillInfo{}, protocol.Refuse(protocol.Conflict, "%s is never used, since a nearer skill has its name", name)
}
