package store

import (
	"context"
	"maps"
	"slices"

	"agentfleet/protocol"
)

// SkillRecords returns the records of the named skills.
func (s *Store) SkillRecords(ctx context.Context, names []string) (map[string]protocol.SkillRecord, error) {
	records := map[string]protocol.SkillRecord{}
	if len(names) == 0 {
		return records, nil
	}
	var wanted []string
	for _, name := range names {
		wanted = append(wanted, skillUsesField+name, skillSuccessesField+name, skillDisabledField+name)
	}
	f, _, err := s.readHash(ctx, skillsKey, wanted...)
	for _, name := range names {
		records[name] = protocol.SkillRecord{
			Uses: f.int(skillUsesField + name), Successes: f.int(skillSuccessesField + name), Disabled: f.text(skillDisabledField+name) != "",
		}
	}
	return records, err
}

// SkillRecords is the store's, for choosing the skills of the leased task.
func (l *Lease) SkillRecords(ctx context.Context, names []string) (map[string]protocol.SkillRecord, error) {
	return l.store.SkillRecords(ctx, names)
}

// DisableSkill keeps a skill out of the conversations that open from now on, or lets it in again.
func (s *Store) DisableSkill(ctx context.Context, name string, disabled bool) error {
	_, now, err := s.readHash(ctx, skillsKey, skillDisabledField+name)
	if err != nil {
		return err
	}
	c := newChange(now)
	if disabled {
		c.setInt(skillsKey, skillDisabledField+name, 1)
	} else {
		c.unset(skillsKey, skillDisabledField+name)
	}
	return s.commit(ctx, c)
}

// Skills names those that a step's latest finished attempt had.
func (r *Run) Skills(step string) []string {
	if r.Steps[step].Status == "" {
		return nil
	}
	return decode[[]string](r.stored, stepSkillsField+step)
}

// recordSkills takes in the skills of the run's results. Only the result that ends a step counts towards
// their record, and the run's revision keeps that from happening twice.
func (c *change) recordSkills(run *Run, next map[string]protocol.StepState) {
	for _, step := range slices.Sorted(maps.Keys(run.Results)) {
		skills, status := run.Results[step].Skills, next[step].Status
		if len(skills) > 0 || run.stored.text(stepSkillsField+step) != "" {
			c.set(workKey(run.ID), stepSkillsField+step, encode(c, skills))
		}
		if run.DryRun || run.Steps[step].Status != protocol.Running || !status.Answered() && status != protocol.Failed {
			continue
		}
		for _, name := range skills {
			c.count(skillsKey, skillUsesField+name, 1)
			if status == protocol.Completed {
				c.count(skillsKey, skillSuccessesField+name, 1)
			}
		}
	}
}
