package schema

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

const (
	maxFaultsShown = 5
	maxFaultRunes  = 300
	maxValueRunes  = 60
)

// explain turns the validator's tree of errors into one short line that names each place and cause.
func explain(err error) string {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err.Error()
	}
	faults := faultsOf(invalid, message.NewPrinter(language.English))
	if more := len(faults) - maxFaultsShown; more > 0 {
		faults = append(faults[:maxFaultsShown], fmt.Sprintf("and %d more", more))
	}
	return strings.Join(faults, "; ")
}

func faultsOf(err *jsonschema.ValidationError, printer *message.Printer) []string {
	if len(err.Causes) == 0 {
		return []string{shorten(place(err.InstanceLocation)+cause(err.ErrorKind, printer), maxFaultRunes)}
	}
	var faults []string
	for _, inner := range err.Causes {
		faults = append(faults, faultsOf(inner, printer)...)
	}
	// The validator visits fields in no fixed order.
	slices.Sort(faults)
	faults = slices.Compact(faults)
	switch err.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf:
		return []string{shorten(strings.Join(faults, ", or "), 2*maxFaultRunes)}
	default:
		return faults
	}
}

func cause(fault jsonschema.ErrorKind, printer *message.Printer) string {
	switch fault := fault.(type) {
	case *kind.Enum:
		if got, ok := fault.Got.(string); ok {
			return fmt.Sprintf("got %q, but the %s", shorten(got, maxValueRunes), fault.LocalizedString(printer))
		}
	case *kind.Pattern:
		return fmt.Sprintf("%q does not match the pattern %s", shorten(fault.Got, maxValueRunes), fault.Want)
	case *kind.FalseSchema:
		return "no value is allowed here"
	}
	return fault.LocalizedString(printer)
}

// place formats a location like findings[2].severity, followed by a colon. The top level gives "".
func place(location []string) string {
	if len(location) == 0 {
		return ""
	}
	var path strings.Builder
	for _, token := range location {
		if _, err := strconv.ParseUint(token, 10, 32); err == nil {
			path.WriteString("[" + token + "]")
		} else {
			path.WriteString("." + shorten(token, maxValueRunes))
		}
	}
	return strings.TrimPrefix(path.String(), ".") + ": "
}

// shorten prepares a model's text for quoting: one line, without control characters.
func shorten(text string, limit int) string {
	var short []rune
	for _, r := range text {
		if len(short) == limit {
			return string(short) + "…"
		}
		if !unicode.IsPrint(r) {
			r = ' '
		}
		short = append(short, r)
	}
	return string(short)
}
