//go:build amd64 || arm64

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"agentfleet/internal/tool/process"
)

const (
	// isolatedUser is the worker's user as an isolated command sees it. It is not root, as which many programs refuse to run.
	isolatedUser = 1000
	isolatedHome = "/home/agent"
)

// A command that has the network gets the worker's way to it: the authorities that the worker trusts, and its proxies.
var (
	authorityVariables = []string{"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "CARGO_HTTP_CAINFO"}
	proxyVariables     = []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"}
)

// CheckIsolation says why no command can be isolated here, as a tool.MissingError. It tries one in scratch, which
// must be an empty folder on the file system that later commands use.
func CheckIsolation(ctx context.Context, scratch string) error {
	if err := errors.Join(Check(nil), checkPrivate(scratch)); err != nil {
		return err
	}
	command := Command{Script: "exit 0", Scratch: scratch, Dir: filepath.Join(scratch, "empty"), Isolation: &Isolation{Home: filepath.Join(scratch, "empty")}}
	command.Readable = []string{command.Dir}
	if err := os.Mkdir(command.Dir, 0o700); err != nil {
		return err
	}
	_, err := Run(ctx, command, process.Limits{Timeout: time.Minute, OutputBytes: 1 << 10})
	if err == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	cause := strings.TrimPrefix(err.Error(), refusal("").Error())
	if strings.Contains(cause, "overlay") {
		return refusal("%s; set worker.cache_dir to a folder on a local disk, which in a container means a volume", cause)
	}
	return refusal("a checkout's commands need user namespaces (%s). On Ubuntu, set the sysctl kernel.apparmor_restrict_unprivileged_userns to 0; "+
		"in Docker, give --security-opt seccomp=unconfined, apparmor=unconfined and systempaths=unconfined", cause)
}

// attributes start the sandbox's entry in new namespaces, with the capabilities that building its root takes.
// Those count only inside the namespaces, and the entry drops them before it starts the command.
func (i *Isolation) attributes() *syscall.SysProcAttr {
	namespaces := uintptr(unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS)
	if !i.Network {
		namespaces |= unix.CLONE_NEWNET
	}
	return &syscall.SysProcAttr{
		Cloneflags:  namespaces,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: isolatedUser, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: isolatedUser, HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN},
	}
}

func (i *Isolation) authorities() (files []string) {
	for _, name := range authorityVariables {
		if i.Network {
			files = append(files, os.Getenv(name))
		}
	}
	return files
}

// environment is that of a command that runs in dir.
func (i *Isolation) environment(dir string) []string {
	var path []string
	for _, programs := range []string{".venv/bin", "node_modules/.bin"} {
		if _, absent := os.Lstat(filepath.Join(i.Installed, programs)); absent == nil && i.Installed != "" {
			path = append(path, filepath.Join(inside(dir), programs))
		}
	}
	for _, dir := range slices.Concat(i.Toolchain, []string{isolatedHome + "/.local", isolatedHome + "/go", isolatedHome + "/.cargo"}) {
		path = append(path, dir+"/bin")
	}
	// CI keeps test runners from waiting for a terminal. Python's caches would join the change where no .gitignore names them.
	env := []string{
		"PATH=" + strings.Join(append(path, searchPath), ":"), "HOME=" + isolatedHome, "USER=agent", "TMPDIR=/tmp", "CI=true", "PYTHONDONTWRITEBYTECODE=1",
	}
	for _, name := range slices.Concat(authorityVariables, proxyVariables) {
		// A proxy's address may hold a password, and is then passed only if the resource's env names it.
		if value := os.Getenv(name); i.Network && value != "" && !strings.Contains(value, "@") {
			env = append(env, name+"="+value)
		}
	}
	return append(env, i.Secrets...)
}

// isolate runs in the sandbox's entry. It moves the process to a root of its own, and rewrites the policy's paths to match.
func (p *policy) isolate() error {
	if !p.Isolation.Network {
		if err := raiseLoopback(); err != nil {
			return fmt.Errorf("start the loopback: %w", err)
		}
	}
	r := newRoot(p.Scratch)
	r.addSystem(p.Isolation.Network, p.Authorities)
	if p.Isolation.KeepHome {
		r.bind(p.Isolation.Home, isolatedHome, readWrite)
	} else {
		r.overlay(p.Isolation.Home, filepath.Join(p.Scratch, homeName), isolatedHome)
	}
	for _, dir := range p.Isolation.Toolchain {
		r.bind(dir, dir, readOnly)
	}
	for _, dir := range slices.Concat(p.Readable, p.Writable) {
		if dir == p.Dir && p.Isolation.Installed != "" {
			r.overlay(p.Isolation.Installed, dir, inside(dir))
		} else {
			r.bind(dir, inside(dir), readWrite)
		}
	}
	writable := []string{isolatedHome, "/tmp", "/dev"}
	for _, dir := range p.Writable {
		writable = append(writable, inside(dir))
	}
	p.Readable, p.Writable = []string{"/"}, writable
	return r.enter(inside(p.Dir))
}

// inside gives the path at which an isolated command sees one of its folders.
func inside(dir string) string { return filepath.Join(Work, filepath.Base(dir)) }

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
