package builtin_test

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/protocol"
	"agentfleet/worker/tool"
	"agentfleet/worker/tool/builtin/folder"
)

func command(script string) string {
	arguments, _ := json.Marshal(map[string]string{"command": script})
	return string(arguments)
}

func TestTheShellSeesOnlyWhatTheFileToolsDo(t *testing.T) {
	t.Parallel()
	p := newProject(t, withSecrets+"git init -q; commit first")
	p.gives("shell.run", command(`find . ! -type d | sort | xargs; cat to-code; echo oh >&2; exit 3`),
		`{"exit_code":3,"stdout":"./.env.example ./.gitignore ./src/main.go ./to-code\ncode\n","stderr":"oh\n","truncated":false}`)
	p.shows("shell.run", command(`real='`+p.dir+`'; cat "$real/.env" "$real/keys/id" "$real/.agentfleet/state" "$real/../outside.txt"; echo > "$real/.env"; ls ..`),
		`"stdout":""`, "Permission denied")
	p.equal(p.sh("cat .env"), secret+"\n")
}

func TestTheShellsChangesPassTheRulesForWrites(t *testing.T) {
	t.Parallel()
	p := newProject(t, withSecrets+"git init -q; echo 1 > same-size; mkdir old; echo a > old/a; echo run > run.sh; chmod 755 run.sh")
	p.shows("shell.run", command(`echo 2 > same-size; mv old new; echo file > old; sed -i s/run/ran/ run.sh; cp run.sh copy.sh; chmod +x src/main.go
		rm .gitignore; echo '!*' > src/.gitignore; echo x > .env; mkdir -p .git/hooks keys .agentfleet; echo x > .git/hooks/pre-commit
		echo x > keys/id; echo x > .agentfleet/state; echo x > to-env; ln -s .env link; mkfifo pipe; rm to-code`),
		`"saved":["old/a","copy.sh","new/a","old","run.sh","same-size","src/main.go"]`, `\".gitignore\" may not be changed`, `\"keys/id\" is hidden`,
		`\"link\" is a link`, `\"to-code\" is a link`)
	p.equal(p.sh(`cat same-size old new/a run.sh; test -x run.sh; test -x copy.sh; test -x src/main.go; test ! -x same-size; test -e .gitignore; cat .env keys/id .agentfleet/state | uniq
		ls -d src/.gitignore .git/hooks/pre-commit link pipe 2>/dev/null || true`), "2\nfile\na\nran\n"+secret+"\n")
}

func TestTheShellWithTwoFolders(t *testing.T) {
	t.Parallel()
	p := newProject(t, "echo text > a; mkdir ../notes")
	p = p.granting(protocol.Resource{Path: p.dir})
	p.scope.Toolbox.Resources["notes"] = protocol.Resource{Path: filepath.Join(p.dir, "../notes"), Writable: true}
	p.scope.Grant.Resources = []string{"notes", "repo"}
	p.shows("shell.run", command(`cp a ../notes/b; echo > a`), `"saved":["../notes/b"]`, "Permission denied")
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

func TestAChangeMadeMeanwhileIsKept(t *testing.T) {
	t.Parallel()
	p, dir := newProject(t, "echo old > a"), filepath.Join(t.TempDir(), "copy")
	opened, err := folder.Open(p.scope.Toolbox, "repo")
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	copied, err := opened.CopyTo(t.Context(), dir)
	if err := errors.Join(err, os.WriteFile(filepath.Join(dir, "a"), []byte("the command's"), 0o644)); err != nil {
		t.Fatal(err)
	}
	p.sh("echo a person > a")
	saved, left, err := copied.SaveChanges(t.Context())
	p.equal([]any{len(saved), len(left), err, p.sh("cat a")}, []any{0, 1, nil, "a person\n"})
}
