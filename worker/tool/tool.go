// Package tool runs the tools that a pipeline's steps may name.
package tool

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// Run runs a tool step.
func Run(task protocol.Task, subject *protocol.Ticket) protocol.Result {
	start := time.Now()
	output, err := "", fmt.Errorf("this worker has no tool %q; upgrade it", task.Tool)
	if task.Tool == "ticket.lint" {
		output, err = lint(task.Params, subject)
	}
	if err != nil {
		return protocol.Result{Status: protocol.Failed, Error: err.Error()}
	}
	return protocol.Result{Status: protocol.Completed, Output: output, Structured: true, Worked: time.Since(start)}
}

func lint(params json.RawMessage, subject *protocol.Ticket) (string, error) {
	if subject == nil {
		return "", errors.New("ticket.lint needs a ticket; run it with --tickets")
	}
	var options struct {
		Ignore []string `json:"ignore"`
	}
	if len(params) > 0 && json.Unmarshal(params, &options) != nil {
		return "", errors.New("the ignore parameter of ticket.lint must be a list of rule names")
	}
	for _, rule := range options.Ignore {
		if !slices.Contains(ticket.LintRules(), rule) {
			return "", fmt.Errorf("ticket.lint has no rule %.60q; its rules are %s", rule, strings.Join(ticket.LintRules(), ", "))
		}
	}
	var output strings.Builder
	encoder := json.NewEncoder(&output)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(struct {
		Lint []ticket.Problem `json:"lint"`
	}{ticket.Lint(*subject, options.Ignore)})
	return strings.TrimSpace(output.String()), err
}
