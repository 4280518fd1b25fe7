package config

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"agentfleet/config/yamltree"
	"agentfleet/protocol"
)

// DefaultResource is the resource that needs no entry: the workspace's repository.
const DefaultResource = "repo"

// Resource is a folder or a repository, for file, git and shell tools.
type Resource struct {
	ToolEntry
	protocol.Resource
	// Unfit says why no run may use the resource, though the files that define it are right.
	Unfit Problems
}

const (
	readOnlyAdvice = "a resource is read-only unless it has writable: true"
	tokenAdvice    = "put the token in a variable, and name that, like token_env: GIT_TOKEN"

	defaultGitTimeout  = 15 * time.Minute
	defaultCheckRounds = 3
	mostCheckRounds    = 20
)

var (
	gitKeys       = []string{"ref", "token_env", "forge", "setup", "check", "check_rounds", "env", "toolchain", "timeout"}
	resourceShape = shape{
		keys: slices.Concat([]string{"path", "git", "writable"}, gitKeys),
		misplaced: map[string]string{
			"read_only": readOnlyAdvice, "readonly": readOnlyAdvice, "token": tokenAdvice,
			"url": `did you mean "git"?`, "branch": `did you mean "ref"?`, "test": `did you mean "check"?`,
		},
	}
	// scpLike matches git's short form of an ssh address, git@host:path. One letter before the colon is a drive of Windows.
	scpLike = regexp.MustCompile(`^(\w[\w.-]*@)?\w[\w.-]+:[^:]`)
	refName = regexp.MustCompile(`^[^\s\x00-\x1f~^:?*\[\\-][^\s\x00-\x1f~^:?*\[\\]*$`)
)

func readResource(v value, name, dir string) Resource {
	if !toolName.MatchString(name) {
		v.refuse("a resource's name has at most 64 letters (A to Z), digits, hyphens and underscores")
	}
	if v.given() && !v.is(yamltree.Mapping, "written like {path: ../service}") {
		return Resource{ToolEntry: ToolEntry{v.position(), v.problems}}
	}
	r := v.record(resourceShape)
	resource := protocol.Resource{Path: r.get("path").path(dir), Writable: r.get("writable").flag(false)}
	switch isGit := r.get("git").given(); {
	case isGit && r.get("path").given():
		r.refuse("%s has both path and git; keep path for a folder that all runs share, or git for a checkout for each run", r.name)
	case isGit:
		resource.Git = r.git(dir, resource.Writable)
	case name != DefaultResource && r.lacks("path", "git"):
		r.refuse("%s needs path or git", r.name)
	default:
		if i := slices.IndexFunc(gitKeys, func(key string) bool { return r.get(key).given() }); i >= 0 {
			r.get(gitKeys[i]).refuse("%s is for a resource with git: and a repository's URL or path, such as git: .", gitKeys[i])
		}
	}
	return Resource{ToolEntry: r.toolEntry(), Resource: resource}
}

func (v value) path(dir string) string {
	path := v.filled().Value
	switch {
	case strings.HasPrefix(path, "~") || strings.Contains(path, "${"):
		v.refuse("%s is read as it stands, with no ~ or variables filled in; write it in full, or from this file's folder", v.name)
	case path != "":
		return pathFrom(dir, path)
	}
	return path
}

// NewGit returns a repository with the default limits.
func NewGit(remote string) *protocol.Git {
	return &protocol.Git{Remote: remote, Timeout: defaultGitTimeout, CheckRounds: defaultCheckRounds}
}

