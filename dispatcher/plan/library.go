package plan

import (
	"cmp"
	"slices"

	"agentfleet/config"
	"agentfleet/protocol"
)

// activeSkills leaves out the skills that another layer shadows.
func activeSkills(ws *config.Workspace) []*config.Skill {
	return slices.DeleteFunc(ws.Skills.All(), ws.Skills.Shadowed)
}

// freezeLibrary returns nil for a workspace with no skills and no knowledge. Any ticket may need any of them, so a
// problem with one stops every run that has an agent.
func freezeLibrary(ws *config.Workspace, into *findings) *protocol.Library {
	library := protocol.Library{Passages: ws.Knowledge.Passages}
	into.problems = slices.Concat(into.problems, ws.Skills.Problems(), ws.Knowledge.Problems)
	for _, skill := range activeSkills(ws) {
		into.problems = append(into.problems, skill.Problems...)
		if len(skill.Patterns) > 0 {
			library.Skills = append(library.Skills, protocol.Skill{Name: ws.Skills.ShortName(skill), Triggers: skill.Patterns, Text: skill.Text})
		}
	}
	if len(library.Skills)+len(library.Passages) == 0 {
		return nil
	}
	return &library
}

// Skills lists the skills by name, without their records. A broken one is listed with its problems.
func Skills(ws *config.Workspace) []protocol.SkillInfo {
	infos := []protocol.SkillInfo{}
	for _, skill := range activeSkills(ws) {
		infos = append(infos, protocol.SkillInfo{Triggers: skill.Triggers, Listing: protocol.Listing{
			Name: ws.Skills.ShortName(skill), Description: skill.Description, Source: skill.Layer, File: skill.File,
			Error: skill.Problems.Sorted().Error(),
		}})
	}
	slices.SortStableFunc(infos, func(a, b protocol.SkillInfo) int { return cmp.Compare(a.Name, b.Name) })
	return infos
}
