//go:build unix

package folder_test

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"agentfleet/internal/tool/builtin/folder"
	"agentfleet/protocol"
)

// project is a writable resource.
type project struct {
	*testing.T
	dir    string
	folder *folder.Folder
}

// newProject runs a script to fill the folder. The script has a function "commit MESSAGE".
func newProject(t *testing.T, script string) project {
	t.Helper()
	cmd := exec.Command("sh", "-ec", `commit() { git add -A; git commit -qm "$1"; }`+"\n"+script)
	cmd.Dir, cmd.Env = t.TempDir(), []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=backend-1", "GIT_COMMITTER_NAME=backend-1", "EMAIL=backend-1@example.com",
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return open(t, cmd.Dir)
}

func open(t *testing.T, dir string) project {
	t.Helper()
	f, err := folder.Open(&protocol.Toolbox{Resources: map[string]protocol.Resource{"repo": {Path: dir, Writable: true}}}, "repo")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	return project{t, dir, f}
}

func (p project) read(name string) (string, error) {
	file, err := p.folder.Find(p.Context(), name)
	if err != nil {
		return "", err
	}
	opened, err := p.folder.Read(file)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	text, err := io.ReadAll(opened)
	return string(text), err
}

func (p project) write(name string) error {
	return p.folder.Write(p.Context(), name, strings.NewReader(""), func(folder.State) error { return nil })
}

func (p project) writes(name string) {
	p.Helper()
	if err := p.write(name); err != nil {
		p.Error(err)
	}
}

func (p project) refusesWrite(name, why string) {
	p.Helper()
	if err := p.write(name); !strings.Contains(fmt.Sprint(err), why) {
		p.Errorf("writing %q: got %v, want an error with %q", name, err, why)
	}
}

func TestEachRepositoryHasItsOwnIgnoreRules(t *testing.T) {
	t.Parallel()
	p := newProject(t, `git init -q outer; cd outer; printf 'out/\nprivate/\n*.log\n' > .gitignore; mkdir out conf; echo report > out/report.md
		echo kept > kept.log; echo a > conf/id; echo a > was-file; git add -f kept.log; commit first
		rm -r conf was-file; ln -s private conf; mkdir was-file; echo b > was-file/b
		git init -q private; echo secret > private/id
		git init -q inner; echo token > inner/.gitignore; echo secret > inner/token; echo shown > inner/a.log`)
	files, err := p.folder.Files(t.Context(), "")
	want := []string{"outer/.gitignore", "outer/inner/.gitignore", "outer/inner/a.log", "outer/kept.log", "outer/was-file/b"}
	if err != nil || !slices.EqualFunc(files, want, func(file folder.File, name string) bool { return file.Path == name }) {
		t.Errorf("got %v, %v", files, err)
	}
	for _, name := range []string{"outer/inner/token", "outer/private/id"} {
		if _, err := p.read(name); !strings.Contains(fmt.Sprint(err), "hidden") {
			t.Errorf("reading %q: got %v", name, err)
		}
	}
	p.refusesWrite("outer/private/new", "hidden")
	p.writes("outer/kept.log")

	// The operator chose this folder, though its repository ignores it.
	out := open(t, filepath.Join(p.dir, "outer/out"))
	if text, err := out.read("report.md"); text != "report\n" || err != nil {
		t.Errorf("got %q, %v", text, err)
	}
	out.writes("new.md")
}

func TestFilesThatRunWithMoreRightsCannotBeWritten(t *testing.T) {
	t.Parallel()
	p := newProject(t, `git init -q; mkdir -p scripts fleet/bin hooks; touch scripts/check fleet/bin/notify.py
		git config core.hooksPath hooks; ln -s ../scripts/check hooks/pre-push; git config include.path ../team.cfg; git config core.excludesFile ignores
		echo 'commands: {notify: {run: [python3, ./bin/notify.py]}}' > fleet/tools.yaml
		touch fleet/bin/key; echo 'providers: {openai: {api_key_command: [./bin/key]}}' > fleet/models.yaml`)
	for _, path := range []string{".git/hooks/pre-commit", "sub/.git", ".GIT./config", ".g\u200cit/config", "sub/.agentfleet/x"} {
		p.refusesWrite(path, "hidden")
	}
	for _, path := range []string{
		".gitignore", "sub/.GitIgnore", ".gitattributes", "bare/HEAD", "hooks/pre-commit", "scripts/check", "team.cfg", "ignores",
		".github/workflows/ci.yml", "tools.yaml", "fleet/models.yaml", "fleet/agents/a.yaml", "fleet/bin/notify.py", "fleet/bin/key",
	} {
		p.refusesWrite(path, "may not be changed")
	}
	for _, path := range []string{"scripts/other", "src/agents/a.go", "dbt/models.yml", "fleet/notes.md", ".env.example"} {
		p.writes(path)
	}
}
