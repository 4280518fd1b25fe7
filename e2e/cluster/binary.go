package cluster

import (
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"

	"agentfleet/e2e/rig"
)

// repository is the checkout's top folder as a test sees it, since every package that uses cluster is two levels down.
const repository = "../.."

// Binary is the path of agentfleet, built once, with the race detector if the tests have it.
func Binary(tb rig.TB) string {
	tb.Helper()
	path, err := build()
	rig.Must(tb, err)
	return path
}

// raced reports whether the tests, and so the binary, have the race detector.
func raced() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

var build = sync.OnceValues(func() (string, error) {
	dir, err := rig.SharedDir()
	if err != nil {
		return "", err
	}
	if err := listSources(); err != nil {
		return "", err
	}
	path := filepath.Join(dir, "agentfleet.exe")
	// Unlike go build, go run caches the linked binary, so test packages share one link. cp copies the binary instead of running it.
	compile := exec.Command("go", "run", "-exec=cp", fmt.Sprint("-race=", raced()), "./cmd/agentfleet", path)
	compile.Dir = repository
	if output, err := compile.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})

// listSources lists the folders that the binary is built from, since go test reuses a result until
// something changes in a file or folder that the test itself opened.
func listSources() error {
	return filepath.WalkDir(repository, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name()[0] == '.' && entry.Name() != ".." {
			return fs.SkipDir
		}
		return nil
	})
}
