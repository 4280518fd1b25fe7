package txn

import "time"

// TeamKey names a team's own part of a list. The key of the empty team is that of the whole list.
func TeamKey(key, team string) string {
	if team == "" {
		return key
	}
	return "team:" + team + ":" + key
}

// List is Index on a list that users page through, and on the team's own part of that list. So reading a page
// for one team costs the same however much work the others have.
func (c *Change) List(key, team, member string, at time.Time) {
	if c.Index(key, member, at); team != "" {
		c.Index(TeamKey(key, team), member, at)
	}
}

// Unlist undoes List.
func (c *Change) Unlist(key, team, member string) {
	if c.Remove(key, member); team != "" {
		c.Remove(TeamKey(key, team), member)
	}
}
