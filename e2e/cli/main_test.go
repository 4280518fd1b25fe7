// Package cli_test runs the agentfleet binary as its users do.
package cli_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
)

var binaryDir string

func TestMain(m *testing.M) {
	var err error
	if binaryDir, err = os.MkdirTemp("", "agentfleet-cli-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaryDir)
	m.Run()
}

// binary is built once, with the race detector if the tests have it.
var binary = sync.OnceValues(func() (string, error) {
	// go test reuses a result until a file that the test looked at changes, and the build's files are not among them.
	err := filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name()[0] == '.' && entry.Name() != ".." {
			return fs.SkipDir
		}
		if slices.Contains([]string{".go", ".yaml", ".html", ".css", ".js"}, filepath.Ext(path)) {
			_, _ = os.Stat(path)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	path := filepath.Join(binaryDir, "agentfleet.exe")
	build := exec.Command("go", "build", "-o", path)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		build.Args = append(build.Args, "-race")
	}
	build.Args = append(build.Args, "agentfleet/cmd/agentfleet")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
})
