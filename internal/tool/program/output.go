package program

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

const (
	// cutMargin is dropped from the end of a shortened output, since half of a secret there would not be recognised.
	cutMargin = 64 << 10
	// shownBytes is how much of a failed program's output an error repeats.
	shownBytes = 1500
)

// Answer makes a tool's answer of a program's output: redacted, valid UTF-8, within the size limit, and structured if it is JSON.
func (v Variables) Answer(output string) tool.Output {
	overLimit := len(output) > protocol.MaxOutputBytes
	text := strings.ToValidUTF8(v.Redact(strings.TrimPrefix(output, "\ufeff")), "\ufffd")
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

// ErrorSuffix gives the redacted end of a program's output, to append to an error message. It is empty for no output.
func (v Variables) ErrorSuffix(output string) string {
	text := strings.TrimSpace(v.Redact(output))
	if len(text) > shownBytes {
		text = "…" + text[len(text)-shownBytes:]
	}
	if text == "" {
		return ""
	}
	return ": " + strings.ToValidUTF8(text, "")
}
