package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"agentfleet/worker/tool"
	"agentfleet/worker/tool/builtin/folder"
	"agentfleet/worker/tool/process"
	"agentfleet/worker/tool/sandbox"
)

const (
	defaultShellSeconds = 60
	// shellOutputBytes leaves room for both outputs and JSON's escapes.
	shellOutputBytes = 1 << 20
	// lastWordsBytes is how much of each output the error for a command that was cut off repeats.
	lastWordsBytes = 2000
)

type shellArguments struct {
	inResource
	Command        string `json:"command"`
	TimeoutSeconds int    `json:"timeout_seconds"`
}

type shellAnswer struct {
	ExitCode  int      `json:"exit_code"`
	Stdout    string   `json:"stdout"`
	Stderr    string   `json:"stderr"`
	Truncated bool     `json:"truncated"`
	Saved     []string `json:"saved,omitempty"`
	NotSaved  []string `json:"not_saved,omitempty"`
}

func runShell(ctx context.Context, r reach, a shellArguments) (tool.Output, error) {
	start, err := r.choose(a.Resource)
	if err != nil {
		return tool.Output{}, err
	}
	scratch, err := os.MkdirTemp("", "agentfleet-shell-")
	if err != nil {
		return tool.Output{}, &tool.MissingError{Message: fmt.Sprintf("shell.run needs a temporary folder (%v); set TMPDIR to one", err)}
	}
	defer removeScratch(scratch)

	command, copies := sandbox.Command{Script: a.Command, Scratch: scratch, Dir: filepath.Join(scratch, start)}, map[string]*folder.Copy{}
	for _, name := range r.resources {
		opened, err := folder.Open(r.Toolbox, name)
		if err != nil {
			return tool.Output{}, err
		}
		defer opened.Close()
		dir := filepath.Join(scratch, name)
		copied, err := opened.CopyTo(ctx, dir)
		if err != nil {
			return tool.Output{}, err
		}
		if opened.Writable() {
			command.Writable, copies[name] = append(command.Writable, dir), copied
		} else {
			command.Readable = append(command.Readable, dir)
		}
	}

	timeout := time.Duration(cmp.Or(a.TimeoutSeconds, defaultShellSeconds)) * time.Second
	result, err := sandbox.Run(ctx, command, process.Limits{Timeout: timeout, OutputBytes: shellOutputBytes})
	if errors.Is(err, tool.ErrCutOff) {
		// The error is not wrapped: the outcome is known, since only the copies were touched.
		return tool.Output{}, fmt.Errorf("%s, and no file was changed. Its last output:\n%s%s",
			err.Error(), lastWords(result.Stdout), lastWords(result.Stderr))
	}
	if err != nil {
		return tool.Output{}, err
	}
	answer := shellAnswer{
		ExitCode: result.ExitCode, Stdout: string(result.Stdout), Stderr: string(result.Stderr), Truncated: result.StdoutCut || result.StderrCut,
	}
	for _, name := range r.resources {
		if copied := copies[name]; copied != nil {
			answer.save(ctx, copied, name, start)
		}
	}
	answer.Saved, answer.NotSaved = firstOf(answer.Saved), firstOf(answer.NotSaved)
	return structured(answer)
}

// save names files as the command did, from the resource that it started in.
func (a *shellAnswer) save(ctx context.Context, copied *folder.Copy, resource, start string) {
	saved, left, err := copied.SaveChanges(ctx)
	if err != nil {
		left = append(left, fmt.Errorf("nothing was saved: %w", err))
	}
	for _, name := range saved {
		if resource != start {
			name = path.Join("..", resource, name)
		}
		a.Saved = append(a.Saved, name)
	}
	for _, reason := range left {
		a.NotSaved = append(a.NotSaved, resource+": "+reason.Error())
	}
}

func lastWords(output []byte) string {
	return validText(string(output[max(0, len(output)-lastWordsBytes):]))
}

// removeScratch also removes folders that the command made without the rights to list or empty them.
func removeScratch(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	if root, err := os.OpenRoot(dir); err == nil {
		_ = fs.WalkDir(root.FS(), ".", func(name string, _ fs.DirEntry, _ error) error {
			_ = root.Chmod(name, 0o700)
			return nil
		})
		_ = root.Close()
	}
	_ = os.RemoveAll(dir)
}
