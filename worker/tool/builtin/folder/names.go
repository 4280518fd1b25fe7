package folder

import (
	"path"
	"slices"
	"strings"
	"unicode"
)

// Hidden reports whether a path is hidden by its name alone, whatever git says.
func Hidden(name string) bool {
	for part := range strings.SplitSeq(fold(name), "/") {
		if part == ".git" || part == ".agentfleet" || isEnvFile(part) {
			return true
		}
	}
	return false
}

var templateEndings = []string{".example", ".sample", ".template", ".dist"}

func isEnvFile(name string) bool {
	if rest, found := strings.CutPrefix(name, ".env"); found && (rest == "" || rest == "rc" || strings.ContainsAny(rest[:1], ".-_~")) {
		return !slices.Contains(templateEndings, path.Ext(name))
	}
	return strings.HasSuffix(name, ".env") && !slices.Contains(templateEndings, "."+strings.TrimSuffix(name, ".env"))
}

// fold gives one spelling to the paths that macOS or Windows take for the same.
func fold(name string) string {
	parts := strings.Split(strings.Map(foldLetter, name), "/")
	for i, part := range parts {
		part, _, _ = strings.Cut(part, ":")
		parts[i] = strings.TrimRight(part, ". ")
	}
	return strings.Join(parts, "/")
}

func foldLetter(r rune) rune {
	if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
		return -1
	}
	return unicode.ToLower(unicode.ToUpper(r))
}
