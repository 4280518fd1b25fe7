package repository

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// flagRules match a path that starts with a slash. The first rule that matches counts.
var flagRules = []struct {
	flag    protocol.FileFlag
	pattern *regexp.Regexp
}{
	{protocol.FlagCI, regexp.MustCompile(`(?i)/\.(github|gitea|forgejo)/(workflows|actions)/|/\.(circleci|buildkite|woodpecker|ci|gitlab|teamcity)/|^/ci/|` +
		`/(\.gitlab-ci|\.travis|\.drone|\.woodpecker|\.?appveyor|azure-pipelines|bitbucket-pipelines|cloudbuild|buildspec)[^/]*\.ya?ml$|/jenkinsfile[^/]*$`)},
	{protocol.FlagTest, regexp.MustCompile(`(?i:/(tests?|specs?|__tests__|__mocks__|__snapshots__|testdata|fixtures|e2e)/|[/._-](tests?|spec)[._-][^/]*$|/conftest\.py$)|` +
		`[a-z0-9](Tests?|Spec|IT)\.\w+$`)},
	{protocol.FlagBuild, regexp.MustCompile(`(?i)/((gnu)?makefile|justfile|rakefile|gemfile|pipfile|taskfile|dockerfile|containerfile)(\.[\w.]+)?$|` +
		`\.(mk|cmake|gradle|kts|bazel|bzl|sbt|csproj|sln|gemspec|lock)$|/(go\.(mod|sum|work)|cargo\.toml|build\.rs|pom\.xml|gradlew|mvnw|cmakelists\.txt|` +
		`meson\.build|build|workspace|configure(\.ac)?|mix\.exs|composer\.json|package(-lock)?\.json|pnpm-[a-z]+\.yaml|tsconfig[^/]*\.json|[^/]+\.config\.[cm]?[jt]s|` +
		`pyproject\.toml|setup\.(py|cfg)|(tox|pytest)\.ini|noxfile\.py|requirements[^/]*\.txt|phpunit\.xml[^/]*)$|^/vendor/`)},
	{protocol.FlagSettings, regexp.MustCompile(`(?i)/\.|/(codeowners|lefthook\.yml|(tools|models|triggers)\.ya?ml|(agents|claude)\.md)$`)},
}

// flagOf also looks at a renamed file's earlier path, since renaming a test can switch it off.
func flagOf(file protocol.ChangedFile, binary bool, source *protocol.Git) protocol.FileFlag {
	flag := cmp.Or(flagOfPath(file.Path, source), flagOfPath(file.From, source))
	if flag == "" && binary {
		return protocol.FlagBinary
	}
	return flag
}

func flagOfPath(name string, source *protocol.Git) protocol.FileFlag {
	for _, rule := range flagRules {
		if rule.pattern.MatchString("/" + name) {
			return rule.flag
		}
	}
	words := strings.Fields(strings.Join(slices.Concat(source.Setup, source.Check), " "))
	if slices.ContainsFunc(words, func(word string) bool { return path.Clean(strings.Trim(word, `"';&|()`)) == name }) {
		return protocol.FlagBuild
	}
	return ""
}
