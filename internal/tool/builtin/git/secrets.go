package git

import (
	"strings"

	"agentfleet/internal/text/redact"
)

// patchLines splits a patch into the text of its lines and the signs (+, - or a space) in front of them.
func patchLines(patch string) (signs, lines []string) {
	lines = strings.Split(patch, "\n")
	signs = make([]string, len(lines))
	for i, line := range lines {
		if line != "" && strings.ContainsAny(line[:1], "+- ") {
			signs[i], lines[i] = line[:1], line[1:]
		}
	}
	return signs, lines
}

// withoutCredentials replaces the credentials in a patch. A hunk may show only the middle of a private key, which
// cannot be recognised alone. The search therefore reads whole, which is the same patch with all of each file as context.
func withoutCredentials(patch, whole string) string {
	replaced := map[string]string{}
	// The two sides are searched separately, since a patch mixes the old and new lines of a changed key.
	signs, lines := patchLines(whole)
	for _, other := range []string{"+", "-"} {
		var side []string
		for i, line := range lines {
			if signs[i] != other {
				side = append(side, line)
			}
		}
		for i, clean := range strings.Split(redact.Credentials(strings.Join(side, "\n")), "\n") {
			if clean != side[i] {
				replaced[side[i]] = clean
			}
		}
	}
	if len(replaced) == 0 {
		return patch
	}
	signs, lines = patchLines(patch)
	for i, line := range lines {
		if clean, secret := replaced[line]; secret {
			lines[i] = signs[i] + clean
		} else if ranges, _, isHunk := strings.Cut(line, " @@ "); isHunk && signs[i] == "" {
			// Git ends a hunk's header with the start of an earlier line, which may be a secret one.
			lines[i] = ranges + " @@"
		} else {
			lines[i] = signs[i] + line
		}
	}
	return strings.Join(lines, "\n")
}
