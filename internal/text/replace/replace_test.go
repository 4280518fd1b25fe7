package replace

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestAnEditKeepsEveryOtherByte(t *testing.T) {
	for name, c := range map[string]struct {
		text, old, replacement, want string
		all                          bool
		lines                        []int
	}{
		"line feeds":                   {"a\nb\nc\n", "b\n", "x\ny\n", "a\nx\ny\nc\n", false, []int{2}},
		"a CRLF file":                  {"a\r\nb\r\nc\r\n", "a\nb", "a\nx\nb", "a\r\nx\r\nb\r\nc\r\n", false, []int{1}},
		"CRLF in the call":             {"a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n", false, []int{1}},
		"mixed endings":                {"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nb\nx\ny\nd", "a\r\nb\nx\r\ny\r\nd\n", false, []int{1}},
		"a removed CRLF line":          {"a\r\nb\r\nc", "b\n", "", "a\r\nc", false, []int{2}},
		"a last line with no ending":   {"a\r\nb", "b", "b\nc", "a\r\nb\r\nc", false, []int{2}},
		"a BOM and Latin-1":            {"\xef\xbb\xbfa \xe9\r\n", "a", "b", "\xef\xbb\xbfb \xe9\r\n", false, []int{1}},
		"a lone carriage return":       {"a\rb\r\r\n", "b", "c", "a\rc\r\r\n", false, []int{1}},
		"letters that share a byte":    {"é\n", "é", "è", "è\n", false, []int{1}},
		"every match":                  {"aa\r\nb\naaa", "aa", "x\n", "x\r\n\r\nb\nx\r\na", true, []int{1, 3}},
		"a replacement with old in it": {"a a", "a", "aa", "aa aa", true, []int{1, 1}},
	} {
		if got, lines, err := Text(c.text, c.old, c.replacement, c.all); got != c.want || !slices.Equal(lines, c.lines) || err != nil {
			t.Errorf("%s: got %q at %v, %v; want %q at %v", name, got, lines, err, c.want, c.lines)
		}
	}
}

func TestARefusalSaysHowToCorrectTheCall(t *testing.T) {
	const text = "func total() int {\n\tsum := 0\n\treturn sum\n}\naaa\n"
	for old, want := range map[string]string{
		"sum":                            "more than once. Add lines around it to make it unique, or set replace_all. It is at:\n2\t\tsum := 0\n3\t\treturn sum",
		"aa":                             "more than once",
		"    sum := 0\n    return sum":   "only in spaces or tabs:\n2\t\tsum := 0\n3\t\treturn sum",
		"func total() int {\n\tsum := 1": "The nearest text is:\n1\tfunc total() int {\n2\t\tsum := 0",
		"absent":                         "Nothing like it",
		"new":                            "are the same",
	} {
		if _, _, err := Text(text, old, "new", false); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", old, err, want)
		}
	}
	if _, _, err := Text(strings.Repeat("a", 1<<16), "a", strings.Repeat("b", 1<<16), true); err == nil {
		t.Error("a result of 4 GiB was made")
	}
}

func TestEitherLineEndingGivesTheSameEdit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func(most int) string {
		letters := make([]byte, 1+random.IntN(most))
		for i := range letters {
			letters[i] = "ab\n"[random.IntN(3)]
		}
		return string(letters)
	}
	for range 5000 {
		text, old, replacement := some(12)+"\n", some(3), some(3)
		if old == replacement || !strings.Contains(text, old) {
			continue
		}
		for _, ending := range []string{"\n", "\r\n"} {
			want := strings.ReplaceAll(strings.ReplaceAll(text, old, replacement), "\n", ending)
			if got, _, err := Text(strings.ReplaceAll(text, "\n", ending), old, replacement, true); got != want || err != nil {
				t.Fatalf("%q for %q in %q: got %q, %v; want %q", replacement, old, text, got, err, want)
			}
		}
	}
}
