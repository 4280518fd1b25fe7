package plan

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"agentfleet/config"
	"agentfleet/internal/text/humanize"
	"agentfleet/protocol"
)

// project is a kind of repository whose commands can be told from one of its files.
type project struct {
	file string
	// sign is what the file must contain.
	sign         *regexp.Regexp
	setup, check []string
}

var (
	anyText   = regexp.MustCompile(``)
	npmScript = regexp.MustCompile(`"test"\s*:`)
	// The first project that matches counts.
	projects = []project{
		{"go.mod", anyText, []string{"go", "mod", "download"}, []string{"go", "test", "./..."}},
		{"Cargo.toml", anyText, []string{"cargo", "fetch"}, []string{"cargo", "test", "--offline"}},
		{"package.json", npmScript, []string{"npm", "install"}, []string{"npm", "test"}},
		{"Makefile", regexp.MustCompile(`(?m)^test\s*:`), nil, []string{"make", "test"}},
	}
)

// makeCheckouts turns the folders that agents need as checkouts into repositories. Validate leaves this out, since a
// workspace that never runs such an agent is valid without a repository.
func (t *toolbox) makeCheckouts() {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(t.checkouts))) {
		entry := t.ws.Tools.Resources[name]
		switch {
		case len(entry.Problems)+len(entry.Unfit) > 0, entry.Git != nil && entry.Writable:
		case entry.Git != nil:
			t.problems.Add(entry.Position, "this work changes the resource %s; give it writable: true and its tests' command, such as check: [make, test]", name)
		case !isRepository(entry.Path):
			t.problems.Add(entry.Position, "this work changes a git repository, and %s is not the top of one; work in a repository, or add this line to tools.yaml: %s",
				entry.Path, resourceLine(name, "https://git.example.com/shop/api.git", "token_env: GIT_TOKEN, "))
		default:
			t.makeCheckout(name, entry)
		}
	}
}

func (t *toolbox) makeCheckout(name string, entry config.Resource) {
	git := guessCommands(entry.Path)
	if git == nil {
		t.problems.Add(entry.Position, "this work needs the command that tests %s; add this line to tools.yaml, with your own commands: %s",
			entry.Path, resourceLine(name, entry.Path, ""))
		return
	}
	t.reached.Resources[name] = protocol.Resource{Git: git, Writable: true}
	t.notices.Add(config.Position{}, "each run works on a checkout of the last commit of %s, which is checked with `%s`; "+
		"tools.yaml can name other commands, or a URL for pull requests", entry.Path, humanize.Command(git.Check))
}

func resourceLine(name, remote, more string) string {
	return "resources: {" + name + ": {git: " + protocol.QuoteJSON(remote) + ", " + more + "writable: true, setup: [make, deps], check: [make, test]}}"
}

// guessCommands is nil for a folder of no known kind.
func guessCommands(dir string) *protocol.Git {
	for _, kind := range projects {
		if text, err := os.ReadFile(filepath.Join(dir, kind.file)); err == nil && kind.sign.Match(text) {
			git := config.NewGit(dir)
			git.Setup, git.Check = kind.setup, kind.check
			return git
		}
	}
	return nil
}

// checkRepositories refuses what could not be saved together with a turn, or could not become one pull request.
func (t *toolbox) checkRepositories() {
	var repository string
	for _, name := range slices.Sorted(maps.Keys(t.reached.Resources)) {
		switch resource := t.reached.Resources[name]; {
		case resource.Git == nil || !resource.Writable:
		case repository == "":
			repository = name
		default:
			t.problems.Add(t.ws.Tools.Resources[name].Position,
				"one run can change only one repository, and this work has both %s and %s as writable; give it a read-only entry for one", repository, name)
		}
	}
	for _, names := range t.granted {
		for _, name := range names {
			if resource := t.reached.Resources[name]; resource.Git == nil && resource.Writable && slices.Contains(names, repository) {
				t.problems.Add(t.ws.Tools.Resources[name].Position,
					"no step can write to both the repository %s and the folder %s; give them to separate steps", repository, name)
			}
		}
	}
}

// gitVariables names the variables that the work needs for a repository. A dry run does not run setup.
func gitVariables(git *protocol.Git, dryRun bool) (names []string) {
	if git.TokenEnv != "" {
		names = append(names, git.TokenEnv)
	}
	if !dryRun {
		names = append(names, git.Env...)
	}
	return names
}
