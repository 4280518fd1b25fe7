package measure

import (
	"os"
	"time"

	"github.com/prometheus/procfs"

	"agentfleet/e2e/rig"
)

// clockTick is the unit of the times in /proc.
const clockTick = 10 * time.Millisecond

// Cost is what a piece of work took.
type Cost struct {
	Elapsed time.Duration
	// CPU is the user and system time of this process and all its descendants.
	CPU time.Duration
}

// Time does the work and returns its cost.
func Time(tb rig.TB, work func()) Cost {
	before := familyCPU(tb)
	start := time.Now()
	work()
	elapsed := time.Since(start)
	return Cost{Elapsed: elapsed, CPU: familyCPU(tb) - before}
}

// familyCPU counts a process that has ended through the parent that waited for it.
func familyCPU(tb rig.TB) time.Duration {
	processes, err := procfs.AllProcs()
	rig.Must(tb, err)
	ticks, children := map[int]int{}, map[int][]int{}
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil {
			ticks[stat.PID] = int(stat.UTime+stat.STime) + stat.CUTime + stat.CSTime
			children[stat.PPID] = append(children[stat.PPID], stat.PID)
		}
	}
	total := 0
	for family := []int{os.Getpid()}; len(family) > 0; family = append(family[1:], children[family[0]]...) {
		total += ticks[family[0]]
	}
	return time.Duration(total) * clockTick
}

// PeakMB is the most memory that a process has had resident, in millions of bytes.
func PeakMB(tb rig.TB, process *rig.Process) float64 {
	proc, err := procfs.NewProc(process.PID())
	rig.Must(tb, err)
	status, err := proc.NewStatus()
	rig.Must(tb, err)
	return float64(status.VmHWM) / 1e6
}
