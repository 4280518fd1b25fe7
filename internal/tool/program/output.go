package program

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/process"
	"agentfleet/protocol"
)

const (
	// keptBytes is what is left of an output that is over the limit. No step can use the rest of a cut output, and each
	// process on its way would hold several copies.
	keptBytes = 1 << 20
	// cutMargin is dropped from the end of a shortened output, since half of a secret there would not be recognised.
	cutMargin = 64 << 10
	// shownBytes is how much of a failed program's output an error repeats.
	shownBytes = 1500
)

// Answer makes a tool's answer of a program's output: redacted, valid UTF-8, within the size limit, and structured if it is JSON.
func (v Variables) Answer(output string) tool.Output {
	text := v.clean(output)
	if max(len(output), len(text)) > protocol.MaxOutputBytes {
		return shortened(text)
	}
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(text)) == nil {
		return tool.Output{Text: compact.String(), Structured: true}
	}
	return tool.Output{Text: strings.TrimRight(text, "\r\n")}
}

func (v Variables) clean(output string) string {
	return strings.ToValidUTF8(v.Redact(strings.TrimPrefix(output, "\ufeff")), "\ufffd")
}

// shortened takes the clean start of an output that is over the limit.
func shortened(text string) tool.Output {
	kept := strings.ToValidUTF8(text[:max(min(len(text), keptBytes)-cutMargin, 0)], "")
	return tool.Output{Text: fmt.Sprintf("%s\n[shortened: the output is over the limit of %d MiB]", kept, protocol.MaxOutputBytes>>20)}
}

// answerOf is Answer for a stream.
func (v Variables) answerOf(stdout *process.Output) tool.Output {
	if stdout.Cut {
		return shortened(v.clean(string(stdout.Start[:keptBytes])))
	}
	return v.Answer(string(stdout.Start))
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
