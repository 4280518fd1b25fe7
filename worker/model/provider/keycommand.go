package provider

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentfleet/config"
	"agentfleet/internal/tool/process"
	"agentfleet/protocol"
)

// keyCommandLimits leave room for a cloud's tool that starts slowly, and for a token with many claims. The time is
// under the doctor's, so that the doctor can name a command that hangs.
var keyCommandLimits = process.Limits{Timeout: 20 * time.Second, OutputBytes: 32 << 10}

// runKeyCommand returns the key that a program prints. Its errors quote neither of the program's outputs, since errors
// are stored, and a program that fails may have printed a key or the secret that it is made from.
func runKeyCommand(command protocol.Program) (string, error) {
	path, err := config.FindKeyCommand(command)
	if err != nil {
		return "", err
	}
	spec := process.Spec{Path: path, Args: append([]string{path}, command.Args[1:]...), Dir: command.Dir, Env: keyCommandEnvironment()}
	// A fleet's worker need not have the workspace, and a program on the PATH seldom needs it.
	if _, err := os.Stat(spec.Dir); err != nil {
		spec.Dir = string(filepath.Separator)
	}
	// Many calls share the run, so it has the context of none of them.
	result, err := process.Run(context.Background(), spec, nil, keyCommandLimits)
	// Programs on Windows may start their output with a byte order mark.
	key := strings.TrimSpace(strings.TrimPrefix(string(result.Stdout.Start), "\ufeff"))
	switch {
	case err != nil:
	case result.ExitCode != 0:
		err = fmt.Errorf("it failed with exit code %d", result.ExitCode)
	case key == "":
		err = errors.New("it printed nothing")
	case result.Stdout.Cut || strings.HasPrefix(key, "{") || strings.ContainsFunc(key, unfitForHeader):
		err = errors.New("it must print only the key, on one line")
	default:
		return key, nil
	}
	return "", fmt.Errorf("%w; its output is never shown, so run it yourself as the worker's user, and sign in if it asks", err)
}

// keyCommandEnvironment is the worker's own, since the clouds' tools find their identity through many variables.
// It lacks agentfleet's settings and the vendors' usual keys, which no such tool needs.
func keyCommandEnvironment() []string {
	var predefined config.Models
	return slices.DeleteFunc(os.Environ(), func(assignment string) bool {
		name, _, _ := strings.Cut(assignment, "=")
		return predefined.ReservedVariable(name) != ""
	})
}
