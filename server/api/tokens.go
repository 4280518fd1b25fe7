package api

import (
	"context"

	"agentfleet/protocol"
)

var createToken = declareWithBody(route{
	id: "createToken", pattern: "POST /v1/tokens", summary: "Make a person's token; no other reply has its text", role: protocol.Admin,
}, func(r request, body protocol.TokenRequest) (protocol.NewToken, error) {
	return r.Service.CreateToken(r.ctx, r.who, body)
})

var listTokens = declareWholeList(route{id: "listTokens", pattern: "GET /v1/tokens", summary: "List people's tokens", role: protocol.Admin},
	func(r request) ([]protocol.TokenInfo, error) { return r.Service.Tokens(r.ctx, r.who) })

var revokeToken = declare(route{id: "revokeToken", pattern: "POST /v1/tokens/{name}/revoke", summary: "End a token and its sign-ins", role: protocol.Admin},
	func(r request) (protocol.TokenInfo, error) {
		return r.Service.RevokeToken(r.ctx, r.who, r.PathValue("name"))
	})

// CreateToken makes a person's token.
func (c *Client) CreateToken(ctx context.Context, request protocol.TokenRequest) (protocol.NewToken, error) {
	return post(ctx, c, createToken, request)
}

// Tokens lists people's tokens.
func (c *Client) Tokens(ctx context.Context) ([]protocol.TokenInfo, error) {
	return all(ctx, c, listTokens)
}

// RevokeToken ends the token with a name.
func (c *Client) RevokeToken(ctx context.Context, name string) (protocol.TokenInfo, error) {
	return post(ctx, c, revokeToken.at(name), none{})
}
