//go:build amd64 || arm64

package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/process"
	"agentfleet/protocol"
)

const secret = "made-up-secret"

type box struct {
	*testing.T
	abi int
	// Each of the folders has a file called "file".
	readable, writable, outside string
}

// eachKernel runs a test with all that this kernel offers, and with the least that is accepted.
func eachKernel(t *testing.T, test func(box)) {
	t.Helper()
	t.Parallel()
	if err := Check(nil); err != nil {
		t.Fatal(err)
	}
	for name, abi := range map[string]int{"this kernel": kernelABI(), "the oldest kernel": leastABI} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := box{t, abi, t.TempDir(), t.TempDir(), t.TempDir()}
			for dir, text := range map[string]string{b.readable: "readable", b.writable: "writable", b.outside: secret} {
				b.check(os.WriteFile(filepath.Join(dir, "file"), []byte(text), 0o600))
			}
			test(b)
		})
	}
}

func (b box) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// run gives the script the other folders as $readable and $outside, and returns both its outputs.
func (b box) run(script string) string {
	b.Helper()
	result, err := runWith(b.Context(), b.abi, Command{
		Script: fmt.Sprintf("readable='%s' outside='%s'\n%s", b.readable, b.outside, script),
		Dir:    b.writable, Readable: []string{b.readable}, Writable: []string{b.writable}, Scratch: b.TempDir(),
	}, process.Limits{Timeout: time.Minute, OutputBytes: 1 << 16})
	b.check(err)
	return string(result.Stdout.Start) + string(result.Stderr.Start)
}

func (b box) refuses(attempts ...string) {
	b.Helper()
	var script strings.Builder
	for _, attempt := range attempts {
		fmt.Fprintf(&script, "(%s) && echo ALLOWED || echo REFUSED\n", attempt)
	}
	if got := b.run(script.String()); strings.Count(got, "REFUSED") != len(attempts) || strings.Contains(got, secret) || strings.Contains(got, "not found") {
		b.Errorf("%s gave:\n%s", &script, got)
	}
}

