//go:build amd64 || arm64

package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	landlocksys "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"agentfleet/internal/tool/process"
	"agentfleet/protocol"
)

const (
	// leastABI is the first Landlock that can forbid truncating a file, in Linux 6.2.
	leastABI = 3
	// signalABI is the first Landlock that keeps signals inside the sandbox, in Linux 6.12.
	signalABI = 6

	// homeName cannot clash with a resource's copy in the scratch folder, since no resource's name has a dot.
	homeName = ".home"

	shell      = "/bin/sh"
	searchPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/go/bin"
)

var (
	// systemDirs is not all of /usr, since images keep applications in /usr/src and their settings in /usr/local/etc.
	systemDirs = []string{
		"/bin", "/sbin", "/lib", "/lib32", "/lib64",
		"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/include", "/usr/share",
		"/usr/local/bin", "/usr/local/sbin", "/usr/local/lib", "/usr/local/libexec", "/usr/local/include", "/usr/local/share", "/usr/local/go",
	}
	systemFiles = []string{
		"/etc/ld.so.cache", "/etc/localtime", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/ssl/openssl.cnf",
		"/dev/zero", "/dev/random", "/dev/urandom",
	}
)

// Check says why no command can be confined here, as a tool.MissingError. The resources' own folders, with
// their hidden files, must be out of a command's reach.
func Check(resources map[string]protocol.Resource) error {
	if err := checkKernel(kernelABI()); err != nil {
		return err
	}
	if _, err := os.Stat(shell); err != nil {
		return refusal("there is no %s; use an image that has a shell", shell)
	}
	workingDir, _ := os.Getwd()
	private := []string{os.TempDir(), workingDir}
	for _, resource := range resources {
		if resource.Git == nil {
			private = append(private, resource.Path)
		}
	}
	return checkPrivate(private...)
}

func checkPrivate(private ...string) error {
	for _, dir := range private {
		for _, system := range systemDirs {
			if below, err := filepath.Rel(physical(system), physical(dir)); err == nil && filepath.IsLocal(below) {
				return refusal("%s is inside %s, which every command may read; move it elsewhere", dir, system)
			}
		}
	}
	return nil
}

func physical(dir string) string {
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		return resolved
	}
	return dir
}

// kernelABI is 0 where there is no Landlock.
func kernelABI() int {
	abi, _ := landlocksys.LandlockGetABIVersion()
	return max(abi, 0)
}

func checkKernel(abi int) error {
	if abi < leastABI {
		return refusal("it needs Linux 6.2 or later with Landlock turned on and allowed by the container "+
			"(Landlock version %d, where this one offers %d); use such a worker, or the file and git tools", leastABI, abi)
	}
	return nil
}

// Run runs a command as process.Run does. It is never run unconfined.
func Run(ctx context.Context, command Command, limits process.Limits) (*process.Result, error) {
	return runWith(ctx, kernelABI(), command, limits)
}

func runWith(ctx context.Context, abi int, command Command, limits process.Limits) (*process.Result, error) {
	if err := checkKernel(abi); err != nil {
		return &process.Result{}, err
	}
	home := filepath.Join(command.Scratch, homeName)
	self, err := process.Self()
	if err := errors.Join(err, os.Mkdir(home, 0o700)); err != nil {
		return &process.Result{}, err
	}
	p := policy{ABI: abi, Readable: command.Readable, Writable: command.Writable, Dir: command.Dir, Scratch: command.Scratch, Isolation: command.Isolation}
	spec := process.Spec{Path: self, Dir: command.Dir, Scratch: command.Scratch, Env: []string{"LANG=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1"}}
	if command.Isolation == nil {
		p.Writable, spec.Env = append([]string{home}, p.Writable...), append(spec.Env, "PATH="+searchPath, "HOME="+home, "TMPDIR="+home)
	} else {
		p.Authorities = command.Isolation.authorities()
		spec.Attributes, spec.Env = command.Isolation.attributes(), append(spec.Env, command.Isolation.environment(command.Dir)...)
	}
	rules, err := json.Marshal(p)
	if err != nil {
		return &process.Result{}, err
	}
	spec.Args = append([]string{entryName, string(rules), command.Script}, command.Env...)
	result, err := process.Run(ctx, spec, nil, limits)
	// The error is not a MissingError, since a command can print the same text and must not be able to pause a batch.
	if why, failed := bytes.CutPrefix(result.Stderr.Start, []byte(entryName+": ")); failed && result.ExitCode == exitUnconfined {
		return &process.Result{}, errors.New(refusal("%.500q", why).Error())
	}
	return result, err
}
