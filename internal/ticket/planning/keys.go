package planning

import (
	"cmp"
	"regexp"
	"strings"
	"unicode"

	"agentfleet/internal/ticket"
	"agentfleet/protocol"
)

// directory finds the tickets that a cell refers to.
type directory struct {
	// keys gives each key of the file by its folded form, and ids gives it by the tracker's internal id.
	keys, ids map[string]string
	// projects holds the folded parts of the file's keys that come before the number.
	projects map[string]bool
}

func newDirectory(tickets []protocol.Ticket, idColumns []Column) directory {
	d := directory{keys: make(map[string]string, len(tickets)), ids: map[string]string{}, projects: map[string]bool{}}
	for _, t := range tickets {
		folded := ticket.Fold(t.Key)
		d.keys[folded], d.projects[withoutNumber(folded)] = t.Key, true
		for _, id := range cells(t, idColumns) {
			d.ids[strings.TrimSuffix(id, ".0")] = t.Key
		}
	}
	return d
}

// MayBeKey reports whether a text that is given as a key can be one, unlike a sentence, an address or "none".
func MayBeKey(text string) bool {
	return !nothing.has(text) && !strings.ContainsFunc(text, unicode.IsSpace) && !strings.Contains(text, "://")
}

func withoutNumber(key string) string { return strings.TrimRight(key, "0123456789") }

var (
	listSeparator = regexp.MustCompile(`[,;|\n]| (?:and|y|e|et|und|i|&|\+|/) `)
	bareNumber    = regexp.MustCompile(`^#?(\d+)(?:\.0)?$`)
	trackerKey    = regexp.MustCompile(`^(?:\p{Lu}[\p{Lu}\d_]*-|[\w.-]+(?:/[\w.-]+)+#)\d+$`)
	issueAddress  = regexp.MustCompile(`^https?://[^/]+/(?:\S*(?:browse|issue)/(\pL[\pL\d_]*-\d+)|(\S+?)(?:/-)?/(?:issues|work_items)/(\d+))(?:[/?#]|$)`)
)

// links reads a list such as "A-1, A-2" or "blocks A-1; is blocked by A-2" in a cell of the ticket own. Words before a
// key give the link's type, if kind does not. The second result is false if an item of the list names no ticket.
func (d directory) links(own, cell string, kind protocol.LinkType) (links []protocol.Link, whole bool) {
	if key := d.key(own, cell); key != "" {
		return []protocol.Link{{Type: cmp.Or(kind, protocol.RelatesTo), Key: key}}, true
	}
	whole = true
	current := cmp.Or(kind, protocol.RelatesTo)
	for _, item := range listSeparator.Split(cell, -1) {
		phrase, keys := d.item(own, strings.TrimSpace(item))
		if kind == "" && phrase != "" {
			current = LinkType(phrase)
		}
		for _, key := range keys {
			links = append(links, protocol.Link{Type: current, Key: key})
		}
		whole = whole && (keys != nil || nothing.has(item))
	}
	return links, whole
}

// item gives the first run of keys in a text, and the words before it. The words after it are the other ticket's title.
func (d directory) item(own, text string) (phrase string, keys []string) {
	if key := d.key(own, text); key != "" {
		return "", []string{key}
	}
	parts := strings.Fields(text)
	onlyNumbers := strings.Trim(text, "0123456789 ") == ""
	for i, part := range parts {
		part = strings.Trim(part, `()[]"'.:`)
		key := d.key(own, part)
		// In a sentence, "3" and "UTF-8" are more likely words than keys.
		prefix := withoutNumber(ticket.Fold(part))
		if prefix == "" && !onlyNumbers || len(prefix) == len(part) ||
			i > 0 && keys == nil && strings.HasSuffix(prefix, "-") && !d.projects[prefix] && i < len(parts)-1 {
			key = ""
		}
		switch {
		case key == "" && keys != nil:
			return phrase, keys
		case key == "":
			continue
		case keys == nil:
			phrase = strings.Join(parts[:i], " ")
		}
		keys = append(keys, key)
	}
	return phrase, keys
}

// key spells a reference as the file spells its keys. The result is empty for text that is no key, and for an internal
// id that no ticket of the file has.
func (d directory) key(own, reference string) string {
	folded := ticket.Fold(reference)
	if key, known := d.keys[folded]; known {
		return key
	}
	if parts := bareNumber.FindStringSubmatch(reference); parts != nil {
		if prefix := withoutNumber(own); prefix == "" || strings.HasSuffix(prefix, "#") {
			return prefix + parts[1]
		}
		return d.ids[parts[1]]
	}
	if parts := issueAddress.FindStringSubmatch(reference); parts != nil {
		return cmp.Or(parts[1], parts[2]+"#"+parts[3])
	}
	if prefix := withoutNumber(folded); trackerKey.MatchString(reference) || prefix != "" && prefix != folded && d.projects[prefix] {
		return reference
	}
	return ""
}
