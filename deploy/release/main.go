// Release builds an archive of agentfleet for each system, and their checksums. Run it from the
// repository's root, as make dist does.
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing/fstest"
	"time"
)

const allTargets = "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64"

// plainVersion allows only characters that are safe in file names and in the linker's flags.
var plainVersion = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+_-]*$`)

// fileTime is fixed, so that the same source gives the same checksums.
var fileTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

func main() {
	version := flag.String("version", "", "the `VERSION` to stamp")
	targets := flag.String("targets", allTargets, "the systems, as `OS/ARCH` with spaces between")
	folder := flag.String("out", "dist", "the `FOLDER` to write to")
	flag.Parse()
	if err := release(context.Background(), *folder, *version, strings.Fields(*targets)); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func release(ctx context.Context, folder, version string, targets []string) error {
	if !plainVersion.MatchString(version) {
		return fmt.Errorf("%q is no version; name one, as in make dist VERSION=0.1.0", version)
	}
	documents, err := readDocuments("LICENSE", "README.md", "CHANGELOG.md", "docs/*", "examples/sprint.csv")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return err
	}
	var checksums []byte
	for _, target := range targets {
		system, processor, _ := strings.Cut(target, "/")
		program, err := build(ctx, system, processor, version)
		if err != nil {
			return fmt.Errorf("build for %s: %w", target, err)
		}
		pack, extension, command := packTar, ".tar.gz", "agentfleet"
		if system == "windows" {
			pack, extension, command = packZip, ".zip", "agentfleet.exe"
		}
		files := maps.Clone(documents)
		files[command] = &fstest.MapFile{Data: program, Mode: 0o755, ModTime: fileTime}
		archive, err := pack(files)
		if err != nil {
			return err
		}
		name := fmt.Sprintf("agentfleet_%s_%s_%s%s", version, system, processor, extension)
		if err := publish(filepath.Join(folder, name), archive); err != nil {
			return err
		}
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(archive), name)
	}
	return publish(filepath.Join(folder, "checksums.txt"), checksums)
}

// readDocuments copies files into memory, so that an archive has neither their owner nor their times.
func readDocuments(patterns ...string) (fstest.MapFS, error) {
	documents := fstest.MapFS{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		if err != nil || len(paths) == 0 {
			return nil, fmt.Errorf("there is no %s; run this from the repository's root", pattern)
		}
		for _, path := range paths {
			content, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			documents[filepath.ToSlash(path)] = &fstest.MapFile{Data: content, Mode: 0o644, ModTime: fileTime}
			documents[filepath.ToSlash(filepath.Dir(path))] = &fstest.MapFile{Mode: fs.ModeDir | 0o755, ModTime: fileTime}
		}
	}
	return documents, nil
}

func build(ctx context.Context, system, processor, version string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "agentfleet-release-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	path := filepath.Join(scratch, "agentfleet")
	//nolint:gosec // The version has been checked, and no shell reads it.
	compile := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags", "-s -w -X main.version="+version, "-o", path, "./cmd/agentfleet")
	compile.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+processor)
	compile.Stderr = os.Stderr
	if err := compile.Run(); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

func packTar(files fs.FS) ([]byte, error) {
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	writer := tar.NewWriter(compressor)
	err := errors.Join(writer.AddFS(files), writer.Close(), compressor.Close())
	return archive.Bytes(), err
}

func packZip(files fs.FS) ([]byte, error) {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	err := errors.Join(writer.AddFS(files), writer.Close())
	return archive.Bytes(), err
}

func publish(path string, content []byte) error {
	if err := os.WriteFile(path, content, 0o644); err != nil {
		return err
	}
	_, err := fmt.Fprintln(os.Stdout, path)
	return err
}
