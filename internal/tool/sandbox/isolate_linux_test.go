//go:build amd64 || arm64

package sandbox

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"agentfleet/internal/tool/process"
)

// isolated runs a script in a fresh checkout named repo, and returns both its outputs.
func (b box) isolated(isolation Isolation, script string) string {
	b.Helper()
	scratch := b.TempDir()
	defer Remove(scratch)
	dir := filepath.Join(scratch, "repo")
	b.check(os.Mkdir(dir, 0o700))
	isolation.Installed, isolation.Home = b.readable, b.writable
	result, err := runWith(b.Context(), b.abi, Command{Script: script, Dir: dir, Writable: []string{dir}, Scratch: scratch, Isolation: &isolation},
		process.Limits{Timeout: time.Minute, OutputBytes: 1 << 16})
	b.check(err)
	return string(result.Stdout.Start) + string(result.Stderr.Start)
}

func (b box) expect(got, want string) {
	b.Helper()
	if got != want {
		b.Errorf("got %q, want %q", got, want)
	}
}

// listen starts a server of the test's own, which no isolated command may reach.
func (b box) listen(network, address string) string {
	listener, err := net.Listen(network, address)
	b.check(err)
	b.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func dial(kind, peer string) string {
	return fmt.Sprintf(`perl -MIO::Socket -e 'print IO::Socket::%s => %s) ? "reached\n" : "refused\n"';`, kind, peer)
}

func dialTCP(address string) string { return dial("INET->new(PeerAddr", `q{`+address+`}`) }

func TestAnIsolatedCommandHasItsOwnLoopbackAndNoOtherNetwork(t *testing.T) {
	eachKernel(t, func(b box) {
		address := b.listen("tcp", "127.0.0.1:0")
		// The worker's server has the same port, so binding it shows that the loopback is another one.
		b.expect(b.isolated(Isolation{}, dialTCP(address)+`perl -MIO::Socket -e '
			$tcp = IO::Socket::INET->new(LocalAddr => q{`+address+`}, Listen => 1) or die $!; IO::Socket::INET->new("localhost:" . $tcp->sockport) or die $!; $tcp->accept or die $!;
			$unix = IO::Socket::UNIX->new(Local => "/tmp/s", Listen => 1) or die $!; IO::Socket::UNIX->new("/tmp/s") or die $!; print "served\n"'
			tail -n +2 /proc/net/route | wc -l`), "refused\nserved\n0\n")
	})
}

func TestOnlyASetupHasTheNetworkAndNoCommandHasTheWorkersUnixSockets(t *testing.T) {
	eachKernel(t, func(b box) {
		dir, err := os.MkdirTemp("", "") //nolint:usetesting // The test's own folder has too long a path for a socket.
		b.check(err)
		defer os.RemoveAll(dir)
		sockets := dial("UNIX->new(Peer", `q{`+b.listen("unix", dir+"/s")+`}`) + dial("UNIX->new(Peer", `"\0`+b.listen("unix", "@"+filepath.Base(dir))[1:]+`"`)
		b.expect(b.isolated(Isolation{}, sockets), "refused\nrefused\n")
		b.expect(b.isolated(Isolation{Network: true}, sockets+dialTCP(b.listen("tcp", "127.0.0.1:0"))), "refused\nrefused\nreached\n")
	})
}

func TestAnIsolatedCommandSeesNothingOfTheWorker(t *testing.T) {
	eachKernel(t, func(b box) {
		for _, attempt := range []string{
			`ls ` + b.outside, `ls /proc/1/root` + b.outside, `cat /proc/1/environ`, `grep -a 'test[.]timeout' /proc/[0-9]*/cmdline`,
			`cat /etc/shadow`, `touch /usr/bin/new`, `chmod 755 /usr/bin`, `touch /usr/bin`, `chmod 666 /dev/null`, `echo x > /etc/passwd`, `mkdir /work/other`,
			`echo x > /proc/sys/kernel/hostname`, `unshare -U true`, `grep -v '0000000000000000' /proc/self/status | grep 'Cap\(Eff\|Prm\|Amb\)'`,
		} {
			if got := b.isolated(Isolation{}, "("+attempt+") && echo ALLOWED || echo REFUSED"); !strings.Contains(got, "REFUSED") || strings.Contains(got, "not found") {
				b.Errorf("%s gave: %s", attempt, got)
			}
		}
	})
}

func TestWhatIsInstalledIsSharedAndNeverChanged(t *testing.T) {
	eachKernel(t, func(b box) {
		const script = `pwd; cat file ~/file; echo; echo spoiled > file; echo spoiled > ~/file; touch -d 2001-02-03 file; date -r file +%F; id -un`
		for range 2 {
			b.expect(b.isolated(Isolation{}, script), "/work/repo\nreadablewritable\n2001-02-03\nagent\n")
		}
		b.isolated(Isolation{KeepHome: true}, `printf kept > ~/file`)
		b.expect(b.isolated(Isolation{}, `cat ~/file`), "kept")
	})
}

func TestAToolchainIsOnThePathAndReadOnly(t *testing.T) {
	eachKernel(t, func(b box) {
		b.check(os.Mkdir(filepath.Join(b.outside, "bin"), 0o700))
		b.check(os.WriteFile(filepath.Join(b.outside, "bin", "compile"), []byte("#!/bin/sh\necho compiled"), 0o700))
		b.expect(b.isolated(Isolation{Toolchain: []string{b.outside}}, `compile; rm "$(command -v compile)" 2>/dev/null || echo kept`), "compiled\nkept\n")
	})
}

func TestIsolationIsTriedBeforeItIsNeeded(t *testing.T) {
	scratch := t.TempDir()
	defer Remove(scratch)
	if err := CheckIsolation(t.Context(), scratch); err != nil {
		t.Fatal(err)
	}
	if err := CheckIsolation(t.Context(), "/usr/share/agentfleet"); err == nil || !strings.Contains(err.Error(), "every command may read") {
		t.Errorf("got %v for a cache in a system folder", err)
	}
}
