package terminal

import (
	"cmp"
	"strings"

	"agentfleet/protocol"
)

// Tokens prints a list of people's tokens.
func (s Screen) Tokens(tokens []protocol.TokenInfo) {
	t := newTable("NAME", "ROLE", "TEAM", "CREATED", "BY", "EXPIRES")
	for _, token := range tokens {
		expires := "never"
		if !token.ExpiresAt.IsZero() {
			expires = when(token.ExpiresAt) + onlyIf(token.Expired, " (expired)")
		}
		t.add(token.Name, string(token.Role), token.Team, when(token.CreatedAt), token.CreatedBy, expires)
	}
	t.print(s)
}

// TokenCreated says what a new token may do, and how it is used.
func (s Screen) TokenCreated(token protocol.TokenInfo) {
	s.Say("This is the token of %s, with the %s role%s%s. It is not shown again.\nIt goes in AGENTFLEET_TOKEN, and signs in to the pages.",
		token.Name, token.Role, onlyIf(token.Team != "", " in team "+token.Team), onlyIf(!token.ExpiresAt.IsZero(), ", until "+when(token.ExpiresAt)))
}

// owner is empty for work that has neither a user nor a team, so that a table leaves the column out.
func owner(o protocol.Owner) string {
	return strings.TrimSpace(o.User + onlyIf(o.Team != "", " ("+o.Team+")"))
}

// starter completes the sentence that says when and how work was started. The name that a client gives counts only
// where no token names the user.
func starter(work protocol.Summary) string {
	text := "from the " + strings.ToUpper(string(work.Trigger))
	if name := cmp.Or(work.User, work.TriggeredBy); work.Trigger.Unattended() {
		text = "from the " + string(work.Trigger) + " trigger " + work.TriggeredBy
	} else if name != "" {
		text += " by " + name
	}
	return text + onlyIf(work.Team != "", " for team "+work.Team)
}

func (s Screen) capChanges(changes []protocol.CapChange) {
	for _, change := range changes {
		if change.By != "" {
			s.detail("", "cap", change.From.String()+" changed to "+change.To.String()+" by "+change.By+", "+when(change.At))
		}
	}
}
