package main

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"agentfleet/config"
	"agentfleet/internal/output/terminal"
	"agentfleet/protocol"
)

// printError adds the user's -C and --server flags to any command that the error suggests.
func (a *app) printError(err error) {
	prefix := "agentfleet: "
	if _, located := errors.AsType[config.Problems](err); located {
		prefix = ""
	}
	a.err.Say("%s%s", prefix, a.explain(err))
}

func (a *app) explain(err error) string {
	if problems, located := errors.AsType[config.Problems](err); located {
		err = problems
	}
	return a.program.Respell(err.Error())
}

// printErrorJSON prints an error on standard output, in the shape that the API gives one.
func (a *app) printErrorJSON(exit exitError) {
	refusal := protocol.Refusal{Kind: protocol.Internal, Message: a.explain(exit.cause)}
	if refused, ok := errors.AsType[*protocol.Refusal](exit.cause); ok {
		refusal.Kind, refusal.WriteCount, refusal.Writes = refused.Kind, refused.WriteCount, refused.Writes
	} else if exit.code == exitUsage {
		refusal.Kind = protocol.Invalid
	}
	_ = terminal.JSON(a.out, refusal) // Standard error has the message too.
}

// asksForJSON reads the command line itself, since parsing stops at the first mistake, which may come before --json.
func asksForJSON(args []string) (asks bool) {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	for _, arg := range args {
		if value, valued := strings.CutPrefix(arg, "--json="); valued {
			asks, _ = strconv.ParseBool(value)
		}
		asks = asks || arg == "--json"
	}
	return asks
}