func (r record) git(dir string, writable bool) *protocol.Git {
	git := NewGit(r.get("git").remote(dir))
	git.Ref, git.TokenEnv, git.Env = r.get("ref").filled().Value, r.get("token_env").variable(), r.get("env").variables()
	git.Forge = protocol.Forge(r.get("forge").choice(
		string(protocol.ForgeGitHub), string(protocol.ForgeGitLab), string(protocol.ForgeGitea), string(protocol.ForgeNone)))
	git.Setup, git.Check = r.get("setup").command(dir), r.get("check").command(dir)
	git.Timeout = cmp.Or(r.get("timeout").timeout(), git.Timeout)
	git.CheckRounds = cmp.Or(int(r.get("check_rounds").count(1, mostCheckRounds)), git.CheckRounds)
	for _, item := range r.get("toolchain").oneOrMore("toolchain") {
		path := item.path(dir)
		if git.Toolchain = append(git.Toolchain, path); holdsHome(path) {
			item.refuse("toolchain cannot be or hold your home folder, since every command may read it; name the folder that has bin in it")
		}
	}
	if git.Ref != "" && !refName.MatchString(git.Ref) {
		r.get("ref").refuse("ref must be the name of a branch or a tag, or a commit's whole id")
	}
	if writable && r.lacks("check") {
		r.refuse("%s is writable, so it needs the command that must pass before a change is staged, such as check: [make, test]", r.name)
	}
	return git
}

// command refuses shell syntax, which would become the arguments of the first program, so that a failing check could pass.
func (v value) command(dir string) []string {
	words := v.program(dir).Args
	isSyntax := func(word string) bool { return slices.Contains([]string{"&&", "||", "|", ">", "2>&1"}, word) }
	if len(words) == 1 && strings.Contains(words[0], " ") || slices.ContainsFunc(words, isSyntax) {
		v.refuse(`no shell reads %s; put commas between its words, like [go, test, ./...], or write [sh, -c, "a && b"]`, v.name)
	}
	return words
}

// remote never repeats an address in a problem, since the address may hold a secret.
func (v value) remote(dir string) string {
	written := v.filled().Value
	if !strings.Contains(written, "://") {
		if scpLike.MatchString(written) {
			return written
		}
		return v.path(dir)
	}
	address, err := url.Parse(written)
	if err != nil || !slices.Contains([]string{"https", "http", "ssh", "git", "file"}, address.Scheme) || strings.Contains(written, "${") {
		v.refuse("git must be a path, or a URL that starts with https://, http://, ssh://, git:// or file://; no variables are filled in")
		return ""
	}
	if _, hasPassword := address.User.Password(); hasPassword || address.User != nil && address.Scheme != "ssh" || address.RawQuery != "" {
		v.refuse("git cannot hold a user's name or credentials, since it is stored with each run; %s", tokenAdvice)
		return ""
	}
	if address.Scheme == "file" {
		return filepath.Clean(address.Path)
	}
	return strings.TrimRight(written, "/")
}

// addDefaultResource is called once the files are read, since they may give the resource a path or make it writable.
func (t *Tools) addDefaultResource(workspace string) {
	repo := t.Resources[DefaultResource]
	if repo.Path == "" && repo.Git == nil {
		repo.Path = repositoryOf(physical(workspace))
		if holdsHome(repo.Path) {
			repo.Unfit.Add(repo.Position, "the workspace %s is or holds your home folder, which agents are not given to read; "+
				"work in the project's folder, or name that in tools.yaml, like resources: {repo: {path: code/shop}}", repo.Path)
		}
	}
	t.Resources[DefaultResource] = repo
}

// repositoryOf gives the top of the git repository that holds a folder, or else the folder. A repository at
// the home folder or above it does not count, since it holds a person's dotfiles and not a project.
func repositoryOf(dir string) string {
	for at := dir; at != filepath.Dir(at) && !holdsHome(at); at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil {
			return at
		}
	}
	return dir
}

// holdsHome reports whether a folder is the user's home folder, or one above it.
func holdsHome(dir string) bool {
	home, unknown := os.UserHomeDir()
	info, err := os.Stat(dir)
	if unknown != nil || err != nil {
		return false
	}
	for at := physical(home); ; at = filepath.Dir(at) {
		if other, err := os.Stat(at); err == nil && os.SameFile(info, other) {
			return true
		}
		if at == filepath.Dir(at) {
			return false
		}
	}
}

// physical is a folder's absolute path without links, so that .. means what it does to a program run there.
// A folder that cannot be resolved cannot be read either, which is reported elsewhere.
func physical(dir string) string {
	absolute, _ := filepath.Abs(dir)
	resolved, _ := filepath.EvalSymlinks(absolute)
	return cmp.Or(resolved, absolute)
}
