package builtin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"agentfleet/internal/text/redact"
	"agentfleet/internal/tool"
	"agentfleet/internal/tool/builtin/folder"
	"agentfleet/protocol"
)

// mostReadBytes limits both the length of a line and the size of files.read's answer.
const mostReadBytes = 4 << 20

var filesRead = Definition{
	Name: "files.read", Effect: protocol.EffectRead, Needs: Needs{Resource: true}, run: inFolder(readFile),
	Description: "Reads a text file, or a range of its lines. An answer that stops early says where to go on. " +
		"Secrets and files that git ignores cannot be read.",
	Parameters: objectSchema(fileParameter+`,`+
		`"start_line":{"type":"integer","minimum":1,"description":"The first line to read, counted from 1"},`+
		`"end_line":{"type":"integer","minimum":1,"description":"The last line to read"},`+
		`"line_numbers":{"type":"boolean","description":"Put each line's number before it"},`+resourceParameter, `"path"`),
}

type readArguments struct {
	Path        string `json:"path"`
	StartLine   int    `json:"start_line"`
	EndLine     int    `json:"end_line"`
	LineNumbers bool   `json:"line_numbers"`
}

func readFile(ctx context.Context, u use, f *folder.Folder, a readArguments) (output tool.Output, err error) {
	if a.EndLine > 0 && a.EndLine < a.StartLine {
		return tool.Output{}, errors.New("end_line is before start_line")
	}
	file, err := f.Find(ctx, a.Path)
	if err != nil {
		return tool.Output{}, err
	}
	opened, err := f.Read(file)
	if err != nil {
		return tool.Output{}, err
	}
	defer opened.Close()
	// Only a run with a writable resource has a use for the file's version.
	if slices.ContainsFunc(slices.Collect(maps.Keys(u.Toolbox.Resources)), u.isWritable) {
		// The version matches the text, since both come from one open file and a save never edits a file in place.
		version, err := folder.VersionOf(io.NewSectionReader(opened, 0, math.MaxInt64))
		if err != nil {
			return tool.Output{}, err
		}
		output.Saw = protocol.FileVersions{f.Key(file.Path): version}
	}
	var text strings.Builder
	lines := 0
	err = eachLine(ctx, opened, file, func(number int, line []byte) bool {
		switch lines = number; {
		case number < a.StartLine:
			return true
		case text.Len()+len(line) > mostReadBytes:
			fmt.Fprintf(&text, "[the file goes on; read the rest with start_line %d]", number)
			return false
		case a.LineNumbers:
			fmt.Fprintf(&text, "%d\t", number)
		}
		text.Write(line)
		return number != a.EndLine
	})
	if err == nil && a.StartLine > max(lines, 1) {
		err = fmt.Errorf("start_line is past the end of %q, whose last line is %d", a.Path, lines)
	}
	output.Text = validText(text.String())
	return output, err
}

// lineVisitor is given each line with its ending, and returns false to stop.
type lineVisitor func(number int, line []byte) bool

// eachLine visits a text file's lines, with markers in place of its credentials.
func eachLine(ctx context.Context, opened *os.File, file folder.File, visit lineVisitor) error {
	raw, isText := folder.RawText(opened)
	if !isText {
		return fmt.Errorf("%q (%d bytes): it is a binary file, not text", file.Path, file.Info.Size())
	}
	return scanLines(ctx, redact.NewReader(raw), file, visit)
}

func scanLines(ctx context.Context, text io.Reader, file folder.File, visit lineVisitor) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, mostReadBytes)
	lines.Split(func(data []byte, atEnd bool) (int, []byte, error) {
		length, _, err := bufio.ScanLines(data, atEnd)
		if length == 0 {
			return 0, nil, err
		}
		return length, data[:length], err
	})
	number := 1
	for ; ctx.Err() == nil && lines.Scan(); number++ {
		if !visit(number, lines.Bytes()) {
			return nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d of %q is longer than %d MiB", number, file.Path, mostReadBytes>>20)
	}
	return errors.Join(lines.Err(), context.Cause(ctx))
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
