// Package config reads what a user has written: settings, and the workspace's agents, pipelines and models.
package config

import (
	"os"
	"path/filepath"
)

// Workspace is the definitions of a folder.
type Workspace struct{}

// Load reads the workspace folder, then the personal one.
func Load(dirs ...string) *Workspace { return &Workspace{} }

// PersonalDir is the user's own workspace, or empty if the system names no folder for it.
func PersonalDir() string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "agentfleet")
}
