package fleettest

import (
	"flag"
	"log"
	"runtime"
	"strconv"
	"testing"
)

// Main runs more tests at once than there are cores, since they mostly wait for leases and backoffs.
// A -parallel on the command line is read later, and so still counts.
func Main(m *testing.M) {
	if err := flag.Set("test.parallel", strconv.Itoa(max(8, runtime.GOMAXPROCS(0)))); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
