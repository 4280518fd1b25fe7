package program

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"agentfleet/config"
	"agentfleet/internal/tool"
	"agentfleet/internal/tool/process"
	"agentfleet/protocol"
)

// timeoutCode is what the timeout program exits with in place of its signal's code. Its child had no chance to say how far it got.
const timeoutCode = 124

// Start starts a tool's program with the variables, and those that any program needs. Its error is a *tool.MissingError.
func Start(owner string, program protocol.Program, v Variables, stdout, stderr io.Writer) (*process.Child, error) {
	path, err := config.FindProgram(program)
	if err != nil {
		return nil, missing(owner, err)
	}
	child, err := process.Start(process.Spec{
		Path: path, Args: append([]string{path}, program.Args[1:]...), Dir: program.Dir,
		Env: process.Environment(v.getenv, slices.Sorted(maps.Keys(v.values))...),
	}, stdout, stderr)
	if err != nil {
		return nil, missing(owner, fmt.Errorf("%w; the folder of tools.yaml must be here too, and a script needs a #! line that names "+
			"an installed interpreter, with no CRLF after it", err))
	}
	return child, nil
}

// Command makes a tool of a command. It lacks Check.
func Command(name string, command protocol.Command, getenv func(string) string) tool.Tool {
	return tool.Tool{
		Name: name, Description: command.Description, Parameters: command.Parameters,
		Effect: command.Effect, Approval: command.Approval, Resource: "command", Outside: true,
		Run: func(ctx context.Context, call tool.Call) (tool.Output, error) {
			owner := "the command " + name
			variables, err := ReadVariables(owner, command.Env, getenv)
			if err != nil {
				return tool.Output{}, err
			}
			return run(ctx, owner, command, variables, call.Arguments)
		},
	}
}

func run(ctx context.Context, owner string, command protocol.Command, v Variables, arguments json.RawMessage) (tool.Output, error) {
	if ctx.Err() != nil {
		return tool.Output{}, context.Cause(ctx)
	}
	// The byte beyond the limit lets Answer see that it was passed.
	stdout, stderr := &process.Head{Room: protocol.MaxOutputBytes + 1}, &Tail{}
	child, err := Start(owner, command.Program, v, stdout, stderr)
	if err != nil {
		return tool.Output{}, err
	}
	// The line break is for programs that read by lines.
	code, err := child.Finish(ctx, fmt.Appendf(nil, "%s\n", arguments), command.Timeout)
	said := stderr.String()
	switch {
	case err != nil:
		return tool.Output{}, fmt.Errorf("%w%s", err, v.LastWords(said))
	case code == 0:
		return v.Answer(string(stdout.Kept)), nil
	case strings.TrimSpace(said) == "":
		said = v.Answer(string(stdout.Kept)).Text
	}
	switch {
	case code >= process.LeastSignalCode:
		return tool.Output{}, fmt.Errorf("%w with exit code %d, by which a shell reports a signal%s", tool.ErrCutOff, code, v.LastWords(said))
	case code == timeoutCode:
		return tool.Output{}, fmt.Errorf("%w with exit code %d, by which `timeout` reports stopping a program%s", tool.ErrCutOff, code, v.LastWords(said))
	}
	return tool.Output{}, fmt.Errorf("it failed with exit code %d%s", code, v.LastWords(said))
}
