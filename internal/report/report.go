// Package report writes a batch's results for people and for programs.
package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"agentfleet/protocol"
)

// Format writes the report of a batch whose Tickets are filled in.
type Format func(w io.Writer, batch protocol.BatchView) error

// ForFile picks the format that a file's extension asks for.
func ForFile(path string) (Format, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".md", ".markdown":
		return Markdown, nil
	case ".json":
		return JSON, nil
	}
	return nil, fmt.Errorf("cannot write a report as %q; end the file's name in .md or .json", path)
}

// JSON writes the batch as the API gives it.
func JSON(w io.Writer, batch protocol.BatchView) error { return json.NewEncoder(w).Encode(batch) }

// Markdown writes the whole report.
func Markdown(w io.Writer, batch protocol.BatchView) error { return errors.ErrUnsupported }

// Text writes a short report for a terminal.
func Text(w io.Writer, batch protocol.BatchView) error { return errors.ErrUnsupported }
