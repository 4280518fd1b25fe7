package yamltree_test

import (
	"fmt"
	"strings"
	"testing"

	"agentfleet/config/yamltree"
)

func TestJSONKeepsOrderAndMeaning(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"{z: 1, a: [True, ~, no], m: '<&>'}":                   `{"z":1,"a":[true,null,"no"],"m":"<&>"}`,
		"[1_000, 0x10, .5, +1, 1.50, 9007199254740993, .inf]":  `[1000,16,0.5,1,1.50,9007199254740993,".inf"]`,
		"{2026-01-02: 2026-01-02, 1: '1'}":                     `{"2026-01-02":"2026-01-02","1":"1"}`,
		"[&a {x: 1, y: 2}, &b {x: 3}, {<<: [*b, *a], y: 4}]":   `[{"x":1,"y":2},{"x":3},{"y":4,"x":3}]`,
		"%YAML 1.1\n---\na: 1\n---\n# nothing in the second\n": `{"a":1}`,
		"# only a comment":                                     "null",
	} {
		if node, faults := yamltree.Parse(text); faults != nil || string(node.JSON()) != want {
			t.Errorf("%q gives %+v, %v; want %s", text, node, faults, want)
		}
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{"a: b: c\nd: e\n", 1, `put text that holds ": " in quotes`},
		{"a: \"open\nb: 1\nc: 2\n", 1, "a quote is not closed"},
		{"x: 1\nsteps:\n  - a: 1\n    b: 2\n  - a: 3\n   b: 4\n  - a: 5\n", 6, "check the indentation"},
		{"a:\n  b: 1\n\tc: 2\n", 3, "indent with spaces"},
		{"a: 1\nb: {input: ${input}}\nc: 2\n", 2, "put text with a placeholder in quotes"},
		{"a: 1\nagent: @plugin/name\nc: 2\n", 2, "starts with @ in quotes"},
		{"a:\u00a01\nb: 2\n", 1, "no-break space"},
		{"```yaml\na: 1\n```\n", 1, "code fence"},
		{"a: 1\nb: *missing\nc: 2\n", 2, "unknown anchor"},
		{"a: 1\nb: \x00\nc: 2\n", 2, "control characters"},
		{"a: 1\nb: 2\na: 3\n", 3, `key "a" is given twice, first on line 1`},
		{"a: 1\n---\nb: 2\n", 3, "a second YAML document"},
		{"a: 1\nb: !include other.yaml\n", 2, "tags are not supported"},
		{"a: 1\nb: {{name}}\n", 2, "a key must be plain text"},
		{"a: 1\n<<: 2\n", 2, "<< takes a mapping"},
	} {
		if _, faults := yamltree.Parse(c.text); len(faults) != 1 || faults[0].Line != c.line || !strings.Contains(faults[0].Message, c.want) {
			t.Errorf("%q gives %+v, want %q on line %d", c.text, faults, c.want, c.line)
		}
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	nested := func(depth int) string { return strings.Repeat("[", depth) + "x" + strings.Repeat("]", depth) }
	if _, faults := yamltree.Parse(nested(yamltree.MaxDepth)); faults != nil {
		t.Errorf("nesting at the limit gives %v", faults)
	}
	var doubling strings.Builder
	doubling.WriteString("a0: &a0 [x, x]\n")
	for i := range 50 {
		fmt.Fprintf(&doubling, "a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for text, want := range map[string]string{
		nested(yamltree.MaxDepth + 1): "64 levels",
		nested(20_000):                "64 levels",
		"&self [*self, *self]":        "64 levels",
		"&self {<<: *self}":           "64 levels",
		doubling.String():             "50000 values",
		"[&a " + strings.Repeat("x", 10_000) + strings.Repeat(", *a", 500) + "]": "4 MiB of text",
	} {
		if node, faults := yamltree.Parse(text); node != nil || len(faults) != 1 || !strings.Contains(faults[0].Message, want) {
			t.Errorf("%.40q gives %v, want the limit of %s", text, faults, want)
		}
	}
}
