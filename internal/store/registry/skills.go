package registry

import (
	"context"
	"time"

	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

// skillsKey is a hash of the skills' records. Each of its fields is followed by a skill's name.
const (
	skillsKey      = "skills"
	usesField      = "uses:"
	successesField = "successes:"
	disabledField  = "disabled:"
)

// Skills returns the records of the named skills.
func Skills(ctx context.Context, db *txn.DB, names []string) (map[string]protocol.SkillRecord, error) {
	records := map[string]protocol.SkillRecord{}
	if len(names) == 0 {
		return records, nil
	}
	var wanted []string
	for _, name := range names {
		wanted = append(wanted, usesField+name, successesField+name, disabledField+name)
	}
	f, _, err := db.Hash(ctx, skillsKey, wanted...)
	for _, name := range names {
		records[name] = protocol.SkillRecord{
			Uses: f.Int(usesField + name), Successes: f.Int(successesField + name), Disabled: f.Text(disabledField+name) != "",
		}
	}
	return records, err
}

// DisableSkill keeps a skill out of the conversations that start from now on, or lets it in again.
func DisableSkill(ctx context.Context, db *txn.DB, name string, disabled bool) error {
	c := txn.NewChange(time.Time{})
	if disabled {
		c.SetInt(skillsKey, disabledField+name, 1)
	} else {
		c.Unset(skillsKey, disabledField+name)
	}
	return db.Commit(ctx, c)
}

// CountSkills records that a step which had the named skills has ended with a status.
func CountSkills(c *txn.Change, names []string, status protocol.Status) {
	if !status.Answered() && status != protocol.Failed {
		return
	}
	for _, name := range names {
		c.Count(skillsKey, usesField+name, 1)
		if status == protocol.Completed {
			c.Count(skillsKey, successesField+name, 1)
		}
	}
}
