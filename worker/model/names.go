package model

import "regexp"

// longestToolName and notInToolNames are what the strictest provider allows.
const longestToolName = 64

var notInToolNames = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// ToolName makes a name that every provider takes. A long name is shortened so that the suffix still fits.
func ToolName(name, suffix string) string {
	name = notInToolNames.ReplaceAllString(name, "_")
	return name[:min(len(name), longestToolName-len(suffix))] + suffix
}
