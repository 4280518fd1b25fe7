package plan_test

import (
	"strings"
	"testing"
)

const someRepositories = `resources:
  repo: {git: "https://git.example.com/api.git", token_env: GIT_TOKEN, writable: true, check: [make]}
  other: {git: "https://git.example.com/web.git", writable: true, check: [make]}
  docs: {git: "https://git.example.com/docs.git"}
  out: {path: out, writable: true}
commands:
  push: {run: [git, push], env: [GIT_TOKEN]}
builtins:
  files.write: {approval: required}
`

func withRepositories(agent string) files {
	return files{"tools.yaml": someRepositories, "agents/a.yaml": "system_prompt: Act.\n" + agent}
}

func TestOnlyACheckoutCanBeRestored(t *testing.T) {
	t.Parallel()
	for resource, want := range map[string]string{"repo": "git.diff git.log git.restore", "docs": "git.diff git.log", "out": "git.diff git.log"} {
		agent := compile(t, withRepositories("tools: [git.*]\nresources: "+resource).load(t), "a", elsewhere).Snapshot.Agents["a"]
		equal(t, resource, strings.Join(agent.Grant.Tools, " "), want)
	}
}

func TestAnEditNeedsTheApprovalThatAWriteNeeds(t *testing.T) {
	t.Parallel()
	toolbox := compile(t, withRepositories("tools: [files.*]").load(t), "a", elsewhere).Snapshot.Toolbox
	equal(t, "guarded", toolbox.GuardedBuiltins, []string{"files.edit", "files.write"})
}

func TestWhatARepositoryCannotDoIsRefusedBeforeItRuns(t *testing.T) {
	t.Parallel()
	for agent, want := range map[string]string{
		"tools: [files.*]\nresources: [repo, other]": "one run can change only one repository",
		"tools: [files.*]\nresources: [repo, out]":   "no step can write to both the repository repo and the folder out",
		"tools: [push]":                                     "cannot be given GIT_TOKEN, which is a repository's token",
		"tools: [git.restore]\nresources: [out]":            "git.restore needs a writable repository",
		"tools: [files.*]\nresources: docs\ncheckout: true": "give it writable: true and its tests' command",
	} {
		expect(t, refusal(t, withRepositories(agent).load(t), "a", elsewhere), want)
	}
	expect(t, refusal(t, withRepositories("tools: [files.read]").load(t), "a", keyed), "the variable GIT_TOKEN is not set")
}

func TestFixTicketTellsAProjectsCommandsFromItsFiles(t *testing.T) {
	t.Parallel()
	for want, project := range map[string]files{
		"go test ./...": {"go.mod": "module a", "Makefile": "test:"},
		"npm test":      {"package.json": `{"scripts": {"test": "jest"}}`},
		"make test":     {"package.json": `{}`, "Makefile": "all:\ntest: all"},
	} {
		project[".git"] = "gitdir: elsewhere"
		repo := compile(t, project.load(t), "fix-ticket", keyed).Snapshot.Toolbox.Resources["repo"]
		equal(t, "check", strings.Join(repo.Git.Check, " "), want)
		equal(t, "writable", repo.Writable, true)
	}
}

func TestCitedPathsNamesAFieldOfAnAgentWithFiles(t *testing.T) {
	t.Parallel()
	for step, want := range map[string]string{
		"{agent: code-locator, cited_paths: files}":     `names the field "files"`,
		"{agent: readiness-judge, cited_paths: reason}": "an agent that has a resource",
	} {
		expect(t, refusal(t, files{"pipelines/p.yaml": "steps: [" + step + "]"}.load(t), "p", keyed), want)
	}
}
