package service

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"agentfleet/config/suggest"
	"agentfleet/internal/store/access"
	"agentfleet/protocol"
)

// userPattern allows a person's name or mail address. It has no colon, so that no user can pass for a trigger in the ledger.
var userPattern = regexp.MustCompile(`^[\pL\pN]([\pL\pM\pN _.@+'-]{0,62}[\pL\pM\pN_.])?$`)

// CreateToken makes a person's token. Its text is in the reply, and nowhere else.
func (s *Service) CreateToken(ctx context.Context, who Principal, request protocol.TokenRequest) (protocol.NewToken, error) {
	err := who.Require(protocol.Admin)
	if err == nil {
		request, err = checkToken(request)
	}
	if err != nil {
		return protocol.NewToken{}, err
	}
	token, err := access.CreateToken(ctx, s.store.DB, protocol.TokenInfo{TokenRequest: request, CreatedBy: who.User})
	if err == nil {
		s.config.Log.Info("a token was created", "name", token.Name, "role", token.Role, "team", token.Team, "by", who.signature(""))
	}
	return token, err
}

// checkToken returns the request as it is stored.
func checkToken(request protocol.TokenRequest) (_ protocol.TokenRequest, err error) {
	request.Role, request.ExpiresAt = protocol.Role(strings.ToLower(string(request.Role))), request.ExpiresAt.UTC()
	switch {
	case !userPattern.MatchString(request.Name):
		err = protocol.Refuse(protocol.Invalid, "a token's name is a person's name or mail address of up to 64 characters, like ana.lee, not %.80q", request.Name)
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
	all, err := s.Tokens(ctx, who)
	if err != nil {
		return protocol.TokenInfo{}, err
	}
	var names []string
	var revoked protocol.TokenInfo
	for _, token := range all {
		if names = append(names, token.Name); strings.EqualFold(token.Name, name) {
			revoked, err = access.RevokeToken(ctx, s.store.DB, token.Name)
		}
	}
	if err == nil && revoked.Name == "" {
		return revoked, protocol.Refuse(protocol.NotFound, "there is no token named %.80q%s", name, suggest.Hint(name, names))
	}
	if err == nil {
		s.config.Log.Info("a token was revoked", "name", revoked.Name, "by", who.signature(""))
	}
	return revoked, err
}
