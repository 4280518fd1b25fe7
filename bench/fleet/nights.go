package fleet

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"agentfleet/bench/export"
	"agentfleet/bench/measure"
	"agentfleet/bench/report"
	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
)

const nightlyTickets = 1000

// nightly is a workspace whose export is scanned night after night.
type nightly struct {
	engine
	server []string
}

func (b Binary) nightly(tb rig.TB, embedded bool) nightly {
	options := provider(judge)
	options.ContextTokens = 200_000
	n := nightly{engine: b.start(tb, cluster.Options{Embedded: embedded, Model: options})}
	if !embedded {
		n.server = []string{"--server", "http://" + n.AddServe().Address}
	}
	return n
}

// run runs a command to its end, and returns its output and its peak memory in millions of bytes.
func (n nightly) run(args ...string) (stdout string, peakMB float64) {
	process := n.Command(nil, append(args, n.server...)...)
	// The system's own record of a child's peak starts from this process's size, so the peak is read while the command lives.
	for ; !process.Exited(); time.Sleep(5 * time.Millisecond) {
		if proc, err := procfs.NewProc(process.PID()); err == nil {
			status, _ := proc.NewStatus() // A command that has just ended has no status, and its last reading stands.
			peakMB = max(peakMB, float64(status.VmHWM)/1e6)
		}
		rig.Must(n.tb, n.tb.Context().Err())
	}
	if process.Wait() != 0 {
		n.tb.Fatalf("agentfleet %v failed", args)
	}
	return process.Stdout(), peakMB
}

// scan scans the export as it is after some nights of edits.
func (n nightly) scan(editedNights int) (cost measure.Cost, peakMB float64) {
	n.Write("Jira.csv", export.Edited(nightlyTickets, editedNights))
	cost = measure.Time(n.tb, func() {
		_, peakMB = n.run("batch", "run", "sprint-scan", "--tickets", "Jira.csv", "--changed", "--comment", "--report", "report.md", "--max-cost", "10000")
	})
	return cost, peakMB
}

func (n nightly) stagedPerTicket() float64 {
	var writes []json.RawMessage
	listed, _ := n.run("run", "writes", "--json")
	rig.Must(n.tb, json.Unmarshal([]byte(listed), &writes))
	return float64(len(writes)) / nightlyTickets
}

func (n nightly) storeFile() string { return filepath.Join(n.Dir, ".agentfleet", "store.db") }

// bytes gives the embedded store's blocks on disk, since the file's length grows in steps of 16 MiB.
func (n nightly) bytes() float64 {
	if n.Redis != nil {
		return n.storedBytes()
	}
	var file syscall.Stat_t
	rig.Must(n.tb, syscall.Stat(n.storeFile(), &file))
	return float64(file.Blocks * 512)
}

// quietNights measures the growth of a store over the nights that follow a first scan, when no ticket changes.
func (b Binary) quietNights(tb rig.TB, figures *report.Figures, subject string, nights int) {
	n := b.nightly(tb, subject == report.ScanEmbedded)
	n.scan(0)
	before, calls := n.bytes(), len(n.Model.Requests())
	for range nights {
		n.scan(0)
	}
	if more := len(n.Model.Requests()) - calls; more > 0 {
		tb.Fatalf("nights with no change made %d calls", more)
	}
	figures.Add(report.NightBytes, subject, (n.bytes()-before)/float64(nights*nightlyTickets))
	figures.Add(report.StagedPerTicket, subject, n.stagedPerTicket())
}

// year scans an embedded store's export on each night of a year, with a twentieth of its tickets edited each night. It
// then repeats the second night and the last in turns, each on the store as it was before that night.
func (b Binary) year(tb rig.TB, figures *report.Figures, trials int) {
	n := b.nightly(tb, true)
	copyOf := func(night int) string { return filepath.Join(n.Dir, "before-night-"+strconv.Itoa(night)) }
	for night := 1; night < report.LastNight; night++ {
		if n.scan(night - 1); night == 1 {
			copyFile(tb, n.storeFile(), copyOf(2))
		}
	}
	figures.Add(report.YearMB, report.ScanEmbedded, n.bytes()/1e6)
	copyFile(tb, n.storeFile(), copyOf(report.LastNight))
	for range trials {
		for _, night := range []int{2, report.LastNight} {
			copyFile(tb, copyOf(night), n.storeFile())
			cost, peakMB := n.scan(night - 1)
			figures.Add(report.NightSeconds, report.Count(night, "night"), cost.Elapsed.Seconds())
			figures.Add(report.NightMB, report.Count(night, "night"), peakMB)
		}
	}
	figures.Add(report.StagedPerTicket, report.Count(report.LastNight, "night"), n.stagedPerTicket())
}

// copyFile waits for the disk, so that the next command's first commit does not.
func copyFile(tb rig.TB, from, to string) {
	source, err := os.Open(from)
	rig.Must(tb, err)
	defer source.Close()
	copied, err := os.Create(to)
	rig.Must(tb, err)
	defer copied.Close()
	_, err = copied.ReadFrom(source)
	rig.Must(tb, err)
	rig.Must(tb, copied.Sync())
}
