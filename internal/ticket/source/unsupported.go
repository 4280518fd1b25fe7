package source

import (
	"fmt"
	"regexp"
	"slices"

	"agentfleet/internal/ticket"
)

const supported = "give a Jira CSV export, or JSON Lines with a key and a title on each line"

var otherFiles = []struct {
	start        *regexp.Regexp
	name, advice string
}{
	{regexp.MustCompile(`^PK\x03\x04`), "an Excel workbook (.xlsx) or another zip archive", `save it as "CSV UTF-8"`},
	// Bytes that are not UTF-8 match as U+FFFD.
	{regexp.MustCompile(`^\x{FFFD}{2}\x11\x{0871}\x1a`), "an Excel workbook (.xls)", `save it as "CSV UTF-8"`},
	{regexp.MustCompile(`^\x1f\x{FFFD}`), "a gzip archive", "unpack it first"},
	{regexp.MustCompile(`^%PDF-`), "a PDF", supported},
	{regexp.MustCompile(`(?s)^\s*<.{0,1000}<rss|^\s*<rss`), "Jira XML", supported},
	{regexp.MustCompile(`(?i)^\s*<(?:!doctype html|html|table)`), "a web page (HTML)", supported},
	{regexp.MustCompile(`^\s*<(?:\?xml|!--)`), "XML", supported},
}

func refuseOtherFile(head []byte) error {
	const enough = 2048
	for _, other := range otherFiles {
		if other.start.Match(head[:min(len(head), enough)]) {
			return unsupported(other.name, other.advice)
		}
	}
	return nil
}

var otherCSVs = []struct {
	headers   []string
	name, key string
}{
	{[]string{"id", "team", "title"}, "Linear CSV", "ID"},
	{[]string{"id", "work item type"}, "Azure DevOps CSV", "ID"},
	{[]string{"iid", "title"}, "GitLab CSV", "IID"},
	{[]string{"issue id", "title", "url"}, "GitLab CSV", "Issue ID"},
}

func refuseOtherCSV(l layout) error {
	for _, other := range otherCSVs {
		if !slices.ContainsFunc(other.headers, func(name string) bool { return l.positions[name] == nil }) {
			return unsupported(other.name, fmt.Sprintf("to read it as plain CSV, name its columns, starting with --map %q", "key="+other.key))
		}
	}
	return nil
}

// refuseOtherJSON goes by the names in a file's first object. Jira's has a key and fields too,
// and would otherwise read as tickets with nothing in them.
func refuseOtherJSON(first []member) error {
	var names []string
	for _, m := range first {
		names = append(names, ticket.Fold(m.name))
		for _, inner := range members(m.value) {
			names = append(names, m.name+"."+inner.name)
		}
	}
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(wanted, name) })
	}
	switch {
	case has("key") && has("title"):
	case has("issues", "expand", "startat", "self", "fields.summary"):
		return unsupported("Jira JSON", supported)
	case has("number", "total_count", "repository_url") && !has("key"):
		return unsupported("GitHub JSON", supported)
	}
	return nil
}

func unsupported(name, advice string) error {
	return fmt.Errorf("this looks like %s, which is not supported; %s", name, advice)
}
