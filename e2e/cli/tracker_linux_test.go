package cli_test

import (
	"fmt"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"agentfleet/internal/ticket/tracker/trackertest"
)

// typeAt runs a command on a terminal at which the answers have been typed, and returns what the terminal showed.
func (w workspace) typeAt(line, answers string) string {
	w.Helper()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	w.check(err)
	defer keyboard.Close()
	w.check(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	w.check(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	w.check(err)
	_, err = keyboard.WriteString(answers)
	w.check(err)

	cmd := w.command(line, nil)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	w.check(cmd.Start())
	terminal.Close()
	// Reading ends in an error once the command has gone.
	shown, _ := io.ReadAll(keyboard)
	if err := cmd.Wait(); err != nil {
		w.Fatalf("%v\n%s", err, shown)
	}
	return string(shown)
}

func TestATerminalIsAskedAboutEachWrite(t *testing.T) {
	t.Parallel()
	w, site := withTracker(t, trackertest.DataCenter, 5)
	apply := w.run(0, "batch run helper --comment --tickets", site.Source()).advice()
	const endOfInput = "\x04"
	wantText(t, w.typeAt(apply, "\nmaybe\nYes\nr\n"+endOfInput), "Post to OPS-4?", "1 posted, 1 rejected, 3 staged")
	wantEqual(t, "comments on OPS-2", len(site.Issue(2).Comments), 1)
	wantText(t, w.typeAt(apply, "n\na\n"), site.Page(5), "3 posted, 1 rejected, 1 staged")
	wantEqual(t, "writes", len(site.Writes()), 3)
}
