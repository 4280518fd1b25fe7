package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/builtin/folder"
	"agentfleet/internal/tool/process"
	"agentfleet/internal/tool/sandbox"
)

const (
	defaultShellSeconds = 60
	// shellOutputBytes leaves room for both outputs and JSON's escapes.
	shellOutputBytes = 1 << 20
	// lastWordsBytes is how much of each output an error repeats. A step's error has room for both.
	lastWordsBytes = 700
	// mostVariableBytes is below the 128 KiB that Linux allows a variable.
	mostVariableBytes = 120 << 10
)

type shellArguments struct {
	inResource
	Command        string                     `json:"command"`
	Env            map[string]json.RawMessage `json:"env"`
	OKExitCodes    []int                      `json:"ok_exit_codes"`
	TimeoutSeconds int                        `json:"timeout_seconds"`
}

type shellAnswer struct {
	ExitCode  int      `json:"exit_code"`
	Stdout    string   `json:"stdout"`
	Stderr    string   `json:"stderr"`
	Truncated bool     `json:"truncated"`
	Saved     []string `json:"saved,omitempty"`
	NotSaved  []string `json:"not_saved,omitempty"`
}

// shellCall is one use of shell.run. It saves all of a command's changes or none, so a call that fails may be repeated.
type shellCall struct {
	shellArguments
	call tool.Call
	// start names the resource that the command starts in.
	start             string
	folders, writable []*folder.Folder
	variables         []string
}

func runShell(ctx context.Context, r reach, a shellArguments) (_ tool.Output, err error) {
	s := shellCall{shellArguments: a, call: r.call}
	if s.start, err = r.choose(a.Resource); err != nil {
		return tool.Output{}, err
	}
	if s.variables, err = variablesOf(a.Env); err != nil {
		return tool.Output{}, err
	}
	for _, name := range r.resources {
		opened, err := r.open(ctx, name)
		if err != nil {
			return tool.Output{}, err
		}
		defer opened.Close()
		if s.folders = append(s.folders, opened); opened.Writable() {
			s.writable = append(s.writable, opened)
		}
	}

	// Commands run side by side, and lock only to save. One that loses a race has touched nothing but its copy,
	// so it runs again, this time under the lock.
	output, err := s.run(ctx, false)
	if !errors.Is(err, folder.ErrConflict) {
		return output, err
	}
	unlock, err := folder.Lock(ctx, s.writable...)
	if err != nil {
		return tool.Output{}, err
	}
	defer unlock()
	return s.run(ctx, true)
}

// variablesOf gives a string as it is, and any other value as JSON.
func variablesOf(env map[string]json.RawMessage) (variables []string, _ error) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		value := string(env[name])
		_ = json.Unmarshal(env[name], &value) // Only a string changes the value.
		switch {
		case len(value) > mostVariableBytes:
			return nil, fmt.Errorf("the value of %s is over the limit of %d KiB; put it in a file with files.write", name, mostVariableBytes>>10)
		case strings.ContainsRune(value, 0):
			return nil, fmt.Errorf("the value of %s has a zero byte, which no command can be given; put it in a file with files.write", name)
		}
		variables = append(variables, name+"="+value)
	}
	return variables, nil
}

func (s *shellCall) run(ctx context.Context, locked bool) (tool.Output, error) {
	scratch, err := os.MkdirTemp("", "agentfleet-shell-")
	if err != nil {
		return tool.Output{}, &tool.MissingError{Message: fmt.Sprintf("shell.run needs a temporary folder (%v); set TMPDIR to one", err)}
	}
	defer removeScratch(scratch)

	command := sandbox.Command{Script: s.Command, Env: s.variables, Scratch: scratch, Dir: filepath.Join(scratch, s.start)}
	copies := map[*folder.Folder]*folder.Copy{}
	for _, f := range s.folders {
		dir := filepath.Join(scratch, f.Name)
		if copies[f], err = f.CopyTo(ctx, dir); err != nil {
			return tool.Output{}, err
		}
		if f.Writable() {
			command.Writable = append(command.Writable, dir)
		} else {
			command.Readable = append(command.Readable, dir)
		}
	}

	timeout := time.Duration(cmp.Or(s.TimeoutSeconds, defaultShellSeconds)) * time.Second
	result, err := sandbox.Run(ctx, command, process.Limits{Timeout: timeout, OutputBytes: shellOutputBytes})
	switch {
	case errors.Is(err, tool.ErrCutOff):
		// The error is not wrapped: the outcome is known, since only the copies were touched.
		return tool.Output{}, fmt.Errorf("%s, and no file was changed.%s", err.Error(), lastWords(result))
	case err != nil:
		return tool.Output{}, err
	case !s.accepts(result.ExitCode):
		return tool.Output{}, fmt.Errorf("the command failed with exit code %d, and no file was changed (ok_exit_codes lists the codes that are fine).%s",
			result.ExitCode, lastWords(result))
	}
	answer := shellAnswer{
		ExitCode: result.ExitCode, Stdout: string(result.Stdout), Stderr: string(result.Stderr), Truncated: result.StdoutCut || result.StderrCut,
	}
	saw, err := s.save(ctx, copies, locked, &answer)
	if err != nil {
		return tool.Output{}, fmt.Errorf("%w. The command's exit code was %d.%s", err, result.ExitCode, lastWords(result))
	}
	answer.Saved, answer.NotSaved = firstOf(answer.Saved), firstOf(answer.NotSaved)
	output, err := structured(answer)
	// An agent runs a command again on purpose, such as a formatter after each edit. A step would only repeat its change.
	output.Saw, output.MadeChange = saw, len(answer.Saved) > 0 && !s.call.ByModel
	return output, err
}

// accepts leaves an exit code to a model's judgement, unless a signal may have left files half written.
func (s *shellCall) accepts(exitCode int) bool {
	switch {
	case s.OKExitCodes != nil:
		return slices.Contains(s.OKExitCodes, exitCode)
	case s.call.ByModel:
		return exitCode < process.LeastSignalCode || len(s.writable) == 0
	}
	return exitCode == 0
}

// lastWords ends an error with the end of each output.
func lastWords(result process.Result) string {
	var words []string
	for _, output := range []string{string(result.StdoutEnd), string(result.StderrEnd)} {
		if output = strings.TrimSpace(output); len(output) > lastWordsBytes {
			output = "…" + output[len(output)-lastWordsBytes:]
		}
		if output != "" {
			words = append(words, strings.ToValidUTF8(output, ""))
		}
	}
	if words == nil {
		return ""
	}
	return " Its last output:\n" + strings.Join(words, "\n")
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
