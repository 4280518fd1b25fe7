package config

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// FindProgram gives the absolute path of a tool's program on this machine. Its error names the program as written.
func FindProgram(program protocol.Program) (string, error) { return findProgram(program, ToolsFile) }

// FindKeyCommand is FindProgram for a provider's api_key_command.
func FindKeyCommand(program protocol.Program) (string, error) {
	return findProgram(program, ModelsFile)
}

func findProgram(program protocol.Program, file string) (string, error) {
	written := program.Args[0]
	name, advice := written, "install it on the PATH, or start with ./ for a file beside "+file
	if strings.ContainsAny(written, `/\`) {
		advice = "a path starts from the folder of " + file + ", and the file must be executable"
		name = pathFrom(program.Dir, written)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("the program %s is missing or cannot be run; %s", written, advice)
	}
	return path, nil
}

// CheckVariables names those of the variables that are not set.
func CheckVariables(names []string, getenv func(string) string) error {
	var unset []string
	for _, name := range names {
		if strings.TrimSpace(getenv(name)) == "" {
			unset = append(unset, name)
		}
	}
	switch len(unset) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("the variable %s is not set", unset[0])
	}
	return fmt.Errorf("the variables %s are not set", strings.Join(unset, ", "))
}

// ReservedVariable says what a variable holds if no tool may be given it, and is otherwise empty. Letter case
// is ignored, as on Windows.
func (m *Models) ReservedVariable(name string) string {
	if strings.HasPrefix(strings.ToUpper(name), "AGENTFLEET_") {
		return "one of agentfleet's own settings"
	}
	const key = "a model provider's key"
	for _, provider := range predefined {
		if strings.EqualFold(name, provider.KeyEnv) {
			return key
		}
	}
	for _, provider := range m.providers {
		if strings.EqualFold(name, provider.KeyEnv) {
			return key
		}
		if slices.ContainsFunc(provider.HeaderEnv, func(variable string) bool { return strings.EqualFold(name, variable) }) {
			return "part of a model provider's headers"
		}
	}
	return ""
}

// ReservedVariable is as for Models. A repository's token can push, so no tool and no setup may have it.
func (t *Tools) ReservedVariable(name string) string {
	for _, resource := range t.Resources {
		if resource.Git != nil && strings.EqualFold(name, resource.Git.TokenEnv) {
			return "a repository's token"
		}
	}
	return ""
}
