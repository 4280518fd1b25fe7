package provider

import (
	"strings"

	"agentfleet/protocol"
)

// workspaceHeader is named in the error for a call that lacks a workspace id.
const workspaceHeader = "anthropic-workspace-id"

// account tells providers apart in a map, where a protocol.Provider cannot be a key.
type account struct{ name, baseURL, keyEnv string }

func accountOf(p *protocol.Provider) account { return account{p.Name, p.BaseURL, p.KeyEnv} }

// workspace gives the workspace id to send to a provider, or nothing. The id belongs with the vendor's usual key.
// Another key may be scoped to another workspace, so its provider gets the id only after asking for it.
func (c *Client) workspace(provider *protocol.Provider) string {
	vendor := provider.Kind.Spec().Vendor
	usual := provider.KeyEnv == vendor.KeyEnv || provider.Name == string(provider.Kind) && provider.KeyEnv != ""
	if _, asked := c.askedForWorkspace.Load(accountOf(provider)); vendor.WorkspaceEnv == "" || !usual && !asked {
		return ""
	}
	return strings.TrimSpace(c.getenv(vendor.WorkspaceEnv))
}

// offerWorkspace adds the id to a prompt that was refused for the lack of it, and reports whether it could.
func (c *Client) offerWorkspace(p *prompt, refused *refusal) bool {
	if p.workspace != "" || !strings.Contains(strings.ToLower(refused.message), workspaceHeader) {
		return false
	}
	c.askedForWorkspace.Store(accountOf(&p.model.Provider), true)
	p.workspace = c.workspace(&p.model.Provider)
	return p.workspace != ""
}
