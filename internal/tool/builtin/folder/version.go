package folder

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"path/filepath"
	"time"

	"agentfleet/protocol"
)

// State is a file as a write finds it.
type State struct {
	Version protocol.FileVersion
	// Modified is zero for a file that does not exist.
	Modified time.Time
}

// VersionOf hashes content. A file's size and time would miss two quick edits of the same length.
func VersionOf(content io.Reader) (protocol.FileVersion, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, content)
	return protocol.FileVersion(hex.EncodeToString(hash.Sum(nil)[:16])), err
}

// Key names a file in protocol.FileVersions. It is the same on every worker, and in every resource that holds the file.
func (f *Folder) Key(name string) string { return filepath.Join(f.configured, name) }

// stateOf treats a folder as a file that does not exist, since a file may replace a folder that has been emptied.
func (f *Folder) stateOf(name string) (State, error) {
	info, absent := f.root.Lstat(name)
	if absent != nil || info.IsDir() {
		return State{Version: protocol.NoFile}, nil // A path that cannot be reached cannot be written either.
	}
	file, err := openSame(f.root, File{name, info})
	if err != nil {
		return State{}, err
	}
	defer file.Close()
	version, err := VersionOf(file)
	return State{Version: version, Modified: info.ModTime()}, err
}
