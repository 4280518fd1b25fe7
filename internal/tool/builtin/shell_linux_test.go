package builtin_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

func command(script string) string {
	arguments, _ := json.Marshal(map[string]string{"command": script})
	return string(arguments)
}

func commandWith(script, fields string) string {
	return "{" + fields + "," + command(script)[1:]
}

func TestTheShellSeesOnlyWhatTheFileToolsDo(t *testing.T) {
	t.Parallel()
	p := newProject(t, withSecrets+"git init -q; commit first")
	p = p.agent()
	p.gives("shell.run", command(`find . ! -type d | sort | xargs; cat to-code; echo oh >&2; exit 3`),
		`{"exit_code":3,"stdout":"./.env.example ./.gitignore ./src/main.go ./to-code\ncode\n","stderr":"oh\n","truncated":false}`)
	p.shows("shell.run", command(`real='`+p.dir+`'; cat "$real/.env" "$real/keys/id" "$real/.agentfleet/state" "$real/../outside.txt"; echo > "$real/.env"; ls ..`),
		`"stdout":""`, "Permission denied")
	p.equal(p.sh("cat .env"), secret+"\n")
}

func TestTheShellsChangesPassTheRulesForWrites(t *testing.T) {
	t.Parallel()
	p := newProject(t, withSecrets+"git init -q; echo 1 > same-size; mkdir old; echo a > old/a; echo run > run.sh; chmod 755 run.sh")
	const script = `echo 2 > same-size; mv old new; echo file > old; sed -i s/run/ran/ run.sh; cp run.sh copy.sh; chmod +x src/main.go; `
	for change, why := range map[string]string{
		"rm .gitignore": "may not be changed", "echo '!*' > src/.gitignore": "may not be changed", "echo x > .env": "is hidden",
		"mkdir -p .git/hooks; echo x > .git/hooks/pre-commit": "is hidden", "mkdir keys; echo x > keys/id": `"keys/id" is hidden`,
		"mkdir .agentfleet; echo x > .agentfleet/state": "is hidden", "ln -s .env link": `"link" is a link`, "mkfifo pipe": "a pipe",
		"rm to-code": `"to-code" is a link`, "echo x > to-env": "is a link",
	} {
		p.agent().refuses("shell.run", command(script+change), why)
	}
	p.equal(p.sh("cat same-size"), "1\n")
	p.shows("shell.run", command(script), `"saved":["old/a","copy.sh","new/a","old","run.sh","same-size","src/main.go"]`)
	p.equal(p.sh(`cat same-size old new/a run.sh; test -x run.sh; test -x copy.sh; test -x src/main.go; test ! -x same-size; test -e .gitignore; cat .env keys/id .agentfleet/state | uniq
		ls -d src/.gitignore .git/hooks/pre-commit link pipe 2>/dev/null || true`), "2\nfile\na\nran\n"+secret+"\n")
}

func TestByProductsAreNamedAndFailNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, `git init -q; printf 'build/\n*.log\n.env\n' > .gitignore; mkdir build; echo old > build/a.o; echo old > kept.log
		echo 'mkdir -p build .cache; echo new > build/a.o; echo > build/ca.pem; ln -s a.o build/b.o; echo "*" > .cache/.gitignore; echo > .cache/v
		echo true > build/app; chmod +x build/app' > make.sh; echo 'echo A=1 > .env' > setup.sh`)
	p.shows("shell.run", command(`sh make.sh && build/app`), `"not_saved":[".cache/.gitignore",".cache/v","build/a.o","build/app","build/ca.pem","build/b.o"]`)
	p.shows("shell.run", command(`echo a > test.log; echo a >> notes`), `"saved":["notes"],"not_saved":["test.log"]`)
	p.refuses("shell.run", command(`echo a > test.log`), `"test.log" is hidden`)
	p.refuses("shell.run", commandWith(`mkdir build; echo a > build/"$KEY".txt`, `"env":{"KEY":"OPS-1"}`), `"build/OPS-1.txt" is hidden`)
	p.refuses("shell.run", command(`echo b >> kept.log; echo b >> notes`), `"kept.log" is hidden`)
	p.refuses("shell.run", command(`sh setup.sh; echo c >> notes`), `".env" is hidden`)
	p.equal(p.sh("cat notes kept.log build/*; ls -A | xargs"), "a\nold\nold\n.git .gitignore build kept.log make.sh notes setup.sh\n")
}

func TestTheShellWithTwoFolders(t *testing.T) {
	t.Parallel()
	p := newProject(t, "echo text > a; mkdir ../notes")
	p = p.granting(protocol.Resource{Path: p.dir})
	p.scope.Toolbox.Resources["notes"] = protocol.Resource{Path: filepath.Join(p.dir, "../notes"), Writable: true}
	p.scope.Grant.Resources = []string{"notes", "repo"}
	p.shows("shell.run", command(`cp a ../notes/b; echo > a; true`), `"saved":["../notes/b"]`, "Permission denied")
	p.equal(p.sh("cat a ../notes/b"), "text\ntext\n")
}

