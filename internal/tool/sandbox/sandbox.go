// Package sandbox runs a shell command that the kernel confines: Landlock decides which files it reaches and
// whom it may signal, and a seccomp filter which system calls it may make. Neither needs privileges.
// A command in a checkout also gets namespaces of its own, since only they can give it a private loopback.
package sandbox

import (
	"fmt"
	"io/fs"
	"os"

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
	// Isolation is nil for a command that has no sockets at all, and sees its folders at their real paths.
	Isolation *Isolation
}

// Isolation gives a command its own files, processes and network. Each of its folders is at Work/NAME, where NAME is
// the folder's own. So the paths that a build records are the same on every worker, and for every ticket.
type Isolation struct {
	// Installed holds files that show in the command's Dir, under those that Dir has. It may be empty, and is never changed.
	Installed string `json:"installed"`
	// Home is the content of the command's home folder. The command's changes to it are dropped, unless KeepHome is set.
	Home     string `json:"home"`
	KeepHome bool   `json:"keep_home"`
	// Toolchain lists further folders to read. Their bin folders come first on the PATH.
	Toolchain []string `json:"toolchain"`
	// Network gives the command the worker's network, in place of a private loopback.
	Network bool `json:"network"`
	// Secrets holds NAME=VALUE. Unlike Env, they are never in a list of arguments, which other users can read.
	Secrets []string `json:"-"`
}

// Work is the folder in which an isolated command finds its resources.
const Work = "/work"

// Remove removes a folder that a command has written to, with the subfolders that it made without the rights to list or empty them.
func Remove(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	if root, err := os.OpenRoot(dir); err == nil {
		_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.IsDir() {
				_ = root.Chmod(name, 0o700)
			}
			return nil
		})
		_ = root.Close()
	}
	_ = os.RemoveAll(dir)
}

func refusal(format string, args ...any) error {
	return &tool.MissingError{Message: "shell.run, setup and check are refused, since they cannot be confined on this worker: " + fmt.Sprintf(format, args...)}
}
