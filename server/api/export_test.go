package api

import (
	"strings"
	"testing"
)

// Routes maps each pattern that the API serves to whether its reply is paged.
func Routes() map[string]bool {
	paged := map[string]bool{}
	for _, rt := range routes {
		paged[rt.pattern] = rt.paged()
	}
	return paged
}

// Split gives a pattern's method and path as OpenAPI spells them.
func Split(pattern string) (method, path string) {
	method, path, _ = strings.Cut(pattern, " ")
	return strings.ToLower(method), strings.ReplaceAll(path, "...}", "}")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
