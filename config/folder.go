package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxFileBytes bounds a definition, a prompt file and models.yaml.
const MaxFileBytes = 1 << 20

// folder is where a set of definitions is read from.
type folder struct {
	files fs.FS
	// shownAs names the folder in messages, which never contain an absolute path.
	shownAs string
	// drafts are unsaved texts by file name. They are read instead of the files.
	drafts map[string]string
}

// diskFolder differs from os.DirFS in that a path may lead out of the folder, as the path of a prompt file may.
type diskFolder string

func (d diskFolder) Open(name string) (fs.File, error) {
	return os.Open(filepath.Join(string(d), name))
}

func (d diskFolder) Stat(name string) (fs.FileInfo, error) {
	return os.Stat(filepath.Join(string(d), name))
}

func (f folder) shown(name string) string {
	if f.shownAs == "" {
		return name
	}
	return f.shownAs + "/" + name
}

// list returns the names in a subfolder, which need not exist. Hidden files are left out, because editors and
// archivers create such files beside the real ones.
func (f folder) list(dir string, problems *Problems) []string {
	info, err := fs.Stat(f.files, dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && !info.IsDir() {
		return nil
	}
	entries, err := fs.ReadDir(f.files, dir)
	if err != nil {
		problems.Add(Position{File: f.shown(dir)}, "cannot read the folder: %v", withoutPath(err))
	}
	var names []string
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names
}

// yamlStem gives a YAML file's name without its extension.
func yamlStem(name string) (stem string, isYAML bool) {
	extension := path.Ext(name)
	return strings.TrimSuffix(name, extension), strings.EqualFold(extension, ".yaml") || strings.EqualFold(extension, ".yml")
}

// yamlFiles picks STEM.yaml and STEM.yml, in any letter case, from a folder's names.
func yamlFiles(names []string, stem string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		own, isYAML := yamlStem(name)
		return !isYAML || !strings.EqualFold(own, stem)
	})
}

// pathFrom resolves a path that a file in dir contains. The path may use either / or \ as its separator.
func pathFrom(dir, written string) string {
	if filepath.IsAbs(written) {
		return written
	}
	return filepath.Join(dir, strings.ReplaceAll(written, `\`, "/"))
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// text reads a file and normalises its encoding and line ends, so that the editor cannot affect a prompt or a snapshot's hash.
func (f folder) text(name string) (string, error) {
	if draft, ok := f.drafts[name]; ok {
		return decodeText([]byte(draft))
	}
	// Opening a pipe would wait for ever.
	if info, err := fs.Stat(f.files, name); err != nil {
		return "", withoutPath(err)
	} else if !info.Mode().IsRegular() {
		return "", errors.New("it is not a regular file")
	}
	file, err := f.files.Open(name)
	if err != nil {
		return "", withoutPath(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxFileBytes+1))
	if err != nil {
		return "", withoutPath(err)
	}
	return decodeText(data)
}

func decodeText(data []byte) (string, error) {
	if len(data) > MaxFileBytes {
		return "", fmt.Errorf("it is over the limit of %d MiB", MaxFileBytes>>20)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(data) {
		return "", errors.New("it is not UTF-8 text; save it as UTF-8")
	}
	return lineEnds.Replace(string(data)), nil
}

// open returns a file's text and a reader for it. If the file cannot be read, the reader records the problem.
func (f folder) open(name string) (r *reader, text string) {
	r = &reader{file: f.shown(name)}
	text, err := f.text(name)
	if r.unopened = err != nil; r.unopened {
		r.problems.Add(r.at(0), "cannot read the file: %v", err)
	}
	r.lines = strings.Split(text, "\n")
	return r, text
}

// parse reads a YAML file. If that fails, the value is empty and its reader records the problem.
func (f folder) parse(name, holds string) value {
	r, text := f.open(name)
	if r.unreadable = r.unopened; r.unreadable {
		return r.value(holds, 1, nil)
	}
	return r.parse(text, holds)
}

// parseNamed parses STEM.yaml or STEM.yml among the folder's names. A file that is not there reads as an empty one.
func (f folder) parseNamed(names []string, stem, holds string) value {
	files := yamlFiles(names, stem)
	if len(files) == 0 {
		return value{reader: &reader{}}
	}
	root := f.parse(files[0], holds)
	if len(files) > 1 {
		root.problems.Add(root.at(0), "%s is there too; keep one of them", f.shown(files[1]))
	}
	return root
}

func withoutPath(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("it does not exist")
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return withoutPath(pathErr.Err)
	}
	return err
}
