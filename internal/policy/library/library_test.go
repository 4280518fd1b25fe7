package library_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"agentfleet/config"
	"agentfleet/internal/policy/library"
	"agentfleet/protocol"
)

func TestSkillsAreRankedByMatchAndRecord(t *testing.T) {
	var skills protocol.Library
	for name := range strings.FieldsSeq("a b c d e f g") {
		skills.Skills = append(skills.Skills, protocol.Skill{Name: name, Triggers: []string{"body"}, Text: "Do " + name})
	}
	skills.Skills = append(skills.Skills, protocol.Skill{Name: "title", Triggers: []string{"head"}}, protocol.Skill{Name: "never", Triggers: []string{"x"}})
	index, subject := library.Of(&skills), library.About(&protocol.Ticket{Title: "head", Description: "body"}, "x")
	names, text := library.Choose(index.Matches(subject), map[string]protocol.SkillRecord{
		"a": {Disabled: true}, "b": {Uses: 4}, "g": {Uses: 4, Successes: 4},
	})
	if want := strings.Fields("title g c d e"); !slices.Equal(names, want) {
		t.Errorf("chose %v, want %v", names, want)
	}
	if most := index.MostBytes(&subject); len(text) > most || most > index.MostBytes(nil) {
		t.Errorf("%d bytes joined, against bounds of %d and %d", len(text), most, index.MostBytes(nil))
	}
	if library.Of(&skills) != index {
		t.Error("the index was built twice")
	}
}

func TestKnowledgeIsRelevantAndBounded(t *testing.T) {
	dir := t.TempDir()
	notes := "\uFEFF# Refunds\r\nMoney goes back within 14 days.\r\n# 配送\r\n注文は翌日に発送します。\r\n# Deploys\r\n"
	notes += strings.Repeat("The cluster rolls out one wave a night.\r\n\r\n", 400)
	if err := os.CopyFS(filepath.Join(dir, "knowledge"), fstest.MapFS{"ops.md": {Data: []byte(notes)}}); err != nil {
		t.Fatal(err)
	}
	index := library.Of(&protocol.Library{Passages: config.Load(dir).Knowledge.Passages})
	for input, want := range map[string]string{
		"The refund is late": "14 days", "発送が遅い": "翌日", "Cluster is down": "wave", "What is the colour of it?": "",
	} {
		text := index.Knowledge(library.About(nil, input))
		if !strings.Contains(text, want) || (want == "") != (text == "") || len(text) > library.KnowledgeBytes ||
			want != "wave" && strings.Contains(text, "wave") {
			t.Errorf("%q drew %d bytes, want only what has %q: %.200q", input, len(text), want, text)
		}
	}
}
