package config

import (
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

//go:embed starter
var starterFiles embed.FS

// The pipeline and the tickets that a new workspace can run without any edit.
const (
	StarterPipeline = "triage"
	StarterTickets  = "sample-tickets.jsonl"
)

// StarterFile is a file of the starter workspace. Created is false if the file already existed.
type StarterFile struct {
	Path    string `json:"path"`
	Created bool   `json:"created"`
}

// WriteStarter fills dir with a small workspace to edit. It overwrites nothing.
func WriteStarter(dir string) ([]StarterFile, error) {
	var files []StarterFile
	err := fs.WalkDir(starterFiles, "starter", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path := filepath.Join(dir, strings.TrimPrefix(name, "starter"))
		if entry.IsDir() {
			return os.MkdirAll(path, 0o755)
		}
		err = copyStarterFile(name, path)
		files = append(files, StarterFile{Path: path, Created: err == nil})
		if errors.Is(err, fs.ErrExist) {
			return nil
		}
		return err
	})
	return files, err
}

func copyStarterFile(name, path string) error {
	data, err := starterFiles.ReadFile(name)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
