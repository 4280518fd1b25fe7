package ticket

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"agentfleet/protocol"
)

var (
	// securityLevels are the names of Jira's field, which its exports translate.
	securityLevels = lettersOfEach(
		"security level", "nivel de seguridad", "niveau de sécurité", "nível de segurança", "poziom zabezpieczeń", "poziom bezpieczeństwa",
		"sicherheitsstufe", "sicherheitsebene", "livello di sicurezza", "beveiligingsniveau", "уровень безопасности", "セキュリティ レベル",
		"보안 수준", "安全级别",
	)
	// restrictingFlags are the yes-or-no fields of GitLab and Redmine, and what people call them in a spreadsheet.
	restrictingFlags = []string{"confidential", "private", "restricted", "vertraulich", "confidentiel", "confidencial", "poufne"}
	// Every value but these restricts the ticket, so that "yes" in an unknown language is safe.
	unrestricted = []string{"", "no", "n", "false", "0", "none", "-", "non", "nein", "não", "nie", "nee", "falsch", "faux", "falso", "fałsz"}
)

// lettersOf normalises a name, so that "Security Level", security_level and "Custom field (Security level)" are equal.
func lettersOf(name string) string {
	letters := strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKC.String(name))
	return strings.TrimPrefix(strings.TrimPrefix(letters, "customfield"), "is")
}

func lettersOfEach(names ...string) []string {
	for i, name := range names {
		names[i] = lettersOf(name)
	}
	return names
}

// Restriction says why only some of a project's members may read a ticket. The result is empty if all of them may.
func Restriction(t protocol.Ticket) string {
	switch name, isLevel := restrictingField(t); {
	case isLevel:
		return fmt.Sprintf("it has the security level %.80q", displayValue(t.Fields[name]))
	case name != "":
		return "it is " + lettersOf(name)
	case t.Restricted:
		return "it is restricted"
	}
	return ""
}

// restrictingField names the extra field that restricts a ticket. If several do, the first in sort order is chosen.
func restrictingField(t protocol.Ticket) (found string, isLevel bool) {
	for name, raw := range t.Fields {
		letters := lettersOf(name)
		// Jira's JSON and XML use the field's id, "security". A column named "Security" is the user's own.
		level := name == "security" || slices.Contains(securityLevels, letters)
		if (level || slices.Contains(restrictingFlags, letters)) && (found == "" || name < found) &&
			!slices.Contains(unrestricted, Fold(displayValue(raw))) {
			found, isLevel = name, level
		}
	}
	return found, isLevel
}

// Withhold reduces a restricted ticket to its key, status, type, project, sprints and the field that restricts it.
// The URL is dropped too, because some trackers put the title in the URL.
func Withhold(t protocol.Ticket) protocol.Ticket {
	kept := protocol.Ticket{Key: t.Key, Status: t.Status, Done: t.Done, Type: t.Type, Project: t.Project, Sprints: t.Sprints, Restricted: true}
	if name, _ := restrictingField(t); name != "" {
		kept.Fields = map[string]json.RawMessage{name: t.Fields[name]}
	}
	return kept
}

// RestrictedComments counts the comments that only some of a ticket's readers may see. The comments that agentfleet
// posted are not counted, although Jira Service Management marks them as internal.
func RestrictedComments(t protocol.Ticket) (count int) {
	for _, c := range t.Comments {
		if c.Restricted && !protocol.OwnComment(c.Body) {
			count++
		}
	}
	return count
}

// CommentAccess holds the JSON members with which trackers limit who may read a comment.
type CommentAccess struct {
	// Visibility names a Jira role or group.
	Visibility json.RawMessage `json:"visibility"`
	// Jira Service Management has JSDPublic on Cloud, a property on Data Center, and Public in its own API.
	JSDPublic  *bool           `json:"jsdPublic"`
	Public     *bool           `json:"public"`
	Properties json.RawMessage `json:"properties"`
	// GitLab's notes have Internal, which used to be called Confidential.
	Internal     bool `json:"internal"`
	Confidential bool `json:"confidential"`
}

// Restricted reports whether any of the members limits the comment's readers.
func (a CommentAccess) Restricted() bool {
	visibility := Fold(displayValue(a.Visibility))
	return visibility != "" && visibility != "public" || a.JSDPublic != nil && !*a.JSDPublic || a.Public != nil && !*a.Public ||
		a.Internal || a.Confidential || a.hasInternalProperty()
}

func (a CommentAccess) hasInternalProperty() bool {
	type property struct {
		Key   string `json:"key"`
		Value struct {
			// Internal is a boolean, but some clients write it as a string.
			Internal json.RawMessage `json:"internal"`
		} `json:"value"`
	}
	var properties []property
	// Jira apps store values of any shape here. A value that does not decode stays empty, and the others are still read.
	_ = json.Unmarshal(a.Properties, &properties)
	return slices.ContainsFunc(properties, func(p property) bool {
		return p.Key == "sd.public.comment" && displayValue(p.Value.Internal) == "true"
	})
}