func TestACommandIsBoundedAndLeavesNoCopy(t *testing.T) {
	p, scratch := newProject(t, ""), t.TempDir()
	t.Setenv("TMPDIR", scratch)
	p.shows("shell.run", command(`mkdir -m 300 "$HOME/shut"; echo > "$HOME/shut/a"; head -c 3000000 /dev/zero | tr '\0' x`), `"truncated":true`)
	_, err := p.call("shell.run", `{"command":"echo > half; sleep 600","timeout_seconds":1}`)
	if err == nil || !strings.Contains(err.Error(), "timeout of 1s, and no file was changed") || errors.Is(err, tool.ErrCutOff) {
		t.Errorf("got %v", err)
	}
	p.equal(p.sh("find . '"+scratch+"' -mindepth 1"), "")
}

func TestAStepsCommandFailsByItsExitCodeAndThenSavesNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, "touch log")
	p.refuses("shell.run", command(`echo a >> log; seq 300000; echo 2 tests failed >&2; exit 1`), "300000\n2 tests failed")
	p.refuses("shell.run", commandWith(`echo b >> log; exit 2`, `"ok_exit_codes":[0,1]`), "exit code 2, and no file was changed")
	p.agent().refuses("shell.run", command(`echo c >> log; sh -c 'kill -9 $$'`), "exit code 137, and no file was changed")
	p.shows("shell.run", commandWith(`echo d >> log; exit 1`, `"ok_exit_codes":[0,1]`), `"exit_code":1`, `"saved":["log"]`)
	p.agent().shows("shell.run", command(`echo e >> log; echo oh; exit 1`), `"exit_code":1,"stdout":"oh\n"`)
	p.equal(p.sh("cat log"), "d\ne\n")
}

func TestVariablesReachOnlyTheCommand(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	// The worker's own program starts the sandbox, and would report its start-up if it got GODEBUG.
	p.gives("shell.run", commandWith(`printf '%s|' "$A" "$B" "$C" "$#"`, `"env":{"A":"a 'b' $(c)\n","B":[1],"C":null,"GODEBUG":"inittrace=1"}`),
		`{"exit_code":0,"stdout":"a 'b' $(c)\n|[1]|null|0|","stderr":"","truncated":false}`)
	p.refuses("shell.run", commandWith(`true`, `"env":{"A":"a\u0000"}`), "zero byte")
	p.refuses("shell.run", commandWith(`true`, `"env":{"A":"`+strings.Repeat("a", 130<<10)+`"}`), "limit of 120 KiB")
}

func TestCommandsThatRunTogetherAllKeepTheirChanges(t *testing.T) {
	t.Parallel()
	p := newProject(t, "echo 0 > count")
	const steps = 12
	var running sync.WaitGroup
	for i := range steps {
		running.Go(func() {
			p.shows("shell.run", command(fmt.Sprintf(`echo %d >> log; echo $(($(cat count) + 1)) > count`, i)), `"saved":["count","log"]`)
		})
	}
	running.Wait()
	p.equal(p.sh("cat count; sort -u log | wc -l; wc -l < log; ls -A"), "12\n12\n12\ncount\nlog\n")
}

func TestAnAgentsOwnCommandDoesNotMakeItsReadStale(t *testing.T) {
	t.Parallel()
	p := newProject(t, "echo one > a").agent()
	p.text("files.read", `{"path":"a"}`)
	p.text("shell.run", command(`echo two >> a`))
	p.text("files.write", `{"path":"a","content":"three\n"}`)
	p.sh("echo a person >> a")
	p.text("shell.run", command(`echo four >> a`))
	p.refuses("files.write", `{"path":"a","content":"five"}`, "read it again")
}

func TestAFolderThatACommandEmptiedIsStillTheRightOne(t *testing.T) {
	t.Parallel()
	p := newProject(t, "touch a")
	p = p.granting(protocol.Resource{Path: p.dir, Writable: true, Landmarks: protocol.Landmarks{HasFiles: true}})
	p.text("shell.run", command(`rm a`))
	p.shows("files.list", `{}`, `"total":0`)
	p.text("shell.run", command(`touch b`))
	p.equal(p.sh("ls -A"), "b\n")
}

func TestTheShellSeesMarkersAndSavesTheRealValues(t *testing.T) {
	t.Parallel()
	p := newProject(t, withCredentials+"echo plain > later.txt").agent()
	want := p.sh("cat notes.txt; sed s/run/ran/ app.py")
	p.shows("shell.run", command(`cat *; base64 app.py | base64 -d`), "[REDACTED:private-key]", "run()", "!Zq7x")
	p.shows("shell.run", command(`sed -i s/run/ran/ app.py; ln app.py linked.txt`), `"saved":["app.py","linked.txt"]`)
	p.refuses("shell.run", command(`mv notes.txt moved.txt`), "may not be moved or removed")
	p.refuses("shell.run", command(`sed -i s/TOKEN/NAME/ app.py`), "would lose or reveal")
	p.equal(p.sh("cat notes.txt app.py; grep Zq7x linked.txt || true"), want)
	// A file that was found clean is searched again once it has changed.
	p.sh("cat app.py >> later.txt")
	p.shows("shell.run", command(`cat later.txt`), "[REDACTED:gitlab-pat]", "!Zq7x")
}
