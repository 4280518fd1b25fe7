package builtin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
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
	"agentfleet/protocol"
)

const (
	defaultShellSeconds = 60
	// shellOutputBytes leaves room for both outputs and JSON's escapes.
	shellOutputBytes = 1 << 20
	// lastOutputBytes is how much of each output an error repeats. A step's error has room for both.
	lastOutputBytes = 700
	// mostVariableBytes is below the 128 KiB that Linux allows a variable.
	mostVariableBytes = 120 << 10
)

var shellRun = Definition{
	Name: protocol.ShellTool, Effect: protocol.EffectRead, Needs: Needs{Resource: true}, run: withArguments(runShell), prepare: prepareShell,
	Description: "Runs a command with sh, in a fresh copy of the folder that has no .git, no secrets and nothing that git ignores. " +
		"Use relative paths; any other folders are at ../NAME. There is no network. When the command ends, so does all that it started. " +
		"Files that it changed in a writable folder are then saved, all or none; nothing else lasts to the next call.",
	inCheckout: "Runs a command with sh, at the top of the checkout. The project's dependencies are installed, and only this tool sees them. " +
		"There is no network but localhost, and no .git or secret file. When the command ends, so does all that it started. " +
		"Files that it added, changed or removed in a writable checkout become part of the change, unless git ignores them or they " +
		"are compiled programs. Nothing else lasts to the next call. Put scratch files in /tmp. Any other folders are at ../NAME.",
	Parameters: objectSchema(`"command":{"type":"string","minLength":1,"maxLength":30000},`+
		`"env":{"type":"object","propertyNames":{"pattern":"^[A-Za-z_][A-Za-z0-9_]*$"},"description":"Environment variables for the command"},`+
		`"ok_exit_codes":{"type":"array","minItems":1,"items":{"type":"integer","minimum":0,"maximum":255},`+
		`"description":"With any other exit code, the call fails and saves nothing"},`+
		`"timeout_seconds":{"type":"integer","minimum":1,"maximum":600,"description":"60 by default"},`+resourceParameter, `"command"`),
	Output: objectSchema(`"exit_code":{"type":"integer"},"stdout":{"type":"string"},"stderr":{"type":"string"},"truncated":{"type":"boolean"},`+
		`"saved":`+textsSchema+`,"removed":`+textsSchema+`,"not_saved":`+textsSchema, `"exit_code","stdout","stderr","truncated"`),
}

// prepareShell gives shell.run its effect, and checks that this worker has a sandbox.
func prepareShell(u use, shell *tool.Tool) error {
	shell.Effect = u.effectOfChanges()
	shell.AlsoReads = shell.Effect != protocol.EffectRead
	return sandbox.Check(u.Toolbox.Resources)
}

type shellArguments struct {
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
	// Removed is used in a checkout. In a folder, Saved lists the removed files too.
	Removed  []string `json:"removed,omitempty"`
	NotSaved []string `json:"not_saved,omitempty"`
}

// shellCall is one use of shell.run. It saves all of a command's changes or none, so a call that fails may be repeated.
type shellCall struct {
	shellArguments
	use
	folders, writable []*folder.Folder
	variables         []string
}

func runShell(ctx context.Context, u use, a shellArguments) (_ tool.Output, err error) {
	s := shellCall{shellArguments: a, use: u}
	if s.variables, err = variablesOf(a.Env); err != nil {
		return tool.Output{}, err
	}
	for _, name := range u.resources {
		opened, err := u.open(ctx, name, u.isWritable(name))
		if err != nil {
			return tool.Output{}, err
		}
		defer opened.Close()
		if s.folders = append(s.folders, opened); opened.Writable {
			s.writable = append(s.writable, opened)
		}
	}

	// Commands run concurrently, and take the lock only to save. A command whose changes conflict with another's
	// has touched only its copy, so it runs again, this time under the lock.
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
	command := sandbox.Command{Script: s.Command, Env: s.variables}
	var installation tool.Installation
	var err error
	if git := s.Toolbox.Resources[s.resource].Git; git != nil {
		if installation, err = s.Checkouts.Installation(ctx, s.resource); err != nil {
			return tool.Output{}, err
		}
		command.Isolation = &sandbox.Isolation{Installed: installation.Files, Home: installation.Home, Toolchain: git.Toolchain}
	}
	scratch, err := os.MkdirTemp(installation.Scratch, "agentfleet-shell-")
	if err != nil {
		return tool.Output{}, &tool.MissingError{Message: fmt.Sprintf("shell.run needs a temporary folder (%v); set TMPDIR to one", err)}
	}
	defer sandbox.Remove(scratch)

	command.Scratch, command.Dir = scratch, filepath.Join(scratch, s.resource)
	copies := map[*folder.Folder]*folder.Copy{}
	for _, f := range s.folders {
		dir := filepath.Join(scratch, f.Name)
		if err := os.Mkdir(dir, 0o700); err != nil {
			return tool.Output{}, err
		}
		root, err := os.OpenRoot(dir)
		if err != nil {
			return tool.Output{}, err
		}
		defer root.Close()
		if copies[f], err = f.CopyTo(ctx, root); err != nil {
			return tool.Output{}, err
		}
		if f.Name == s.resource {
			copies[f].Installed = installation.Files
		}
		if f.Writable {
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
		return tool.Output{}, fmt.Errorf("%s, and no file was changed.%s", err.Error(), lastOutput(result))
	case err != nil:
		return tool.Output{}, err
	case !s.accepts(result.ExitCode):
		return tool.Output{}, fmt.Errorf("the command failed with exit code %d, and no file was changed (ok_exit_codes lists the codes that are fine).%s",
			result.ExitCode, lastOutput(result))
	}
	answer := shellAnswer{
		ExitCode: result.ExitCode, Stdout: string(result.Stdout.Start), Stderr: string(result.Stderr.Start), Truncated: result.Stdout.Cut || result.Stderr.Cut,
	}
	saw, err := s.save(ctx, copies, locked, &answer)
	if err != nil {
		return tool.Output{}, fmt.Errorf("%w. The command's exit code was %d.%s", err, result.ExitCode, lastOutput(result))
	}
	answer.Saved, answer.Removed, answer.NotSaved = firstOf(answer.Saved), firstOf(answer.Removed), firstOf(answer.NotSaved)
	output, err := structured(answer)
	// An agent repeats a command on purpose, such as a formatter after each edit, so only a step's change counts as a plain write.
	output.Saw, output.MadeChange = saw, len(answer.Saved) > 0 && !s.ByModel
	return output, err
}

// accepts lets a model judge the exit code itself, unless a signal may have left files half written.
func (s *shellCall) accepts(exitCode int) bool {
	switch {
	case s.OKExitCodes != nil:
		return slices.Contains(s.OKExitCodes, exitCode)
	case s.ByModel:
		return exitCode < process.LeastSignalCode || len(s.writable) == 0
	}
	return exitCode == 0
}

// lastOutput gives the end of standard output and of standard error, to append to an error message.
func lastOutput(result *process.Result) string {
	var ends []string
	for _, output := range []string{result.Stdout.End(), result.Stderr.End()} {
		if output = strings.TrimSpace(output); len(output) > lastOutputBytes {
			output = "…" + output[len(output)-lastOutputBytes:]
		}
		if output != "" {
			ends = append(ends, strings.ToValidUTF8(output, ""))
		}
	}
	if ends == nil {
		return ""
	}
	return " Its last output:\n" + strings.Join(ends, "\n")
}
