//go:build amd64 || arm64

package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// The attributes of a mount. A read-only mount also keeps a file's mode and times, which Landlock does not.
const (
	readWrite = unix.MOUNT_ATTR_NOSUID
	readOnly  = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_RDONLY
)

// sharedFiles are patterns for what compilers and package managers need beside systemDirs. None holds a credential.
var sharedFiles = []string{
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/os-release", "/etc/protocols", "/etc/services", "/etc/mime.types",
	"/etc/ssl/openssl.cnf", "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/pki/tls/certs", "/etc/pki/ca-trust", "/etc/ca-certificates",
	"/etc/java*", "/etc/maven/m2.conf", "/etc/maven/logging", "/etc/python3*", "/etc/fonts",
	"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom",
}

// root builds the file system of an isolated command. It holds nothing of the worker's but what is mounted in it, so no
// path leads to the worker's files or to its Unix sockets. The first error stops all later steps.
type root struct {
	dir, scratch string
	err          error
}

func newRoot(scratch string) *root {
	r := &root{dir: filepath.Join(scratch, ".root"), scratch: scratch}
	r.do("make the mounts private", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") })
	r.mount("tmpfs", "/", 0, "mode=0755")
	return r
}

func (r *root) do(what string, step func() error) {
	if r.err != nil {
		return
	}
	if err := step(); err != nil {
		r.err = fmt.Errorf("%s: %w", what, err)
	}
}

// addSystem adds all but the command's own folders. authorities are files of certificates, which may be anywhere.
func (r *root) addSystem(network bool, authorities []string) {
	patterns := slices.Concat(systemDirs, sharedFiles)
	if network {
		patterns = append(patterns, "/etc/resolv.conf", "/etc/hosts")
	} else {
		r.write("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n")
	}
	for _, pattern := range patterns {
		names, _ := filepath.Glob(pattern) // The patterns are well formed.
		for _, name := range names {
			// Where /bin is a link to usr/bin it stays one, since the links inside it are relative.
			if target, err := os.Readlink(name); err == nil && filepath.Dir(name) == "/" {
				r.link(target, name)
			} else if _, err := os.Stat(name); err == nil {
				r.bind(name, name, readOnly)
			}
		}
	}
	r.write("/etc/passwd", fmt.Sprintf("agent:x:%d:%[1]d::%s:%s\n", isolatedUser, isolatedHome, shell))
	r.write("/etc/group", fmt.Sprintf("agent:x:%d:\n", isolatedUser))
	r.mount("proc", "/proc", unix.MS_RDONLY|unix.MS_NOEXEC, "")
	r.mount("tmpfs", "/dev/shm", 0, "size=256m")
	r.link("/proc/self/fd", "/dev/fd")
	for number, name := range []string{"stdin", "stdout", "stderr"} {
		r.link(fmt.Sprint("fd/", number), "/dev/"+name)
	}
	r.bind(r.temporary(), "/tmp", readWrite)
	for _, file := range authorities {
		_, absent := os.Lstat(r.dir + file)
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() && filepath.IsAbs(file) && absent != nil {
			r.bind(file, file, readOnly)
		}
	}
}

// temporary makes a folder in the scratch folder. Its name starts with a dot, as no resource's does.
func (r *root) temporary() (dir string) {
	r.do("make a temporary folder", func() (err error) {
		dir, err = os.MkdirTemp(r.scratch, ".")
		return err
	})
	return dir
}

func (r *root) write(name, text string) {
	r.do("write "+name, func() error {
		return cmp.Or(os.MkdirAll(filepath.Dir(r.dir+name), 0o755), os.WriteFile(r.dir+name, []byte(text), 0o644))
	})
}

func (r *root) link(target, name string) {
	r.do("link "+name, func() error { return os.Symlink(target, r.dir+name) })
}

func (r *root) mount(kind, at string, flags uintptr, options string) {
	r.do("mount "+kind+" at "+at, func() error {
		return cmp.Or(os.MkdirAll(r.dir+at, 0o755), unix.Mount(kind, r.dir+at, kind, flags|unix.MS_NOSUID|unix.MS_NODEV, options))
	})
}

func (r *root) bind(source, at string, attributes uint64) {
	if info, err := os.Stat(source); err == nil && !info.IsDir() {
		r.write(at, "")
	} else {
		r.do("make "+at, func() error { return cmp.Or(err, os.MkdirAll(r.dir+at, 0o755)) })
	}
	r.do("mount "+at, func() error { return unix.Mount(source, r.dir+at, "", unix.MS_BIND|unix.MS_REC, "") })
	r.do("restrict "+at, func() error {
		return unix.MountSetattr(unix.AT_FDCWD, r.dir+at, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes})
	})
}

// overlay shows two folders as one, and sends all changes to the upper. The options name the folders by descriptors,
// since a path may hold a comma or a colon.
func (r *root) overlay(lower, upper, at string) {
	// Without volatile, the end of each command would wait for the whole disk to be synced.
	options := []string{"userxattr", "volatile"}
	for option, dir := range map[string]string{"lowerdir": lower, "upperdir": upper, "workdir": r.temporary()} {
		fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
		defer unix.Close(fd)
		r.do("open "+option, func() error { return err })
		options = append(options, fmt.Sprintf("%s=/proc/self/fd/%d", option, fd))
	}
	r.mount("overlay", at, 0, strings.Join(options, ","))
}

// enter makes the new root the process's own, and lets go of the old one.
func (r *root) enter(dir string) error {
	r.do("enter the new root", func() error { return cmp.Or(unix.Chdir(r.dir), unix.PivotRoot(".", ".")) })
	r.do("leave the old root", func() error { return unix.Unmount(".", unix.MNT_DETACH) })
	r.do("seal the new root", func() error {
		return errors.Join(unix.MountSetattr(unix.AT_FDCWD, "/", 0, &unix.MountAttr{Attr_set: readOnly}), unix.Sethostname([]byte("localhost")), unix.Chdir(dir))
	})
	return r.err
}
