package redact

import "strings"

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
