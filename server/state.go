package server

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

// stateDir is a workspace's .agentfleet folder.
type stateDir string

func stateOf(workspace string) stateDir { return stateDir(filepath.Join(workspace, ".agentfleet")) }

func (d stateDir) storeFile() string { return filepath.Join(string(d), "store.db") }
func (d stateDir) queueDir() string  { return filepath.Join(string(d), "queue") }
func (d stateDir) tokenFile() string { return filepath.Join(string(d), "token") }

// create makes the folder private and invisible to git, whoever made it first.
func (d stateDir) create() error {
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

func (d stateDir) hasStore() bool {
	_, err := os.Stat(d.storeFile())
	return !errors.Is(err, fs.ErrNotExist)
}

// token is made once, so that scripts keep working when a server restarts.
func (d stateDir) token() (string, error) {
	if err := d.create(); err != nil {
		return "", fmt.Errorf("%w; set AGENTFLEET_TOKEN, so that none has to be generated", err)
	}
	kept, err := os.ReadFile(d.tokenFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if token := strings.TrimSpace(string(kept)); token != "" {
		return token, nil
	}
	token := rand.Text()
	return token, os.WriteFile(d.tokenFile(), []byte(token+"\n"), 0o600)
}

// owner is what a running fleet publishes for the other commands of its workspace. Its token dies with
// the process, so a file left by a crash gives nothing to whoever takes the port next.
type owner struct {
	api.Address
	Role Role `json:"role"`
	// Embedded is set when the process holds this workspace's own store.
	Embedded bool `json:"embedded"`
	PID      int  `json:"pid"`
}

const (
	ownerPrefix  = "owner-"
	probeTimeout = 3 * time.Second
)

// publish gives each process a file of its own, since several dispatchers may share a workspace.
func (d stateDir) publish(ctx context.Context, self owner) (path string, _ error) {
	if err := d.create(); err != nil {
		return "", err
	}
	for _, path := range d.ownerFiles() {
		if _, err := probe(ctx, path); errors.Is(err, errGone) {
			os.Remove(path)
		}
	}
	data, err := json.Marshal(self)
	if err != nil {
		return "", err
	}
	path = filepath.Join(string(d), ownerPrefix+strings.ToLower(rand.Text()[:8])+".json")
	return path, os.WriteFile(path, data, 0o600)
}

func (d stateDir) ownerFiles() []string {
	entries, _ := os.ReadDir(string(d)) // No folder, no owners.
	var paths []string
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ownerPrefix) {
			paths = append(paths, filepath.Join(string(d), entry.Name()))
		}
	}
	return paths
}

// findOwner gives a published fleet that answers and that fits.
func (d stateDir) findOwner(ctx context.Context, fits func(owner) bool) (owner, bool) {
	for _, path := range d.ownerFiles() {
		if found, err := probe(ctx, path); err == nil && fits(found) {
			return found, true
		}
	}
	return owner{}, false
}

// errGone marks an owner that is known to have left, unlike one that is slow or still writing its file.
var errGone = errors.New("the process has gone")

func probe(ctx context.Context, path string) (found owner, _ error) {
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
