package redact

import (
	"errors"
	"io"
	"strings"
)

const (
	blockBytes = 1 << 20
	// overlapBytes of text on each side of a block are searched with it, so that a secret on its edge is found whole.
	overlapBytes = 2 * longestKey
)

// Reader replaces the credentials in a text of any length, holding about a megabyte of it at a time.
type Reader struct {
	source io.Reader
	// held is the text that is being searched. Its first done bytes have been returned already.
	held     string
	done     int
	ready    strings.Reader
	ended    bool
	replaced bool
}

// NewReader reads from a source.
func NewReader(source io.Reader) *Reader { return &Reader{source: source} }

// Replaced reports whether a credential was found in what has been read so far.
func (r *Reader) Replaced() bool { return r.replaced }

func (r *Reader) Read(into []byte) (int, error) {
	for r.ready.Len() == 0 && !r.ended {
		if err := r.nextBlock(); err != nil {
			return 0, err
		}
	}
	return r.ready.Read(into)
}

func (r *Reader) nextBlock() error {
	var more strings.Builder
	_, err := io.CopyN(&more, r.source, blockBytes)
	if r.ended = errors.Is(err, io.EOF); err != nil && !r.ended {
		return err
	}
	text := r.held + more.String()
	cut := len(text)
	if !r.ended {
		cut -= overlapBytes
	}
	secrets := Redactor{}.find(text)
	for len(secrets) > 0 && secrets[len(secrets)-1].start >= cut {
		secrets = secrets[:len(secrets)-1]
	}
	if len(secrets) > 0 {
		cut = max(cut, secrets[len(secrets)-1].end)
	}
	block := replace(text[:cut], secrets, r.done)
	r.replaced = r.replaced || block != text[r.done:cut]
	r.ready.Reset(block)
	r.done = min(cut, overlapBytes)
	r.held = text[cut-r.done:]
	return nil
}
