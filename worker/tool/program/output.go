package program

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

const (
	// cutMargin is dropped next to a cut, where part of a secret would pass unrecognised.
	cutMargin = 64 << 10
	// shownBytes is how much of a failed program's last words an error repeats.
	shownBytes = 1500
)

// Answer makes a tool's output of what a program said.
func (v Variables) Answer(said string) tool.Output {
	overLimit := len(said) > protocol.MaxOutputBytes
	text := strings.ToValidUTF8(v.Redact(strings.TrimPrefix(said, "\ufeff")), "\ufffd")
	if overLimit || len(text) > protocol.MaxOutputBytes {
		kept := text[:max(min(len(text), protocol.MaxOutputBytes)-cutMargin, 0)]
		return tool.Output{Text: fmt.Sprintf("%s\n[shortened: the output is over the limit of %d MiB]",
			strings.ToValidUTF8(kept, ""), protocol.MaxOutputBytes>>20)}
	}
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(text)) == nil {
		return tool.Output{Text: compact.String(), Structured: true}
	}
	return tool.Output{Text: strings.TrimRight(text, "\r\n")}
}

// LastWords ends an error with the end of what a program said. It is empty if the program said nothing.
func (v Variables) LastWords(said string) string {
	text := strings.TrimSpace(v.Redact(said))
	if len(text) > shownBytes {
		text = "…" + text[len(text)-shownBytes:]
	}
	if text == "" {
		return ""
	}
	return ": " + strings.ToValidUTF8(text, "")
}

// Tail keeps the end of a stream. It is safe for concurrent use.
type Tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *Tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kept = append(t.kept, data...); len(t.kept) > 2*cutMargin {
		t.kept = t.kept[:copy(t.kept, t.kept[len(t.kept)-cutMargin:])]
	}
	return len(data), nil
}

func (t *Tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.kept)
}
