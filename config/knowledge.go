package config

import (
	"path"
	"regexp"
	"strings"
	"unicode/utf8"

	"agentfleet/protocol"
)

const (
	// mostKnowledgeBytes bounds all knowledge together, since every snapshot contains all of it.
	mostKnowledgeBytes = 8 << 20
	passageBytes       = 1200
)

// Knowledge is the knowledge folders, cut into passages.
type Knowledge struct {
	Passages []protocol.Passage
	Problems Problems
	bytes    int
	// files holds each file's text, for its digest.
	files []Text
}

func (k *Knowledge) read(from folder) {
	for _, name := range from.list("knowledge", &k.Problems) {
		if !strings.EqualFold(path.Ext(name), ".md") || k.bytes > mostKnowledgeBytes {
			continue
		}
		r, text := from.open(path.Join("knowledge", name))
		k.Problems, k.files = append(k.Problems, r.problems...), append(k.files, Text{Position: r.at(0), Value: text})
		k.cut(r.file, text)
		if k.bytes > mostKnowledgeBytes {
			k.Problems.Add(r.at(0), "knowledge is over the limit of %d MiB in all; "+
				"give agents the rest as a resource, with files.search", mostKnowledgeBytes>>20)
		}
	}
}

var heading = regexp.MustCompile(`^#{1,6}[ \t]+(.{1,120})`)

// cut ends a passage at each heading, and else at the last paragraph, line or word that fits.
func (k *Knowledge) cut(file, text string) {
	source, fenced := file, false
	var section strings.Builder
	flush := func() {
		for rest := strings.TrimSpace(section.String()); rest != ""; {
			end := passageEnd(rest)
			k.Passages = append(k.Passages, protocol.Passage{Source: source, Text: strings.TrimSpace(rest[:end])})
			k.bytes += len(source) + end
			rest = strings.TrimSpace(rest[end:])
		}
		section.Reset()
	}
	for line := range strings.Lines(text) {
		fenced = fenced != strings.HasPrefix(line, "```")
		if match := heading.FindStringSubmatch(line); match != nil && !fenced {
			flush()
			source = file + ": " + strings.TrimSpace(match[1])
		} else {
			section.WriteString(line)
		}
	}
	flush()
}

func passageEnd(text string) int {
	if len(text) <= passageBytes {
		return len(text)
	}
	for _, gap := range []string{"\n\n", "\n", " "} {
		if end := strings.LastIndex(text[:passageBytes], gap); end > passageBytes/4 {
			return end
		}
	}
	end := passageBytes
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return end
}
