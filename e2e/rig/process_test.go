package rig

import (
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestAProcessTakesSignals(t *testing.T) {
	t.Parallel()
	p := Start(t, exec.Command("sh", "-c", `trap 'echo leaving >&2; exit 3' TERM; echo ready; while :; do sleep 0.05; done`))
	p.AwaitOutput("ready")
	p.Freeze()
	p.Freeze()
	p.Term()
	if p.Exited() {
		t.Fatal("a frozen process acted on SIGTERM")
	}
	p.Thaw()
	if code := p.Wait(); code != 3 || p.Stdout() != "ready\n" || p.Output() != "ready\nleaving\n" {
		t.Errorf("exit code %d, standard output %q, all output %q", code, p.Stdout(), p.Output())
	}
}

// The test runs itself as a child, which starts a server and is then killed.
func TestNothingOutlivesTheTestBinary(t *testing.T) {
	const role = "RIG_DOOMED"
	t.Parallel()
	if os.Getenv(role) != "" {
		server := StartRedis(t, RedisOptions{})
		server.Freeze()
		_, err := io.WriteString(os.Stdout, server.Address+"\n"+server.args[0]+"\nstarted\n")
		Must(t, err)
		server.Wait()
	}
	cmd := exec.Command(os.Args[0], "-test.run="+t.Name())
	cmd.Env = append(os.Environ(), role+"=1")
	child := Start(t, cmd)
	child.AwaitOutput("started")
	lines := strings.Split(child.Stdout(), "\n")
	child.Kill()

	Eventually(t, "the server's port to be free and its files gone", func() bool {
		listener, err := net.Listen("tcp", lines[0])
		if err != nil {
			return false
		}
		listener.Close()
		_, err = os.Stat(lines[1])
		return os.IsNotExist(err)
	})
}
