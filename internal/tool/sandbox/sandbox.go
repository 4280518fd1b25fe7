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
	// Env holds NAME=VALUE for the script. Nothing that runs before the script is confined and limited gets them.
	Env []string
	// Scratch is a private folder, which the caller removes, or the guard if the worker is killed. The
	// command's home and temporary folder is made in it.
	Scratch string
}

func refusal(format string, args ...any) error {
	return &tool.MissingError{Message: "shell.run is refused, since it cannot be confined on this worker: " + fmt.Sprintf(format, args...)}
}
