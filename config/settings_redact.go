package config

import (
	"regexp"
	"strings"

	"agentfleet/config/yamltree"
)

const redactKey = "redact"

// Redaction is what the redact setting removes from tickets, in addition to secrets, which are always removed.
type Redaction struct {
	Patterns []RedactPattern
	Emails   bool
	// Fields names the ticket fields to leave out, as the user wrote them.
	Fields []string
}

// RedactPattern is a kind of text to replace, with the name that its marker gives.
type RedactPattern struct {
	Kind  string
	Match *regexp.Regexp
}

// Given reports whether the setting adds anything.
func (r Redaction) Given() bool { return r.Emails || len(r.Patterns)+len(r.Fields) > 0 }

var markerKind = regexp.MustCompile(`^[a-z0-9_-]{1,40}$`)

// add reads one file's setting. The workspace's setting and the personal one both apply, so neither can undo the other.
func (r *Redaction) add(v value) {
	written := v.record(shapeOf("patterns", "emails", "fields"))
	r.Emails = written.get("emails").flag(false) || r.Emails
	for _, item := range written.get("fields").oneOrMore("a field") {
		if name := item.filled().Value; strings.EqualFold(name, "key") {
			item.refuse("the key cannot be left out, since it tells tickets apart")
		} else if name != "" {
			r.Fields = append(r.Fields, name)
		}
	}
	patterns := written.get("patterns")
	if !patterns.given() || patterns.node.Kind != yamltree.Mapping {
		for _, item := range patterns.oneOrMore("a pattern") {
			r.addPattern("custom", item)
		}
		return
	}
	for _, entry := range patterns.entries() {
		kind := strings.ToLower(entry.name)
		if !markerKind.MatchString(kind) {
			entry.refuse("a pattern's name has at most 40 letters (A to Z), digits, hyphens and underscores")
		}
		r.addPattern(kind, entry)
	}
}

// addPattern never quotes the pattern in a message, because the pattern may contain the secret.
func (r *Redaction) addPattern(kind string, v value) {
	written := v.text()
	if v.given() && !written.Given() {
		return
	}
	switch match, err := regexp.Compile(written.Value); {
	case err != nil:
		v.refuse("%s is not a regular expression in RE2 syntax, which has no lookaround; write it in single quotes, like 'CUST-\\d{6}'", v.name)
	case match.MatchString(""):
		v.refuse("%s matches an empty text; make it ask for at least one character", v.name)
	default:
		r.Patterns = append(r.Patterns, RedactPattern{kind, match})
	}
}
