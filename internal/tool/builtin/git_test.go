//go:build unix

package builtin_test

import (
	"testing"

	"agentfleet/protocol"
)

const withHistory = `git init -q -b main; mkdir app; echo one > app/a; commit first; git tag v1
	echo two > b; commit 'second

For OPS-7.'
	git checkout -qb side v1; echo sideways > c; commit side; git checkout -q main
	echo three >> app/a; commit third
	echo staged >> b; git add b; echo unstaged >> app/a; echo > new
`

func TestTheGitToolsPassOnTheirArgumentsAndExplainTheAnswer(t *testing.T) {
	t.Parallel()
	p := newProject(t, withHistory)
	p.shows("git.diff", `{}`, "+unstaged", `track yet, so no diff shows them: ["new"]`)
	p.shows("git.diff", `{"staged":true,"last":0,"commit":"","revision":"","paths":[]}`, "+staged", "!+unstaged", "!track yet")
	p.shows("git.diff", `{"commit":"HEAD~1","stat":true}`, "1 file changed", "!@@")
	p.shows("git.diff", `{"revision":"v1..","paths":["app"],"context":0}`, "+three", "!+two", "!\n one")
	p.gives("git.diff", `{"revision":"v1..v1"}`, "[no changes]\n")
	p.gives("git.log", `{"search":"ops-7"}`, `{"commits":[{"id":"`+p.sh("git rev-parse HEAD~1")[:40]+
		`","author":"backend-1","date":"2026-03-01T10:00:00+01:00","subject":"second","body":"For OPS-7."}],"truncated":false}`)
	p.shows("git.log", `{"revision":"side","limit":1,"paths":["."]}`, `"side"`, "!first", `"truncated":true`)
	newProject(t, "").refuses("git.diff", `{}`, "not part of a git repository")
}

func TestGitKeepsToASubfolder(t *testing.T) {
	t.Parallel()
	p := newProject(t, withHistory+"echo $S >> b")
	p = p.granting(protocol.Resource{Path: p.dir + "/app"})
	p.shows("git.diff", `{"revision":"v1"}`, "+++ b/a\n", "!+two", "!new")
	p.shows("git.log", `{}`, "first", "third", "!second")
	p.refuses("git.diff", `{"paths":["../b"]}`, "outside")
	p.gives("git.diff", `{"paths":[":/b",":(top)b"]}`, "[no changes]\n")
	p.gives("files.list", `{}`, `{"files":["a"],"total":1,"truncated":false}`)
}

func TestHistoryKeepsSecrets(t *testing.T) {
	t.Parallel()
	p := newProject(t, `git init -q; mkdir app; echo $S > app/.env; echo $S > token; echo code > app/a; commit first
		git rm -q --cached token; echo token > .gitignore; commit 'Stop tracking the token'; git stash -qa; echo $S$S > app/.env`)
	p.shows("git.diff", `{"last":2}`, "+code", `not shown, since they are secret or ignored: ["app/.env"]`)
	p.shows("git.diff", `{"last":1}`, `["token"]`)
	p.shows("git.diff", `{"commit":"stash^3"}`, `["token"]`)
	p.shows("git.diff", `{"paths":["app"]}`, `["app/.env"]`)
	p.refuses("git.diff", `{"paths":["app/.env"]}`, "hidden")
}

func TestARepositorysSettingsRunNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, `git init -q inner; (cd inner; echo a > a; commit first)
		`+withHistory+`git add inner 2>/dev/null
		printf '#!/bin/sh\ntouch "%s/../ran"\n' "$PWD" > ../program; chmod +x ../program; program="$PWD/../program"
		for repo in inner .; do
			echo '* diff=x filter=x' > $repo/.git/info/attributes; cp ../program $repo/.git/hooks/post-index-change
			for key in diff.external diff.x.command diff.x.textconv filter.x.clean filter.x.process core.fsmonitor core.pager gpg.program; do
				git -C $repo config $key "$program"
			done
			git -C $repo config filter.x.required true
		done
		echo b > inner/a; git config diff.submodule diff; git config color.ui always; git config core.worktree ../..; cp .git/index ../index`)
	p.shows("git.diff", `{}`, "\n+unstaged\n")
	p.shows("git.diff", `{"staged":true}`, "\n+staged\n")
	p.shows("git.log", `{}`, "third")
	p.shows("files.list", `{}`, "inner/a", "!outside")
	p.shows("files.write", `{"path":"d","content":""}`)
	p.sh("test ! -e ../ran; cmp .git/index ../index")
}
