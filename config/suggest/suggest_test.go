package suggest_test

import (
	"strings"
	"testing"

	"agentfleet/config/suggest"
)

func TestNearest(t *testing.T) {
	t.Parallel()
	options := []string{"name", "max", "max_tokens", "max_cost_usd", "system_prompt", "on_error", "W2 Sprint 3", "größe"}
	for word, want := range map[string]string{
		"nmae":                    "name",
		"NAME":                    "name",
		"onError":                 "on_error",
		"max_token":               "max_tokens",
		"max_cost":                "max_cost_usd",
		"prompt":                  "system_prompt",
		"w2 sprnt 3":              "W2 Sprint 3",
		"grösse":                  "größe",
		"colour":                  "",
		"":                        "",
		strings.Repeat("m", 9999): "",
	} {
		if got, ok := suggest.Nearest(word, options); got != want || ok != (want != "") {
			t.Errorf("Nearest(%.20q) = %q, %v; want %q", word, got, ok, want)
		}
	}
}

func TestHint(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ word, options, want string }{
		{"fial", "fail continue", `; did you mean "fail"?`},
		{"ignore", "fail continue", "; choose from: fail, continue"},
		{"ignore", "", ""},
		{"ignore", strings.Repeat("x ", 17), "; choose from: " + strings.Repeat("x, ", 14) + "x and 2 more"},
	} {
		if got := suggest.Hint(test.word, strings.Fields(test.options)); got != test.want {
			t.Errorf("Hint(%q) = %q, want %q", test.word, got, test.want)
		}
	}
}
