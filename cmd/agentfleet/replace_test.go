package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestAFileIsReplacedWholeOrNotAtAll(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "report.md"), filepath.Join(dir, "latest.md")
	if err := errors.Join(os.WriteFile(path, []byte("old"), 0o600), os.Symlink(path, link)); err != nil {
		t.Fatal(err)
	}
	before, _ := os.Stat(path)
	for _, c := range []struct {
		failure error
		want    string
	}{{io.ErrUnexpectedEOF, "old"}, {nil, "new"}} {
		err := replaceFile(link, func(file io.Writer) error {
			_, err := io.WriteString(file, "new")
			return errors.Join(err, c.failure)
		})
		text, _ := os.ReadFile(path)
		files, _ := os.ReadDir(dir)
		after, _ := os.Stat(path)
		if !errors.Is(err, c.failure) || string(text) != c.want || len(files) != 2 || after.Mode() != before.Mode() {
			t.Errorf("got %v and %q with mode %s, among %v", err, text, after.Mode(), files)
		}
	}
}
