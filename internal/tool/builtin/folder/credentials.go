package folder

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"agentfleet/internal/text/redact"
	"agentfleet/protocol"
)

const (
	// sniffedBytes is how far a file is searched for a zero byte, which marks it as binary. Git uses the same rule.
	sniffedBytes = 8000
	// mostRestoredBytes bounds a file whose credentials are put back, since that is done in memory.
	mostRestoredBytes = 32 << 20
)

// RawText reads an open file from its start as UTF-8, with any credentials still in it. It reports false for a binary file.
func RawText(file *os.File) (io.Reader, bool) {
	content := io.NewSectionReader(file, 0, math.MaxInt64)
	text := bufio.NewReaderSize(transform.NewReader(content, unicode.BOMOverride(transform.Nop)), sniffedBytes)
	start, _ := text.Peek(sniffedBytes) // A failure shows again when the text is read.
	return text, bytes.IndexByte(start, 0) < 0
}

// searched caches which contents have credentials, since each command gets a new copy of the whole folder, and each run its own checkout.
var searched, _ = lru.New[protocol.FileVersion, bool](mostCopiedFiles) // Only a size below one is an error.

// hasCredentials reports whether an agent would see markers in an open file, which has this version.
func hasCredentials(file *os.File, version protocol.FileVersion) (bool, error) {
	has, known := searched.Get(version)
	if known {
		return has, nil
	}
	if raw, isText := RawText(file); isText {
		text := redact.NewReader(raw)
		if _, err := io.Copy(io.Discard, text); err != nil {
			return false, err
		}
		has = text.Replaced()
	}
	searched.Add(version, has)
	return has, nil
}

// WithCredentials gives what to write for a file that an agent saw with markers: its edit, with the real values
// back in their places. The caller holds the folder's Lock.
func (f *Folder) WithCredentials(name, edited string) (string, error) {
	info, absent := f.root.Lstat(name)
	if absent != nil || !info.Mode().IsRegular() || len(redact.Kinds(edited)) == 0 {
		return edited, nil //nolint:nilerr // A file that does not exist has no credentials to lose.
	}
	original, err := readText(f.root, File{name, info})
	if err != nil {
		return "", err
	}
	return Restore(name, original, edited)
}

// Restore puts the credentials of a file's original text back in place of the markers of its edited text.
func Restore(name, original, edited string) (string, error) {
	restored, ok := redact.Restore(original, edited)
	if !ok {
		return "", fmt.Errorf("%q holds secrets that are shown as [REDACTED:...] markers, and this edit would lose or reveal one; "+
			"keep every marker, in order, with the text that comes before it", name)
	}
	return restored, nil
}

// Content gives every byte of a text file, with any credentials still in it.
func (f *Folder) Content(file File) (string, error) {
	if file.Info.Size() > mostRestoredBytes {
		return "", fmt.Errorf("%q is larger than %d MiB, which is too large to edit", file.Path, mostRestoredBytes>>20)
	}
	opened, err := f.Read(file)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	content, err := io.ReadAll(opened)
	if bytes.IndexByte(content[:min(len(content), sniffedBytes)], 0) >= 0 {
		return "", fmt.Errorf("%q is binary or UTF-16, so it cannot be edited as text", file.Path)
	}
	return string(content), err
}

func readText(root *os.Root, file File) (string, error) {
	if file.Info.Size() > mostRestoredBytes {
		return "", fmt.Errorf("%q may hold secrets, and is too large to be changed with them kept", file.Path)
	}
	opened, err := openSame(root, file)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	raw, _ := RawText(opened)
	text, err := io.ReadAll(raw)
	return string(text), err
}

// restore puts the credentials back into a file of the copy that has been changed. The command has ended by then.
func (c *Copy) restore(file *File) error {
	if file.Info == nil {
		// A removal may be half of a move, and the moved file would have only the markers.
		return fmt.Errorf("%q holds secrets, so it may not be moved or removed by an agent; describe the change instead", file.Path)
	}
	edited, err := readText(c.root, *file)
	if err != nil {
		return err
	}
	restored, err := c.from.WithCredentials(file.Path, edited)
	if err != nil || restored == edited {
		return err
	}
	// The file is made anew, since the command may have linked it to another name, which must not get the secrets.
	mode := file.Info.Mode().Perm() | 0o600
	if err := errors.Join(c.root.Remove(file.Path), c.root.WriteFile(file.Path, []byte(restored), mode)); err != nil {
		return err
	}
	file.Info, err = c.root.Lstat(file.Path)
	return err
}
