package source

import (
	"fmt"
	"regexp"
)

const supported = "give an export of Jira, GitHub, GitLab, Linear or Azure DevOps, a CSV or .xlsx table, or JSON Lines"

var otherFiles = []struct {
	start        *regexp.Regexp
	name, advice string
}{
	// Bytes that are not UTF-8 match as U+FFFD.
	{regexp.MustCompile(`^\x{FFFD}{2}\x11\x{0871}\x1a`), "an Excel workbook (.xls, or one with a password)", "save it as .xlsx with no password"},
	{regexp.MustCompile(`^\x1f\x{FFFD}`), "a gzip archive", "unpack it first"},
	{regexp.MustCompile(`^%PDF-`), "a PDF", supported},
	{regexp.MustCompile(`(?i)^\s*<(?:!doctype html|html|table)`), "a web page (HTML)", supported},
	{regexp.MustCompile(`^\s*<(?:\?xml|!--|\w+[^<>]*>\s*<)`), "XML other than Jira's RSS export", supported},
}

func refuseOtherFile(start []byte) error {
	for _, other := range otherFiles {
		if other.start.Match(start) {
			return fmt.Errorf("this looks like %s, which is not supported; %s", other.name, other.advice)
		}
	}
	return nil
}
