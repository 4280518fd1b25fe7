package planning

import (
	"net/url"
	"path"
	"regexp"
	"strings"
)

var (
	// jiraAttachment matches DATE;AUTHOR;NAME;ADDRESS. The file's name may hold semicolons.
	jiraAttachment = regexp.MustCompile(`^[^;\n]*\d:\d\d[^;\n]*;[^;\n]*;(.*);[^;\s]*$`)
	fileSeparator  = regexp.MustCompile(`[;\n]|,\s`)
	fileName       = regexp.MustCompile(`\.\d?\pL[\pL\d]{0,9}$`)
)

// fileNames gives the names of the files in a cell, without their addresses, which may carry a token. A count or a
// "yes" is not a name.
func fileNames(cell string) (names []string) {
	if parts := jiraAttachment.FindStringSubmatch(cell); parts != nil {
		return parts[1:]
	}
	for _, item := range fileSeparator.Split(cell, -1) {
		item = strings.TrimSpace(item)
		if before, _, found := strings.Cut(item, " (http"); found {
			item = before
		} else if strings.Contains(item, "://") {
			address, err := url.Parse(item)
			if err != nil {
				continue
			}
			item = path.Base(address.Path)
		}
		if fileName.MatchString(item) {
			names = append(names, item)
		}
	}
	return names
}
