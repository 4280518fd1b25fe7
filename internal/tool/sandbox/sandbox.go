// Package sandbox runs a shell command that the kernel confines: Landlock decides which files it reaches and
// whom it may signal, and a seccomp filter which system calls it may make. Neither needs privileges.
package sandbox

import (
	"fmt"

	"agentfleet/internal/tool"
)

// Command is a script for sh, with all that it may reach beside the system's programs.
type Command struct {
	Script, Dir        string
	Readable, Writable []string
	// Env holds NAME=VALUE for the script. They are set only after the sandbox and the limits are in place.
	Env []string
	// Scratch is a private folder, in which the command's home and temporary folder is made. The caller
	// removes it. If the worker is killed, package process does.
	Scratch string
}

func refusal(format string, args ...any) error {
	return &tool.MissingError{Message: "shell.run is refused, since it cannot be confined on this worker: " + fmt.Sprintf(format, args...)}
}
