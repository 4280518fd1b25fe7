package cli_test

import (
	"bufio"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

// Under nohup, the commands would inherit an ignored SIGHUP. They do not inherit a handler.
func init() {
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
}

// startUnread starts a command whose output is read only as the test chooses.
func (w workspace) startUnread(line string) (cmd *exec.Cmd, reader *os.File) {
	w.Helper()
	reader, writer, err := os.Pipe()
	w.check(err)
	defer writer.Close()
	cmd = w.command(line, nil)
	cmd.Stdout, cmd.Stderr = writer, writer
	w.check(cmd.Start())
	w.Cleanup(func() { _ = cmd.Process.Kill() })
	return cmd, reader
}

func TestLosingTheTerminalOrTheReaderKeepsTheCallsInFlight(t *testing.T) {
	t.Parallel()
	for name, signals := range map[string][]os.Signal{
		"a closed terminal": {syscall.SIGHUP, syscall.SIGHUP, syscall.SIGTERM},
		"Ctrl-C under tee":  {os.Interrupt},
		"head":              nil,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, 8)
			w.write("pipelines/brief.yaml", "steps: [{agent: helper, budget: {max_tokens: 300}}]")
			overspend, answer := make(chan struct{}), make(chan struct{})
			w.model.SetScript(func(r modeltest.Request) modeltest.Answer {
				if r.Number == 1 && signals == nil {
					// A ticket that fails its budget makes the command print a line, and so notice that its reader has gone.
					return modeltest.Answer{Hold: overspend, Usage: protocol.Usage{Input: 200, Output: 150}}
				}
				return modeltest.Answer{Hold: answer}
			})
			cmd, reader := w.startUnread("batch run brief --tickets tickets.jsonl --concurrency 2")
			first, err := bufio.NewReader(reader).ReadString('\n')
			w.check(err)
			id := idPattern.FindString(first)
			w.awaitCalls(2)
			reader.Close()
			close(overspend)
			for _, sent := range signals {
				w.check(cmd.Process.Signal(sent))
			}
			rig.Eventually(t, "the pause", func() bool { return w.run(0, "batch show --json", id).batch().Pause != nil })
			close(answer)
			_ = cmd.Wait()
			wantEqual(t, "exit code", cmd.ProcessState.ExitCode(), 3)
			batch := w.run(0, "batch show --json", id).batch()
			wantEqual(t, "cost", batch.Cost, w.model.Bill())
			wantEqual(t, "tickets that ended", 8-batch.Counts.Pending, len(w.model.Requests()))
		})
	}
}

func TestAHangUpSavesAChatsTurnAndStopsAServer(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 0)
	release := w.holdAfter(0)
	chat := w.typing("hello", "and again").start("chat helper")
	w.awaitCalls(1)
	w.check(syscall.Kill(chat.PID(), syscall.SIGHUP))
	rig.Eventually(t, "the pause", func() bool { return parse[[]protocol.RunView](w.run(0, "run list --json"))[0].Pause != nil })
	release()
	w.exits(chat, 130)
	wantEqual(t, "cost", parse[[]protocol.RunView](w.run(0, "run list --json"))[0].Cost, w.model.Bill())
	w.wantCalls(1)

	server := w.serve("serve")
	w.check(syscall.Kill(server.PID(), syscall.SIGHUP))
	w.exits(server, 0).says("msg=stopped")
}

func TestNohupKeepsTheWorkGoing(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, 3)
	release := w.holdAfter(0)
	cmd := w.command("batch run helper --tickets tickets.jsonl --concurrency 1", nil)
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `trap '' HUP; exec "$0" "$@"`}, cmd.Args...)
	process := rig.Start(t, cmd)
	w.awaitCalls(1)
	w.check(syscall.Kill(process.PID(), syscall.SIGHUP))
	release()
	w.exits(process, 0)
	w.wantCalls(3)
}
