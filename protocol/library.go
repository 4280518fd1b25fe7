package protocol

// Library is the skills and knowledge that a snapshot's agents can use.
type Library struct {
	Skills   []Skill   `json:"skills,omitempty"`
	Passages []Passage `json:"passages,omitempty"`
}

// Skill is guidance that is added to the prompt for the tickets that its triggers match.
type Skill struct {
	Name string `json:"name"`
	// Triggers are regular expressions, with their flags.
	Triggers []string `json:"triggers"`
	Text     string   `json:"text"`
}

// Passage is a short part of a knowledge file.
type Passage struct {
	// Source is the file, and the heading above the text.
	Source string `json:"source"`
	Text   string `json:"text"`
}

// SkillRecord is the stored state of a skill.
type SkillRecord struct {
	// Uses counts the ended steps that had the skill, and Successes those of them that completed.
	Uses      int64 `json:"uses"`
	Successes int64 `json:"successes"`
	Disabled  bool  `json:"disabled"`
}

// SkillInfo is a skill in a list.
type SkillInfo struct {
	Listing
	SkillRecord
	Triggers []string `json:"triggers"`
}
