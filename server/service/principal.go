package service

import (
	"cmp"
	"context"

	"agentfleet/internal/store/access"
	"agentfleet/internal/store/chats"
	"agentfleet/protocol"
)

// Principal is the caller of a Service method. The zero Principal may do nothing. Every method starts with Require,
// or with Service.allow if it takes an id. A handler may also call Require early, to avoid reading a request's body.
type Principal struct {
	protocol.Identity
	// Via says how a caller with a shared token came in. It is recorded with a decision that names nobody else.
	Via string
	// Local is set for a browser on the server's own machine.
	Local bool
}

// Process is the principal of calls that a process makes for itself, such as reading the metrics.
var Process = Principal{Identity: protocol.Identity{Role: protocol.Admin}, Via: "this process"}

// Trigger is the principal of a trigger, once it has checked a request's signature. team is empty if it names none.
func Trigger(team string) Principal {
	return Principal{Identity: protocol.Identity{Role: protocol.Member, Owner: protocol.Owner{Team: team}}}
}

// Scope is the one team whose work the principal sees. It is empty for a principal that sees all work: an admin, and
// the read-only token and the triggers that the fleet's own settings leave without a team.
func (p Principal) Scope() string {
	if p.Role == protocol.Admin {
		return ""
	}
	return p.Team
}

// Sees reports whether the work of a team exists for the principal.
func (p Principal) Sees(team string) bool { return p.Scope() == "" || p.Scope() == team }

// sign replaces the name that a decision claims with the one under which it is recorded. Only a shared token, which
// names nobody, may claim a name, and its claim must not pass for the signature of a person who has a token.
func (s *Service) sign(ctx context.Context, who Principal, by *string) error {
	if who.User != "" || *by == "" {
		*by = cmp.Or(who.User, who.Via)
		return nil
	}
	taken, err := access.IsTaken(ctx, s.store.DB, *by)
	if taken {
		*by += " (shared token)"
	}
	return err
}

// allow checks the principal's role, and then that the run, batch or chat with an id is one that it sees. noSuch makes
// the refusal for an id that names nothing, so that another team's work cannot be told from work that does not exist.
func (s *Service) allow(ctx context.Context, who Principal, role protocol.Role, id string, noSuch func(id string) error) error {
	if err := who.Require(role); err != nil || who.Scope() == "" {
		return err
	}
	team, err := s.teamOf(ctx, id)
	if err == nil && !who.Sees(team) {
		return noSuch(id)
	}
	return err
}

// teamOf is empty for work that has no team, and for an id that names nothing.
func (s *Service) teamOf(ctx context.Context, id string) (string, error) {
	switch {
	case protocol.IsRun(id), protocol.IsBatch(id):
		origin, err := s.store.Origin(ctx, id)
		return origin.Team, err
	case protocol.IsChat(id):
		return chats.Team(ctx, s.store.DB, id)
	}
	return "", nil
}
