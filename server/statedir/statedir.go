// Package statedir manages a workspace's .agentfleet folder, which has the embedded store and queue, the
// generated token, and a file for each process that serves the workspace.
package statedir

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"agentfleet/server/api"
)

// Dir is a workspace's .agentfleet folder.
type Dir string

// Of returns the state directory of a workspace.
func Of(workspace string) Dir { return Dir(filepath.Join(workspace, ".agentfleet")) }

// StoreFile is the path of the embedded store.
func (d Dir) StoreFile() string { return filepath.Join(string(d), "store.db") }

// QueueDir is the folder of the embedded queue.
func (d Dir) QueueDir() string { return filepath.Join(string(d), "queue") }

// TokenFile is the path of the generated token.
func (d Dir) TokenFile() string { return filepath.Join(string(d), "token") }

// Create makes the folder, private and ignored by git. It also corrects a folder that already exists.
func (d Dir) Create() error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return fmt.Errorf("the workspace cannot hold state: %w", err)
	}
	if err := os.Chmod(string(d), 0o700); err != nil { //nolint:gosec // A folder needs its search bit.
		return fmt.Errorf("the workspace's state cannot be made private: %w", err)
	}
	ignore := filepath.Join(string(d), ".gitignore")
	if info, err := os.Stat(ignore); err == nil && info.Size() > 0 {
		return nil
	}
	return os.WriteFile(ignore, []byte("*\n"), 0o600)
}

// HasStore reports whether the embedded store exists.
func (d Dir) HasStore() bool {
	_, err := os.Stat(d.StoreFile())
	return !errors.Is(err, fs.ErrNotExist)
}

// Token returns the generated token. The token is made only once, so that scripts keep working when a server restarts.
func (d Dir) Token() (string, error) {
	if err := d.Create(); err != nil {
		return "", fmt.Errorf("%w; set AGENTFLEET_TOKEN, so that none has to be generated", err)
	}
	kept, err := os.ReadFile(d.TokenFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if token := strings.TrimSpace(string(kept)); token != "" {
		return token, nil
	}
	token := rand.Text()
	return token, os.WriteFile(d.TokenFile(), []byte(token+"\n"), 0o600)
}

// Host is a process that has the workspace's store open, as it describes itself to other commands. Its token is
// valid only for that process, so a file left by a crash gives nothing to whoever takes the port next.
type Host struct {
	api.Address
	Role string `json:"role"`
	// Embedded is set when the store is this workspace's embedded one.
	Embedded bool `json:"embedded"`
	PID      int  `json:"pid"`
}

const (
	// hostPrefix starts the name of each host's file. Other releases look for the same name.
	hostPrefix   = "owner-"
	probeTimeout = 3 * time.Second
)

// Publish writes a host's file. Each host has a file of its own, since several dispatchers may share a workspace.
func (d Dir) Publish(ctx context.Context, self Host) (path string, _ error) {
	if err := d.Create(); err != nil {
		return "", err
	}
	for _, path := range d.hostFiles() {
		if _, err := probe(ctx, path); errors.Is(err, errGone) {
			os.Remove(path)
		}
	}
	data, err := json.Marshal(self)
	if err != nil {
		return "", err
	}
	path = filepath.Join(string(d), hostPrefix+strings.ToLower(rand.Text()[:8])+".json")
	return path, os.WriteFile(path, data, 0o600)
}

func (d Dir) hostFiles() []string {
	entries, _ := os.ReadDir(string(d)) // A missing folder has no hosts.
	var paths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), hostPrefix) {
			paths = append(paths, filepath.Join(string(d), entry.Name()))
		}
	}
	return paths
}

// FindHost returns a published host that answers and that fits.
func (d Dir) FindHost(ctx context.Context, fits func(Host) bool) (Host, bool) {
	for _, path := range d.hostFiles() {
		if found, err := probe(ctx, path); err == nil && fits(found) {
			return found, true
		}
	}
	return Host{}, false
}

// errGone marks a host that is known to have exited, unlike a host that is slow or still writing its file.
var errGone = errors.New("the process has gone")

func probe(ctx context.Context, path string) (found Host, _ error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return found, err
	}
	if err := json.Unmarshal(data, &found); err != nil {
		return found, err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	client := api.Client{Address: found.Address}
	if _, err = client.About(ctx); err != nil && ctx.Err() == nil {
		return found, errGone
	}
	return found, err
}
