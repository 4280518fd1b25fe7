package api

import (
	"context"
	"net/http"
	"net/url"

	"agentfleet/dispatcher/plan"
	"agentfleet/internal/tool/builtin/folder"
	"agentfleet/internal/tool/builtin/git"
	"agentfleet/protocol"
)

func (h handler) definitions(w http.ResponseWriter, r *http.Request) error {
	query, options := r.URL.Query(), h.Plan
	options.Model = query.Get("model")
	target := plan.Target{Name: query.Get("name"), Pipeline: query.Get("pipeline"), Agent: query.Get("agent")}
	definitions := plan.Definitions(h.Workspace(), target, options)
	if query.Get("fingerprint") == "true" {
		definitions.Repository.Fingerprint = Fingerprint(r.Context(), definitions.Repository)
	}
	return reply(w, http.StatusOK, definitions)
}

// Fingerprint reads a repository on this machine. It is empty if that fails, and the repository then equals no other.
func Fingerprint(ctx context.Context, repository protocol.Repository) (fingerprint string) {
	if tree, found := git.At(repository.Path); found {
		fingerprint, _ = tree.Fingerprint(ctx, folder.Hidden)
	}
	return fingerprint
}

// Repository gets the server's default resource, with its fingerprint.
func (c *Client) Repository(ctx context.Context) (protocol.Repository, error) {
	definitions, err := get[protocol.Definitions](ctx, c, "/v1/definitions?fingerprint=true")
	return definitions.Repository, err
}

// Definitions gets the digests of the server's definitions, and what a run of the target with that model needs.
func (c *Client) Definitions(ctx context.Context, target plan.Target, model string) (protocol.Definitions, error) {
	query := url.Values{"name": {target.Name}, "pipeline": {target.Pipeline}, "agent": {target.Agent}, "model": {model}}
	return get[protocol.Definitions](ctx, c, "/v1/definitions?"+query.Encode())
}
