//go:build unix

package cli_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/worker/model/modeltest"
)

func TestACommandsKeyAndAHeadersValueAreNeverStored(t *testing.T) {
	t.Parallel()
	const proxyToken = "let-me-through"
	w := newWorkspace(t, 5).with("PROXY_TOKEN=" + proxyToken)
	w.write("models.yaml", strings.Replace(w.model.ModelsYAML(), "api_key_env: "+modeltest.KeyEnv,
		`api_key_command: [/bin/sh, key.sh], headers: {X-Proxy: "${PROXY_TOKEN}"}`, 1))
	w.write("key.sh", "echo $"+modeltest.KeyEnv+" >&2; exit 1")
	paused := w.run(3, budgetScan)
	w.write("key.sh", "echo run >> runs; echo $"+modeltest.KeyEnv)
	done := w.run(0, budgetScan)
	wantEqual(t, "the command's runs", w.read("runs"), "run\n")
	wantEqual(t, "the header", w.model.Requests()[0].Header.Get("X-Proxy"), proxyToken)

	kept := paused.stdout + paused.stderr + done.stdout + done.stderr
	w.check(filepath.WalkDir(filepath.Join(w.dir, ".agentfleet"), func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path) // A folder has none.
		kept += string(content)
		return err
	}))
	for text, want := range map[string]bool{"${PROXY_TOKEN}": true, "exit code 1": true, proxyToken: false, modeltest.Key: false} {
		wantEqual(t, text+" is stored or shown", strings.Contains(kept, text), want)
	}
}
