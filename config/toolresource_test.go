package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"agentfleet/config"
	"agentfleet/protocol"
)

func loadRepo(t *testing.T, entry string) config.Resource {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "tools.yaml"), []byte("resources:\n  repo: {"+entry+"}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(dir).Tools.Resources["repo"]
}

func TestARepositoryIsReadWithItsDefaults(t *testing.T) {
	got := loadRepo(t, `git: "https://git.example.com/shop/api.git", ref: main, token_env: GIT_TOKEN, writable: true,
         setup: [go, mod, download], check: [go, test, ./...], env: [PROXY_PASSWORD]`)
	want := protocol.Resource{Writable: true, Git: &protocol.Git{
		Remote: "https://git.example.com/shop/api.git", Ref: "main", TokenEnv: "GIT_TOKEN", Setup: []string{"go", "mod", "download"},
		Check: []string{"go", "test", "./..."}, Env: []string{"PROXY_PASSWORD"}, Timeout: 15 * time.Minute, CheckRounds: 3,
	}}
	if len(got.Problems) > 0 || !reflect.DeepEqual(got.Resource, want) {
		t.Errorf("got %+v, %v", got.Git, got.Problems)
	}
	for written, ending := range map[string]string{"git@example.com:shop/api.git": "git@example.com:shop/api.git", "file:///srv/api.git": "/srv/api.git", "sub/api": "/sub/api"} {
		if got := loadRepo(t, `git: "`+written+`"`); len(got.Problems) > 0 || !strings.HasSuffix(got.Git.Remote, ending) || strings.HasPrefix(got.Git.Remote, "file") {
			t.Errorf("%s: got %+v, %v", written, got.Git, got.Problems)
		}
	}
}

func TestAWrongRepositorySaysHowToFixIt(t *testing.T) {
	const secret = "hunter2hunter2"
	for entry, want := range map[string]string{
		`git: "https://me:` + secret + `@example.com/a.git"`: "token_env: GIT_TOKEN",
		`git: "https://` + secret + `@example.com/a.git"`:    "token_env: GIT_TOKEN",
		`git: ., token: ` + secret:                           "token_env: GIT_TOKEN",
		`git: "ext://sh"`:                                    "a URL that starts with",
		`git: ., path: .`:                                    "both path and git",
		`git: ., writable: true`:                             "check: [make, test]",
		`git: ., check: go test ./...`:                       "must be a list",
		`git: ., ref: --upload-pack=x`:                       "a branch or a tag",
		`git: ., branch: main`:                               `did you mean "ref"`,
		`git: ., toolchain: [/]`:                             "home folder",
		`git: ., check: [go test ./...]`:                     "put commas",
		`git: ., check: [make, "&&", ./test]`:                "[sh, -c,",
		`check: [make]`:                                      "check is for a resource with git",
	} {
		if got := loadRepo(t, entry).Problems.Error(); !strings.Contains(got, want) || strings.Contains(got, secret) {
			t.Errorf("%s: got %q, want %q", entry, got, want)
		}
	}
}
