package source

import (
	"regexp"
	"strings"

	"agentfleet/internal/text/redact"
)

// Every notice that an export lacks tickets has one of these phrases. A batch stores its notices as text, so a
// phrase that is reworded must still be recognised.
const (
	partOfExport = "this is only part of an export"
	maybeOnePage = "so this may be only one page"
	maybeMissing = "so tickets may be missing"
)

// IsPartial reports whether a notice says that the export lacks, or may lack, some results of its search.
func IsPartial(notice string) bool {
	return strings.Contains(notice, partOfExport) || strings.Contains(notice, maybeOnePage) || strings.Contains(notice, maybeMissing)
}

// SplitPartial parts the notices of which IsPartial is true from the others, and keeps their order.
func SplitPartial(notices []string) (partial, others []string) {
	for _, notice := range notices {
		if IsPartial(notice) {
			partial = append(partial, notice)
		} else {
			others = append(others, notice)
		}
	}
	return partial, others
}

var (
	lastWord  = regexp.MustCompile(`[!-~]+$`)
	firstWord = regexp.MustCompile(`^[!-~]`)
)

// excerpt gives the start of a cell, for a notice. A secret that is cut in two would pass the later screening, so the
// known kinds are replaced first, and a word that the cut splits is dropped for the sake of the settings' patterns.
func excerpt(cell string) string {
	const most = 60
	runes := []rune(redact.Redactor{Cards: true}.Text(cell))
	if len(runes) <= most {
		return string(runes)
	}
	start := string(runes[:most])
	if firstWord.MatchString(string(runes[most])) {
		start = lastWord.ReplaceAllString(start, "")
	}
	return start + "…"
}
