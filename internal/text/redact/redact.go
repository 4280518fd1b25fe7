// Package redact replaces the secrets in a text with markers that name their kind, such as
// [REDACTED:github-pat]. The same text always gives the same result, and keeps its number of lines.
package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Redactor finds credentials, and whatever its fields add. It is safe for concurrent use.
type Redactor struct {
	Cards, Emails bool
	// Patterns are the user's own. A whole match is replaced.
	Patterns []Pattern
}

// Pattern is a kind of text to replace. Kind has lower-case letters, digits, hyphens and underscores.
type Pattern struct {
	Kind  string
	Match *regexp.Regexp
}

// Credentials replaces only keys, tokens and passwords.
func Credentials(text string) string { return Redactor{}.Text(text) }

// Text replaces the secrets in a text. Markers that it already has stay as they are.
func (r Redactor) Text(text string) string { return replace(text, r.find(text), 0) }

// Value is Text for the value of a named field. A name such as "Password" may be the only sign of a secret.
func (r Redactor) Value(name, value string) string {
	// Only the end of the name is used, because a list's name is searched again with each of its values.
	name = name[max(len(name)-nearby, 0):]
	named := name + ": " + value
	return replace(named, merge(slices.Concat(credentials(named), r.others(value, len(name)+2))), len(name)+2)
}

const markerStart = "[REDACTED:"

var marker = regexp.MustCompile(`\[REDACTED:([a-z0-9_-]+)\]`)

// Marker returns the text that replaces a secret of a kind.
func Marker(kind string) string { return markerStart + kind + "]" }

// Kinds lists the kind of each marker in a text.
func Kinds(text string) (kinds []string) {
	for _, m := range markers(text) {
		kinds = append(kinds, m.kind)
	}
	return kinds
}

// WithoutMarkers replaces each marker with a space.
func WithoutMarkers(text string) string { return marker.ReplaceAllString(text, " ") }

// span is the place of a secret in a text.
type span struct {
	start, end int
	kind       string
}

func markers(text string) (found []span) {
	if !strings.Contains(text, markerStart) {
		return nil
	}
	for _, at := range marker.FindAllStringSubmatchIndex(text, -1) {
		found = append(found, span{at[0], at[1], text[at[2]:at[3]]})
	}
	return found
}

// find gives the secrets of a text in order, none overlapping another.
func (r Redactor) find(text string) []span {
	return merge(append(credentials(text), r.others(text, 0)...))
}

// others finds the secrets that are not credentials. The text starts at offset within a longer text.
func (r Redactor) others(text string, offset int) (found []span) {
	if r.Cards {
		found = cardNumbers(text)
	}
	if r.Emails && strings.Contains(text, "@") {
		found = append(found, Pattern{"email", emailAddress}.find(text)...)
	}
	for _, pattern := range r.Patterns {
		found = append(found, pattern.find(text)...)
	}
	for i := range found {
		found[i].start += offset
		found[i].end += offset
	}
	return found
}

var emailAddress = regexp.MustCompile(`[\pL\pN][\pL\pN._%+'-]*@(?:[\pL\pN-]+\.)+\pL{2,}`)

func (p Pattern) find(text string) (found []span) {
	for _, at := range p.Match.FindAllStringIndex(text, -1) {
		if at[0] < at[1] {
			found = append(found, span{at[0], at[1], p.Kind})
		}
	}
	return found
}

// merge joins spans that overlap, under the kind of the one that starts first. Between two that start
// together, the earlier in the list wins.
func merge(spans []span) (merged []span) {
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	for _, next := range spans {
		if last := len(merged) - 1; last >= 0 && next.start < merged[last].end {
			merged[last].end = max(merged[last].end, next.end)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

// replace gives the text from an offset on, with markers for the secrets.
func replace(text string, secrets []span, from int) string {
	var out strings.Builder
	for _, secret := range secrets {
		if secret.end <= from {
			continue
		}
		start := max(secret.start, from)
		out.WriteString(text[from:start] + Marker(secret.kind))
		// Line numbers must still fit the file that the text came from.
		out.WriteString(strings.Repeat("\n", strings.Count(text[start:secret.end], "\n")))
		from = secret.end
	}
	return out.String() + text[from:]
}

// Restore takes a text and an edited copy of its redacted form, and puts the credentials back into the copy. It
// reports false if a credential would be lost or revealed: a marker is gone or has different text before it on its
// line, or the edit removed the sign that the value is a secret. An edit with no marker at all is returned unchanged.
func Restore(original, edited string) (string, bool) {
	secrets := Redactor{}.find(original)
	if !strings.Contains(edited, markerStart) || replace(original, secrets, 0) == original {
		return edited, true
	}
	var restored strings.Builder
	rest, done := edited, 0
	for _, secret := range secrets {
		lead := original[done:secret.start]
		lead = lead[strings.LastIndexByte(lead, '\n')+1:]
		before, after, found := strings.Cut(rest, lead+replace(original[:secret.end], []span{secret}, secret.start))
		if !found {
			return "", false
		}
		restored.WriteString(before + lead + original[secret.start:secret.end])
		rest, done = after, secret.end
	}
	if text := restored.String() + rest; Credentials(text) == Credentials(edited) {
		return text, true
	}
	return "", false
}
