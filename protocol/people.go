package protocol

import (
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Role is what a token may do. Each role has the rights of those before it in Roles. The empty Role has none.
type Role string

// The roles.
const (
	// Viewer reads.
	Viewer Role = "viewer"
	// Member starts and steers work.
	Member Role = "member"
	// Approver answers approvals, and decides on writes.
	Approver Role = "approver"
	// Admin manages tokens, changes what all teams share, and sees all teams.
	Admin Role = "admin"
)

// Roles lists the roles, from the least rights to the most.
func Roles() []Role { return []Role{Viewer, Member, Approver, Admin} }

// Includes reports whether the role has all the rights of another.
func (r Role) Includes(other Role) bool {
	return slices.Index(Roles(), r) >= slices.Index(Roles(), other)
}

const longestTeam = 63

// teamPattern leaves out the length, since a counted repeat of all letters is slow to compile, and every command would wait for it.
var teamPattern = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN_-]*$`)

// ParseTeam gives a team's name as it is stored. Letter case does not count, since it does not in the settings' keys.
func ParseTeam(typed string) (string, error) {
	if !teamPattern.MatchString(typed) || utf8.RuneCountInString(typed) > longestTeam {
		return "", Refuse(Invalid, "a team's name is up to 63 letters, digits, hyphens and underscores, like web-shop, not %.80q", typed)
	}
	return strings.ToLower(typed), nil
}

// Owner says whose work a run, a batch or a chat is. Both fields are empty for work that a shared token started.
type Owner struct {
	// User is the name of the token that started the work. No caller can choose it, unlike TriggeredBy.
	User string `json:"user,omitempty"`
	Team string `json:"team,omitempty"`
}

// TriggerUser is followed by a trigger's name. The ledger files the trigger's work under that user.
const TriggerUser = "trigger:"

// Spender is the owner under which the ledger files the work's calls.
func (o Origin) Spender() Owner {
	if name, _, _ := strings.Cut(o.TriggeredBy, " "); o.Trigger.Unattended() {
		return Owner{User: TriggerUser + name, Team: o.Team}
	}
	return o.Owner
}

// TokenPrefix starts every person's token, so that it can be told from a shared one, and found by secret scanners.
const TokenPrefix = "aft_"

// personalPattern also matches a token that was pasted with quotes, or without its first or last letters.
var personalPattern = regexp.MustCompile(`ft_[A-Z2-7]{20}`)

// IsPersonal reports whether text is meant as a person's token.
func IsPersonal(token string) bool { return personalPattern.MatchString(token) }

// CapChange records that a person gave work a new cap. By is empty for a shared token.
type CapChange struct {
	From Money     `json:"from_usd"`
	To   Money     `json:"to_usd"`
	By   string    `json:"by,omitempty"`
	At   time.Time `json:"at"`
}

// TokenRequest asks for a person's token.
type TokenRequest struct {
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Team may be empty only for an admin.
	Team string `json:"team,omitempty"`
	// ExpiresAt is zero for a token that lasts until it is revoked.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// TokenInfo is all that is known of a token, apart from its hash.
type TokenInfo struct {
	TokenRequest
	CreatedAt time.Time `json:"created_at"`
	CreatedBy string    `json:"created_by,omitempty"`
	// Expired is set in a list, by the store's clock.
	Expired bool `json:"expired,omitempty"`
}

// NewToken is the only reply that has a token's text.
type NewToken struct {
	TokenInfo
	Token string `json:"token"`
	// Notices has one if the team is new, since that may be a slip of the pen.
	Notices []string `json:"notices,omitempty"`
}

// Identity is who a caller is. Its Owner is that of the work which the caller starts.
type Identity struct {
	Owner
	Role Role `json:"role"`
}

// ErrUnknownToken refuses a caller who has no Identity.
var ErrUnknownToken = Refuse(Unauthorized, `the token is missing or wrong; send yours as "Authorization: Bearer TOKEN"`)

// Require returns a refusal unless the caller has a role's rights.
func (i Identity) Require(role Role) error {
	switch {
	case i.Role.Includes(role):
		return nil
	case i.Role == "":
		return ErrUnknownToken
	case i.User == "":
		return Refuse(Forbidden, "this needs the %s role, and the read-only token can change and start nothing", role)
	}
	return Refuse(Forbidden, "this needs the %s role, and %s has the %s role", role, i.User, i.Role)
}
