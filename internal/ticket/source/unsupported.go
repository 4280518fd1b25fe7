package source

import (
	"fmt"
	"regexp"
	"strings"
)

const supported = "give an export of Jira, GitHub, GitLab, Linear or Azure DevOps, a CSV or .xlsx table, or JSON Lines"

const (
	signatureBytes = 4
	zipSignature   = "PK\x03\x04"
)

var (
	nulInFirstLine = regexp.MustCompile(`^.*\x00`)
	htmlStart      = regexp.MustCompile(`(?i)^<(?:!doctype html|html|table)`)
	xmlStart       = regexp.MustCompile(`^<(?:\?xml|!--|\w+[^<>]*>\s*<)`)
)

// refuseBinary recognises, by their first bytes, the binary files that people mistake for a usable export.
func refuseBinary(start []byte) error {
	switch signature := string(start); {
	case signature == "\xd0\xcf\x11\xe0":
		return unsupported("an Excel workbook (.xls, or one with a password)", "save it as .xlsx with no password")
	case strings.HasPrefix(signature, "\x1f\x8b"):
		return unsupported("a gzip archive", "unpack it first")
	case signature == "%PDF":
		return unsupported("a PDF", supported)
	}
	return nil
}

func unsupported(kind, advice string) error {
	return fmt.Errorf("this looks like %s, which is not supported; %s", kind, advice)
}
