package config

import (
	"maps"
	"slices"
	"strings"
)

// readSettingsFiles returns the values of both folders' files by dotted key. The files are read here and not by viper,
// which keeps no line numbers and accepts any key.
func readSettingsFiles(workspace, personal string, into *Settings, problems *Problems) map[string]Text {
	own := readSettingsFile(workspace, "", into, problems)
	if !isOtherFolder(personal, workspace) {
		return own
	}
	written := readSettingsFile(personal, "@personal", into, problems)
	// A workspace may be somebody else's repository, and must not be able to send the user's token to its own server.
	if server, named := own["server"]; named && server.Value != written["server"].Value {
		delete(written, "token")
	}
	maps.Copy(written, own)
	return written
}

// settingsReader flattens one folder's settings, in which a key may be nested or written with its dot.
type settingsReader struct {
	dir     string
	written map[string]Text
	// into takes the settings that hold lists or maps. They are not in the settings table, and have neither a variable nor a flag.
	into *Settings
}

func readSettingsFile(dir, shownAs string, into *Settings, problems *Problems) map[string]Text {
	r := settingsReader{dir: dir, written: map[string]Text{}, into: into}
	home := folder{files: diskFolder(dir), shownAs: shownAs}
	root := home.parseNamed(home.list(".", problems), "agentfleet", "the settings")
	r.readSection("", root)
	*problems = append(*problems, root.problems...)
	return r.written
}

func (r settingsReader) readSection(prefix string, section value) {
	known := spellings(prefix)
	for _, held := range section.record(shapeOf(known...)).entries() {
		isKnown := slices.Contains(known, held.name)
		switch held.name = prefix + held.name; {
		case !isKnown:
		case held.name == redactKey:
			r.into.Redact.add(held)
		case held.name == teamBudgetsKey:
			r.into.addTeamBudgets(held)
		case len(spellings(held.name+".")) > 0:
			r.readSection(held.name+".", held)
		default:
			r.readValue(held)
		}
	}
}

func (r settingsReader) readValue(held value) {
	text := held.word()
	switch earlier, twice := r.written[held.name]; {
	case text.Value == "":
	case twice:
		held.refuse("%s is already set at %s:%d", held.name, earlier.File, earlier.Line)
	default:
		if strings.HasSuffix(held.name, "_file") || strings.HasSuffix(held.name, "_dir") {
			text.Value = pathFrom(r.dir, text.Value)
		}
		r.written[held.name] = text
	}
}

// spellings lists what may be written under prefix: sections first, then keys with a dot.
func spellings(prefix string) []string {
	var keys, plain, dotted []string
	for _, s := range settingsTable(&Settings{}) {
		keys = append(keys, s.key)
	}
	for _, key := range append(keys, teamBudgetsKey, redactKey) {
		if key, isUnder := strings.CutPrefix(key, prefix); isUnder {
			section, _, nested := strings.Cut(key, ".")
			if !slices.Contains(plain, section) {
				plain = append(plain, section)
			}
			if nested {
				dotted = append(dotted, key)
			}
		}
	}
	return append(plain, dotted...)
}
