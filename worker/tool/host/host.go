// Package host runs the real tools for a worker.
package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
	"agentfleet/worker/tool"
)

// Config is what a host takes from its worker.
type Config struct {
	Getenv func(string) string
	Log    *slog.Logger
}

// Host implements tool.Finder.
type Host struct{}

// New returns a host. Close it when the worker has stopped.
func New(Config) *Host { return &Host{} }

// Close stops what the host has started.
func (h *Host) Close() error { return nil }

// List implements tool.Finder.
func (h *Host) List(ctx context.Context, scope tool.Scope) (tools []tool.Tool, err error) {
	for _, name := range scope.Grant.Tools {
		found, err := h.Find(ctx, scope, name)
		if err != nil {
			return nil, err
		}
		tools = append(tools, found)
	}
	return tools, nil
}

// Find implements tool.Finder.
func (h *Host) Find(_ context.Context, scope tool.Scope, name string) (tool.Tool, error) {
	if name != "ticket.lint" {
		return tool.Tool{}, fmt.Errorf("there is no tool %q", name)
	}
	return tool.Tool{
		Name: name, Parameters: json.RawMessage(`{"type":"object"}`), Effect: protocol.EffectRead, Resource: "ticket",
		Check: func(json.RawMessage) error { return nil },
		Run: func(_ context.Context, call tool.Call) (tool.Output, error) {
			var options struct {
				Ignore []string `json:"ignore"`
			}
			if json.Unmarshal(call.Arguments, &options) != nil || scope.Ticket == nil {
				return tool.Output{}, errors.New("ticket.lint needs a ticket and a list of rule names")
			}
			text, err := json.Marshal(struct {
				Lint []ticket.Problem `json:"lint"`
			}{ticket.Lint(*scope.Ticket, options.Ignore)})
			return tool.Output{Text: string(text), Structured: true}, err
		},
	}, nil
}
