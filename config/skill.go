package config

import (
	"path"
	"regexp"
	"strings"

	"agentfleet/config/yamltree"
)

const (
	skillFile      = "SKILL.md"
	mostSkillBytes = 64 << 10
	mostTriggers   = 100
)

// Skill is a SKILL.md file.
type Skill struct {
	Definition
	// Triggers are as the author wrote them, and Patterns are the same triggers as regular expressions.
	Triggers, Patterns []string
	Text               string
}

var (
	frontMatter = regexp.MustCompile(`(?s)^(\s*?\n)?---[ \t]*(\n.*?)??\n---[ \t]*(?:\n|$)`)
	plainWords  = regexp.MustCompile(`^\w[\w -]*$`)
)

func readSkills(from folder, origin Origin, problems *Problems) (skills []*Skill) {
	for _, name := range from.list("skills", problems) {
		dir := path.Join("skills", name)
		for _, file := range from.list(dir, problems) {
			if strings.EqualFold(file, skillFile) {
				skills = append(skills, readSkill(from, path.Join(dir, file), origin))
			}
		}
	}
	return skills
}

// readSkill ignores unknown keys in the front matter, because other programs read these files too.
func readSkill(from folder, file string, origin Origin) *Skill {
	r, text := from.open(file)
	skill := &Skill{Definition: Definition{Origin: origin, File: r.file, Name: path.Base(path.Dir(file))}, Triggers: []string{}}
	if match := frontMatter.FindStringSubmatch(text); match != nil {
		text = text[len(match[0]):]
		skill.readFrontMatter(r, match[1]+match[2])
	}
	switch skill.Text = strings.TrimSpace(text); {
	case len(r.problems) > 0:
	case len(skill.Triggers) == 0:
		skill.Notices.Add(r.at(0), "the skill has no triggers in its front matter, so it joins no prompt; add triggers: [WORD, ...]")
	case skill.Text == "":
		r.problems.Add(r.at(0), "the skill is empty; write its guidance below the front matter")
	case len(skill.Text) > mostSkillBytes:
		r.problems.Add(r.at(0), "the skill is over the limit of %d KiB; move its reference material to knowledge/", mostSkillBytes>>10)
	}
	skill.Problems = r.problems
	return skill
}

func (s *Skill) readFrontMatter(r *reader, text string) {
	for _, entry := range r.parse(text, "the front matter").entries() {
		switch strings.ToLower(entry.name) {
		case "description":
			s.Description = entry.word().Value
		case "triggers":
			s.readTriggers(entry)
		}
	}
}

func (s *Skill) readTriggers(v value) {
	items := v.oneOrMore("a trigger")
	if len(items) > mostTriggers {
		v.refuse("triggers is over the limit of %d patterns", mostTriggers)
		return
	}
	for _, item := range items {
		written := item.filled().Value
		if written == "" {
			continue
		}
		if v.node.Kind == yamltree.String && strings.Contains(written, ", ") {
			item.refuse("triggers must be a list, written like [first, second]")
		}
		pattern := "(?i)" + written
		if plainWords.MatchString(written) {
			// Without \b, "api" would match "rapid".
			pattern = `(?i)\b` + strings.Join(strings.Fields(written), `\s+`)
		}
		if _, err := regexp.Compile(pattern); err != nil {
			item.refuse("the trigger %q is not a regular expression; to match it as it stands, write '%s'", written, regexp.QuoteMeta(written))
		}
		s.Triggers, s.Patterns = append(s.Triggers, written), append(s.Patterns, pattern)
	}
}
