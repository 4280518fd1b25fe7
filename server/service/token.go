package service

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"agentfleet/config/suggest"
	"agentfleet/internal/store/access"
	"agentfleet/internal/store/accounts"
	"agentfleet/protocol"
)

const longestUser = 64

// userPattern allows a person's name or mail address. It has no colon, so that no user can pass for a trigger in the ledger.
// The length is checked apart, since a counted repeat of all letters is slow to compile, and every command would wait for it.
var userPattern = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN _.@+'’-]*$`)

// CreateToken makes a person's token. Its text is in the reply, and nowhere else.
func (s *Service) CreateToken(ctx context.Context, who Principal, request protocol.TokenRequest) (protocol.NewToken, error) {
	err := who.Require(protocol.Admin)
	if err == nil {
		request, err = checkToken(request)
	}
	if err != nil {
		return protocol.NewToken{}, err
	}
	teams, err := s.knownTeams(ctx)
	if err != nil {
		return protocol.NewToken{}, err
	}
	token, err := access.CreateToken(ctx, s.store.DB, protocol.TokenInfo{TokenRequest: request, CreatedBy: who.User})
	if err != nil {
		return token, err
	}
	if token.Team != "" && !slices.Contains(teams, token.Team) {
		notice := "the team " + token.Team + " is new: no other token has it, and no budget is in force for it"
		if near, found := suggest.Nearest(token.Team, teams); found {
			notice += fmt.Sprintf("; did you mean %q?", near)
		}
		token.Notices = []string{notice}
	}
	s.config.Log.Info("a token was created", "name", token.Name, "role", token.Role, "team", token.Team, "by", cmp.Or(who.User, who.Via))
	return token, nil
}

// knownTeams lists the teams that have a token or a budget.
func (s *Service) knownTeams(ctx context.Context) ([]string, error) {
	tokens, tokensErr := access.Tokens(ctx, s.store.DB)
	budgets, err := accounts.Budgets(ctx, s.store.DB)
	teams := map[string]bool{}
	for _, token := range tokens {
		teams[token.Team] = true
	}
	for id := range budgets {
		teams[id.Team] = true
	}
	delete(teams, "")
	return slices.Sorted(maps.Keys(teams)), cmp.Or(tokensErr, err)
}

// checkToken returns the request as it is stored.
func checkToken(request protocol.TokenRequest) (_ protocol.TokenRequest, err error) {
	request.Name = strings.TrimSpace(request.Name)
	request.Role, request.ExpiresAt = protocol.Role(strings.ToLower(string(request.Role))), request.ExpiresAt.UTC()
	switch {
	case !userPattern.MatchString(request.Name) || utf8.RuneCountInString(request.Name) > longestUser:
		err = protocol.Refuse(protocol.Invalid,
			"a token's name is up to 64 letters, digits, spaces and _ . @ + ' -, and starts with a letter or digit, like ana.lee, not %.80q", request.Name)
	case !slices.Contains(protocol.Roles(), request.Role):
		err = protocol.Refuse(protocol.Invalid, "the role must be viewer, member, approver or admin, not %.40q", request.Role)
	case request.Team != "":
		request.Team, err = protocol.ParseTeam(request.Team)
	case request.Role != protocol.Admin:
		err = protocol.Refuse(protocol.Invalid, "the %s role is within one team; say which with --team (in the API, team)", request.Role)
	}
	return request, err
}

// Tokens lists people's tokens, without their texts.
func (s *Service) Tokens(ctx context.Context, who Principal) ([]protocol.TokenInfo, error) {
	if err := who.Require(protocol.Admin); err != nil {
		return nil, err
	}
	return access.Tokens(ctx, s.store.DB)
}

// RevokeToken ends a token and its sessions. The work that it started goes on, and keeps its name.
func (s *Service) RevokeToken(ctx context.Context, who Principal, name string) (protocol.TokenInfo, error) {
	if err := who.Require(protocol.Admin); err != nil {
		return protocol.TokenInfo{}, err
	}
	revoked, err := access.RevokeToken(ctx, s.store.DB, name)
	switch {
	case err != nil:
		return revoked, err
	case revoked.Name == "":
		return revoked, protocol.Refuse(protocol.NotFound, "there is no token named %.80q; `agentfleet token list` shows those that exist", name)
	}
	s.config.Log.Info("a token was revoked", "name", revoked.Name, "by", cmp.Or(who.User, who.Via))
	return revoked, nil
}
