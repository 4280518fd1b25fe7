package program

import (
	"cmp"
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

// timeoutCode is the exit code with which `timeout` reports that it stopped a program, whose outcome is then unknown.
const timeoutCode = 124

// Start starts a tool's program with the tool's variables and the basic ones, such as PATH. Its error is a *tool.MissingError.
func Start(subject string, program protocol.Program, v Variables, stdout, stderr io.Writer) (*process.Child, error) {
	path, err := config.FindProgram(program)
	if err != nil {
		return nil, missing(subject, err)
	}
	child, err := process.Start(process.Spec{
		Path: path, Args: append([]string{path}, program.Args[1:]...), Dir: program.Dir,
		Env: process.Environment(v.getenv, slices.Sorted(maps.Keys(v.values))...),
	}, stdout, stderr)
	if err != nil {
		return nil, missing(subject, fmt.Errorf("%w; the folder of tools.yaml must be here too, and a script needs a #! line that names "+
			"an installed interpreter, with no CRLF after it", err))
	}
	return child, nil
}

// Command makes a tool of a command. The caller sets Check.
func Command(name string, command protocol.Command, getenv func(string) string) tool.Tool {
	return tool.Tool{
		Name: name, Description: command.Description, Parameters: command.Parameters,
		Effect: command.Effect, Approval: command.Approval, Resource: "command", Outside: true,
		Run: func(ctx context.Context, call tool.Call) (tool.Output, error) {
			return run(ctx, "the command "+name, command, getenv, call.Arguments)
		},
	}
}

func run(ctx context.Context, subject string, command protocol.Command, getenv func(string) string, arguments json.RawMessage) (tool.Output, error) {
	v, err := ReadVariables(subject, command.Env, getenv)
	if err := cmp.Or(err, context.Cause(ctx)); err != nil {
		return tool.Output{}, err
	}
	stdout, stderr := &process.Output{Room: protocol.MaxOutputBytes}, &process.Output{}
	child, err := Start(subject, command.Program, v, stdout, stderr)
	if err != nil {
		return tool.Output{}, err
	}
	// The line break is for programs that read by lines.
	code, err := child.Finish(ctx, fmt.Appendf(nil, "%s\n", arguments), command.Timeout)
	output := stderr.End()
	switch {
	case err != nil:
		return tool.Output{}, fmt.Errorf("%w%s", err, v.ErrorSuffix(output))
	case code == 0:
		return v.answerOf(stdout), nil
	case strings.TrimSpace(output) == "":
		output = v.answerOf(stdout).Text
	}
	switch {
	case code >= process.LeastSignalCode:
		return tool.Output{}, fmt.Errorf("%w with exit code %d, by which a shell reports a signal%s", tool.ErrCutOff, code, v.ErrorSuffix(output))
	case code == timeoutCode:
		return tool.Output{}, fmt.Errorf("%w with exit code %d, by which `timeout` reports stopping a program%s", tool.ErrCutOff, code, v.ErrorSuffix(output))
	}
	return tool.Output{}, fmt.Errorf("it failed with exit code %d%s", code, v.ErrorSuffix(output))
}
