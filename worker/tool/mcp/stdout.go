package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// mostFalseStarts bounds the search of one line, which would otherwise take quadratic time.
const mostFalseStarts = 64

// serverMethods are the prefixes of the methods that a server may call. Any other request is a logged copy of a client's message.
var serverMethods = []string{"ping", "notifications/", "roots/", "sampling/", "elicitation/"}

// splitter divides a server's standard output into JSON-RPC messages and log text. The protocol forbids logging
// there, but many servers do it, and the SDK ends the session at the first byte that is not a message.
type splitter struct {
	messages *io.PipeWriter
	log      io.Writer
	line     []byte
	// indented gathers an object that is printed over several lines.
	indented []byte
}

func (s *splitter) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		s.line = append(s.line, piece...)
		if len(s.line) > mostMessageBytes && mentionsRPC(s.line) {
			err := fmt.Errorf("it sent a message of more than %d MiB", mostMessageBytes>>20)
			s.messages.CloseWithError(err)
			return 0, err
		}
		// Some servers put no line break after a message.
		if end := piece[len(piece)-1]; end == '\n' || end == '}' && json.Valid(s.line) || len(s.line) > mostMessageBytes {
			s.endLine()
		}
	}
	return len(data), nil
}

func (s *splitter) endLine() {
	line := s.line
	s.line = nil
	s.split(line)
	switch text := string(bytes.TrimRight(line[:min(len(line), len("{\r\n"))], "\r\n")); {
	case text == "{":
		s.indented = line
	case s.indented == nil:
	case text == "}":
		if object := slices.Concat(s.indented, line); isMessage(object, true) {
			s.send(object)
		}
		s.indented = nil
	case len(s.indented) < mostMessageBytes:
		s.indented = append(s.indented, line...)
	}
}

// split also finds a reply that shares its line with log text. It does not look inside a logged JSON object.
func (s *splitter) split(line []byte) {
	if isMessage(line, true) {
		s.send(line)
		return
	}
	logged, from := 0, 0
	for falseStarts := 0; falseStarts < mostFalseStarts; {
		next := bytes.Index(line[from:], []byte(`{"`))
		if next < 0 {
			break
		}
		from += next
		var object json.RawMessage
		if json.NewDecoder(bytes.NewReader(line[from:])).Decode(&object) != nil {
			from, falseStarts = from+1, falseStarts+1
			continue
		}
		if isMessage(object, false) {
			_, _ = s.log.Write(line[logged:from])
			s.send(object)
			logged = from + len(object)
		}
		from += len(object)
	}
	_, _ = s.log.Write(line[logged:])
}

// send ignores the error of a closed pipe, since the session has ended by then.
func (s *splitter) send(message []byte) {
	_, _ = s.messages.Write(bytes.TrimSpace(message))
	_, _ = s.messages.Write([]byte("\n"))
}

func mentionsRPC(text []byte) bool { return bytes.Contains(text, []byte(`"jsonrpc"`)) }

// isMessage accepts a request only if it is alone on its line, since servers often log the requests that they get.
func isMessage(text []byte, alone bool) bool {
	if !mentionsRPC(text) || !json.Valid(text) {
		return false
	}
	switch message, _ := jsonrpc.DecodeMessage(text); message := message.(type) {
	case *jsonrpc.Response:
		return message.Result != nil || message.Error != nil
	case *jsonrpc.Request:
		return alone && slices.ContainsFunc(serverMethods, func(start string) bool { return strings.HasPrefix(message.Method, start) })
	}
	return false
}