func TestOrdinaryWorkSucceeds(t *testing.T) {
	eachKernel(t, func(b box) {
		got := b.run(`set -e; mkdir -p a/b; cp -p "$readable/file" a/b/x; sed -i s/read/writ/ a/b/x; touch a/new; mv a/b/x "$TMPDIR/y"
			tar cf "$HOME/t.tar" a; rm -r a; tar xf "$HOME/t.tar"; ls -l a >/dev/null; find a -type f | sort | xargs wc -c; awk '{print}' "$TMPDIR/y" >/dev/stdout
			echo 'echo ran' > s; chmod +x s; sed -i s/ran/run/ s; ./s; timeout 0.01 sleep 0.3 || echo $?
			env | cut -d= -f1 | grep -vx 'PWD\|SHLVL\|_' | sort | xargs`)
		if want := "0 a/new\nwritable\nrun\n124\nGIT_CONFIG_NOSYSTEM HOME LANG PATH TMPDIR\n"; got != want {
			b.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestFilesOutsideAreOutOfReach(t *testing.T) {
	eachKernel(t, func(b box) {
		file := filepath.Join(b.outside, "file")
		before, err := os.Stat(file)
		b.check(err)
		b.refuses(`cat "$outside/file"`, `cat ../`+filepath.Base(b.outside)+`/file`, `ls "$outside"`, `ln -s "$outside/file" soft && cat soft`,
			`ln "$outside/file" hard`, `echo >> "$outside/file"`, `echo > "$outside/new"`, `rm "$outside/file"`, `chmod 777 "$outside/file"`, `chmod 777 soft`, `chmod 700 ..`,
			`perl -e 'open(F, shift); chmod(0777, *F) or die' "$readable/file"`,
			`perl -e 'truncate(shift, 0) or die' "$outside/file"`, `echo > "$readable/file"`, `ln "$readable/file" hard`, `mv "$readable/file" moved`)
		b.run(`touch -c -d 2001-01-01 "$outside/file"`)
		after, err := os.Stat(file)
		b.check(err)
		if after.Mode() != before.Mode() || !after.ModTime().Equal(before.ModTime()) {
			b.Errorf("the file has become %v, from %v", after.Mode(), after.ModTime())
		}
	})
}

func TestAFileThatTheWorkerInheritedIsClosed(t *testing.T) {
	eachKernel(t, func(b box) {
		opened, err := os.Open(filepath.Join(b.outside, "file"))
		b.check(err)
		defer opened.Close()
		inherited, err := unix.FcntlInt(opened.Fd(), unix.F_DUPFD, 100)
		b.check(err)
		defer unix.Close(inherited)
		b.refuses(fmt.Sprintf(`perl -e 'open(F, "<&=%d") or die; print <F>'`, inherited))
	})
}

func TestOtherProcessesAreOutOfReach(t *testing.T) {
	eachKernel(t, func(b box) {
		worker := exec.CommandContext(b.Context(), "sleep", "600")
		worker.Env, worker.Dir = []string{"KEY=" + secret}, b.outside
		b.check(worker.Start())
		b.Cleanup(func() { _ = worker.Wait() })
		pid := fmt.Sprint(worker.Process.Pid)
		b.refuses("cat /proc/"+pid+"/environ", "cat /proc/"+pid+"/cmdline", "cat /proc/"+pid+"/cwd/file", fmt.Sprintf("wc -c /proc/%d/environ", os.Getpid()),
			"kill "+pid, fmt.Sprint("kill -0 ", os.Getpid()), "prlimit --pid "+pid+" --nofile=1")
		if got := b.run("sleep 600 & kill $! && echo ended"); strings.HasPrefix(got, "ended") != (b.abi >= signalABI) {
			b.Errorf("signalling its own child gave %q", got)
		}
	})
}

func TestThereIsNoNetwork(t *testing.T) {
	eachKernel(t, func(b box) {
		dir, err := os.MkdirTemp("", "sockets") //nolint:usetesting // A test's own folder has too long a name for a socket.
		b.check(err)
		defer os.RemoveAll(dir)
		tcp, err1 := net.Listen("tcp4", "127.0.0.1:0")
		udp, err2 := net.ListenPacket("udp4", "127.0.0.1:0")
		named, err3 := net.Listen("unix", dir+"/stream")
		abstract, err4 := net.Listen("unix", "@"+dir)
		datagrams, err5 := net.ListenPacket("unixgram", dir+"/datagrams")
		b.check(errors.Join(err1, err2, err3, err4, err5))
		defer func() { _ = errors.Join(tcp.Close(), udp.Close(), named.Close(), abstract.Close(), datagrams.Close()) }()
		attempts := []string{
			fmt.Sprintf(`socket(S, AF_INET, SOCK_STREAM, 0) and connect(S, pack_sockaddr_in(%d, INADDR_LOOPBACK))`, tcp.Addr().(*net.TCPAddr).Port),
			fmt.Sprintf(`socket(S, AF_INET, SOCK_DGRAM, 0) and send(S, "x", 0, pack_sockaddr_in(%d, INADDR_LOOPBACK))`, udp.LocalAddr().(*net.UDPAddr).Port),
			`socket(S, AF_UNIX, SOCK_STREAM, 0) and connect(S, pack_sockaddr_un("` + dir + `/stream"))`,
			`socket(S, AF_UNIX, SOCK_STREAM, 0) and connect(S, substr(pack_sockaddr_un("\0` + dir + `"), 0, ` + fmt.Sprint(3+len(dir)) + `))`,
			`socketpair(S, T, AF_UNIX, SOCK_DGRAM, 0) and send(S, "x", 0, pack_sockaddr_un("` + dir + `/datagrams"))`,
		}
		for i, attempt := range attempts {
			attempts[i] = "perl -MSocket -e '" + attempt + " or die $!'"
			if output, err := exec.Command("sh", "-c", attempts[i]).CombinedOutput(); err != nil {
				b.Fatalf("this test needs perl, and %s to work outside the sandbox: %s", attempts[i], output)
			}
		}
		b.refuses(attempts...)
	})
}

func TestNoProcessOutlivesTheCommand(t *testing.T) {
	eachKernel(t, func(b box) {
		pipe := filepath.Join(b.writable, "alive")
		b.check(unix.Mkfifo(pipe, 0o600))
		alive, err := os.OpenFile(pipe, os.O_RDONLY|unix.O_NONBLOCK, 0)
		b.check(err)
		defer alive.Close()
		// The command ends only when the grandchild has tried to leave, and has closed its output.
		got := b.run(`exec 3>alive; perl -MPOSIX -e 'fork and exit; setsid(); setpgid(0, 0); fork and exit; print "detached"; close STDOUT; sleep 60' | cat`)
		b.check(alive.SetReadDeadline(time.Now().Add(30 * time.Second)))
		if _, err := alive.Read(make([]byte, 1)); got != "detached" || errors.Is(err, os.ErrDeadlineExceeded) {
			b.Errorf("got %q, and from the pipe %v", got, err)
		}
	})
}

func TestItIsRefusedWhereItCannotConfine(t *testing.T) {
	t.Parallel()
	_, oldKernel := runWith(t.Context(), leastABI-1, Command{Script: "true"}, process.Limits{})
	for want, err := range map[string]error{
		"Linux 6.2 or later": oldKernel,
		"inside /usr/share":  Check(map[string]protocol.Resource{"site": {Path: "/usr/share/site"}}),
	} {
		if _, missing := errors.AsType[*tool.MissingError](err); !missing || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	dir := t.TempDir()
	_, err := Run(t.Context(), Command{Script: "echo > ran", Dir: dir, Scratch: dir, Writable: []string{dir, dir + "/none"}}, process.Limits{Timeout: time.Minute, OutputBytes: 1000})
	if _, absent := os.Stat(dir + "/ran"); err == nil || !strings.Contains(err.Error(), "cannot be confined") || absent == nil {
		t.Errorf("with rules that cannot be applied: %v", err)
	}
}
