package api

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

func (h handler) definitions(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	definitions, err := h.Service.Definitions(r.Context(), caller(r), service.DefinitionsQuery{
		Name: query.Get("name"), Pipeline: query.Get("pipeline"), Agent: query.Get("agent"), Model: query.Get("model"),
		Fingerprint: query.Get("fingerprint") == "true",
	})
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, definitions)
}

// Definitions gets the digests of the server's definitions, and what the queried run needs.
func (c *Client) Definitions(ctx context.Context, query service.DefinitionsQuery) (protocol.Definitions, error) {
	values := url.Values{
		"name": {query.Name}, "pipeline": {query.Pipeline}, "agent": {query.Agent}, "model": {query.Model},
		"fingerprint": {strconv.FormatBool(query.Fingerprint)},
	}
	return get[protocol.Definitions](ctx, c, "/v1/definitions?"+values.Encode())
}
