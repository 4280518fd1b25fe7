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
	"agentfleet/protocol"
	"agentfleet/worker/tool"
	"agentfleet/worker/tool/process"
)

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
	ctx, cancel := context.WithTimeoutCause(ctx, command.Timeout, fmt.Errorf("it reached its timeout of %s", command.Timeout))
	defer cancel()
	var stdout head
	var stderr Tail
	child, err := Start(owner, command.Program, v, &stdout, &stderr)
	if err != nil {
		return tool.Output{}, err
	}
	defer context.AfterFunc(ctx, func() { child.Stop(0) })()
	// A program need not read its input. The line break is for those that read by lines.
	_, _ = fmt.Fprintf(child.Stdin, "%s\n", arguments)
	_ = child.Stdin.Close()

	status := child.Wait()
	said := stderr.String()
	switch {
	case status.Success():
		return v.Answer(stdout.kept.String()), nil
	case ctx.Err() != nil:
		return tool.Output{}, fmt.Errorf("%w, as %w%s", tool.ErrCutOff, context.Cause(ctx), v.LastWords(said))
	case status.ExitCode() < 0:
		return tool.Output{}, fmt.Errorf("%w (%s)%s", tool.ErrCutOff, status, v.LastWords(said))
	case strings.TrimSpace(said) == "":
		said = v.Answer(stdout.kept.String()).Text
	}
	return tool.Output{}, fmt.Errorf("it failed with exit code %d%s", status.ExitCode(), v.LastWords(said))
}
