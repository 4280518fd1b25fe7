package protocol

// Library is the skills and knowledge that a snapshot's agents draw on.
type Library struct {
	Skills   []Skill   `json:"skills,omitempty"`
	Passages []Passage `json:"passages,omitempty"`
}

// Skill is guidance that joins the prompt for the tickets that its triggers match.
type Skill struct {
	Name string `json:"name"`
	// Triggers are regular expressions, with their flags.
	Triggers []string `json:"triggers"`
	Text     string   `json:"text"`
}

// Passage is a short stretch of a knowledge file.
type Passage struct {
	// Source is the file, and the heading that the text stands under.
	Source string `json:"source"`
	Text   string `json:"text"`
}

// SkillRecord is what the fleet remembers of a skill.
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
