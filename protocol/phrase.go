package protocol

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Phrase is a text in two wordings. It prints as its Full wording, and a message that has it as an argument keeps both.
type Phrase struct {
	// Full is for the command line and the API, and may name commands, flags and fields.
	Full string
	// Page is for someone who has only the web pages. It is empty for a phrase that the pages leave out.
	Page string
}

func (p Phrase) String() string { return p.Full }

// Advice is a phrase that only the command line and the API show.
func Advice(format string, args ...any) Phrase { return Phrase{Full: fmt.Sprintf(format, args...)} }

// Phrasef formats a message in both wordings, which differ only in the arguments that are phrases or errors.
func Phrasef(format string, args ...any) Phrase {
	forPage := slices.Clone(args)
	for i, arg := range args {
		switch arg := arg.(type) {
		case Phrase:
			forPage[i] = arg.Page
		case error:
			forPage[i] = PageText(arg)
		}
	}
	return Phrase{Full: fmt.Sprintf(format, args...), Page: fmt.Sprintf(format, forPage...)}
}

// PageText is an error's message as the web pages show it. An error that wraps others keeps its own words around theirs.
func PageText(err error) string {
	var causes []error
	switch err := err.(type) { //nolint:errorlint // Each level of the chain is worded in turn.
	case nil:
		return ""
	case *Refusal:
		return cmp.Or(err.pageText, err.Message)
	case interface{ Unwrap() error }:
		causes = []error{err.Unwrap()}
	case interface{ Unwrap() []error }:
		causes = err.Unwrap()
	}
	text := err.Error()
	for _, cause := range causes {
		if cause != nil {
			text = strings.Replace(text, cause.Error(), PageText(cause), 1)
		}
	}
	return text
}
