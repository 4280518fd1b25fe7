package config

import (
	"slices"
	"strings"
)

// writtenSettings are the values of a settings file by dotted key. The file is read here and not by viper, which keeps
// no line numbers and accepts any key.
type writtenSettings map[string]Text

// settingsReader flattens one folder's settings, in which a key may be nested or written with its dot.
type settingsReader struct {
	dir     string
	known   []setting
	written writtenSettings
	// redact contains lists, so it is not in known, and has neither a variable nor a flag.
	redact *Redaction
}

func readSettingsFile(dir, shownAs string, redact *Redaction, problems *Problems) writtenSettings {
	r := settingsReader{dir: dir, known: settingsTable(&Settings{}), written: writtenSettings{}, redact: redact}
	home := folder{files: diskFolder(dir), shownAs: shownAs}
	root, _ := home.parseNamed(home.list(".", problems), "agentfleet", "the settings")
	r.readSection("", root)
	*problems = append(*problems, root.problems...)
	return r.written
}

func (r settingsReader) readSection(prefix string, section value) {
	section.record(shapeOf(r.spellings(prefix)...))
	if !section.given() {
		return
	}
	for _, entry := range section.node.Entries {
		key := prefix + entry.Key
		held := section.value(key, entry.Line, entry.Value)
		if index := slices.IndexFunc(r.known, func(s setting) bool { return s.key == key }); index >= 0 {
			r.readValue(r.known[index], held)
		} else if key == redactKey {
			r.redact.add(held)
		} else if len(r.keysUnder(key+".")) > 0 {
			r.readSection(key+".", held)
		}
	}
}

func (r settingsReader) readValue(s setting, held value) {
	text := held.word()
	switch earlier, twice := r.written[s.key]; {
	case text.Value == "":
	case twice:
		held.refuse("%s is already set at %s:%d", s.key, earlier.File, earlier.Line)
	default:
		if s.isPath() {
			text.Value = pathFrom(r.dir, text.Value)
		}
		r.written[s.key] = text
	}
}

// keysUnder lists the keys that start with prefix, without it.
func (r settingsReader) keysUnder(prefix string) []string {
	var keys []string
	for _, s := range r.known {
		if rest, ok := strings.CutPrefix(s.key, prefix); ok {
			keys = append(keys, rest)
		}
	}
	return keys
}

// spellings lists what may be written under prefix: sections first, then keys with a dot.
func (r settingsReader) spellings(prefix string) []string {
	var plain, dotted []string
	for _, key := range r.keysUnder(prefix) {
		section, _, nested := strings.Cut(key, ".")
		plain = append(plain, section)
		if nested {
			dotted = append(dotted, key)
		}
	}
	if prefix == "" {
		plain = append(plain, redactKey)
	}
	return append(slices.Compact(plain), dotted...)
}

// inherit adds what w lacks from the personal settings.
func (w writtenSettings) inherit(personal writtenSettings) {
	// A workspace may be somebody else's repository, and must not be able to send the user's token to its own server.
	if server, named := w["server"]; named && server.Value != personal["server"].Value {
		delete(personal, "token")
	}
	for key, text := range personal {
		if _, set := w[key]; !set {
			w[key] = text
		}
	}
}

// texts gives the values in the form that viper takes.
func (w writtenSettings) texts() map[string]any {
	texts := map[string]any{}
	for key, text := range w {
		texts[key] = text.Value
	}
	return texts
}
