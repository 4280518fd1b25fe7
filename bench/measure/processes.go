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
	// Own is this process's share of CPU: the driver and the provider.
	Own time.Duration
}

// Time does the work and returns its cost.
func Time(tb rig.TB, work func()) Cost {
	familyBefore, ownBefore := cpuTimes(tb)
	start := time.Now()
	work()
	elapsed := time.Since(start)
	family, own := cpuTimes(tb)
	return Cost{Elapsed: elapsed, CPU: family - familyBefore, Own: own - ownBefore}
}

// cpuTimes counts a process that has ended through the parent that waited for it.
func cpuTimes(tb rig.TB) (family, own time.Duration) {
	processes, err := procfs.AllProcs()
	rig.Must(tb, err)
	ticks, children := map[int]int{}, map[int][]int{}
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil {
			ticks[stat.PID] = int(stat.UTime+stat.STime) + stat.CUTime + stat.CSTime
			children[stat.PPID] = append(children[stat.PPID], stat.PID)
			if stat.PID == os.Getpid() {
				own = time.Duration(stat.UTime+stat.STime) * clockTick
			}
		}
	}
	for rest := []int{os.Getpid()}; len(rest) > 0; rest = append(rest[1:], children[rest[0]]...) {
		family += time.Duration(ticks[rest[0]]) * clockTick
	}
	return family, own
}

// PeakMB is the most memory that a process has had resident, in millions of bytes.
func PeakMB(tb rig.TB, process *rig.Process) float64 {
	proc, err := procfs.NewProc(process.PID())
	rig.Must(tb, err)
	status, err := proc.NewStatus()
	rig.Must(tb, err)
	return float64(status.VmHWM) / 1e6
}
