package api

import (
	"context"
	_ "embed"
	"encoding/json"

	"agentfleet/protocol"
)

// About identifies a server.
type About struct {
	Version string `json:"version"`
	// Format is the protocol.Version of its messages and records.
	Format int `json:"format"`
	// Caller is who the request's token stands for.
	Caller protocol.Identity `json:"caller"`
}

var about = declare(route{id: "about", pattern: "GET /v1", summary: "Identify the server and the caller"},
	func(r request) (About, error) {
		return About{Version: r.Version, Format: protocol.Version, Caller: r.who.Identity}, nil
	})

// document is generated from the declarations, and a test fails when it is out of date. The server cannot build
// the document itself, because the values of enums are constants, which only the source code lists.
//
//go:generate go test -run TestTheDocumentMatchesTheDeclarations -update
//go:embed openapi.json
var document []byte

var _ = declareHandler[none, map[string]json.RawMessage](route{id: "openAPI", pattern: "GET /v1/openapi.json", summary: "Get this document"},
	func(r request) error {
		r.w.Header().Set("Content-Type", "application/json")
		r.w.Write(document)
		return nil
	})

var listWorkers = declareWholeList(route{id: "listWorkers", pattern: "GET /v1/workers", summary: "List the workers that are alive"},
	func(r request) ([]protocol.WorkerInfo, error) { return r.Service.Workers(r.ctx, r.who) })

// About asks the server what it is.
func (c *Client) About(ctx context.Context) (About, error) { return get(ctx, c, about) }

// Workers lists the workers that are alive, by name.
func (c *Client) Workers(ctx context.Context) ([]protocol.WorkerInfo, error) {
	return all(ctx, c, listWorkers)
}
