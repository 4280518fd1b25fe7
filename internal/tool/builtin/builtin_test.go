//go:build unix

package builtin_test

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"agentfleet/internal/language/schema"
	"agentfleet/internal/tool"
	"agentfleet/internal/tool/builtin"
	"agentfleet/protocol"
)

// secret is in every file that no tool may show.
const secret = "made-up-secret"

// project is a folder that an agent has as its writable resource repo.
type project struct {
	*testing.T
	dir   string
	scope tool.Scope
	// seen gathers the file versions that an agent's calls saw. It is nil when the calls are a tool step's.
	seen protocol.FileVersions
}

// newProject runs a script to fill the folder. Beside the folder is the file outside.txt.
func newProject(t *testing.T, script string) project {
	t.Helper()
	p := project{T: t, dir: filepath.Join(t.TempDir(), "project")}
	if err := os.Mkdir(p.dir, 0o755); err != nil {
		t.Fatal(err)
	}
	p.sh("echo $S > ../outside.txt\n" + script)
	return p.granting(protocol.Resource{Path: p.dir, Writable: true})
}

func (p project) granting(repo protocol.Resource) project {
	p.scope = tool.Scope{
		Toolbox: &protocol.Toolbox{Resources: map[string]protocol.Resource{"repo": repo, "ungranted": {Path: filepath.Dir(p.dir), Writable: true}}},
		Grant:   protocol.Grant{Resources: []string{"repo"}}, Ticket: &protocol.Ticket{Key: "OPS-1", Title: "A ticket"},
	}
	return p
}

// agent starts a conversation.
func (p project) agent() project {
	p.seen, p.scope.Grant.Tools = protocol.FileVersions{}, []string{"files.read", "files.write"}
	return p
}

// sh runs a script in the folder, with the secret as $S and a function "commit MESSAGE".
func (p project) sh(script string) string {
	p.Helper()
	cmd := exec.Command("sh", "-ec", `commit() { git add -A; git commit -qm "$1"; }`+"\n"+script)
	cmd.Dir, cmd.Env = p.dir, []string{
		"PATH=" + os.Getenv("PATH"), "S=" + secret, "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=backend-1", "GIT_COMMITTER_NAME=backend-1",
		"EMAIL=backend-1@example.com", "GIT_AUTHOR_DATE=2026-03-01T10:00:00+01:00",
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		p.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func (p project) bind(name string) tool.Tool {
	p.Helper()
	about, ok := builtin.Named(name)
	found, err := about.Bind(p.scope)
	if !ok || err != nil {
		p.Fatalf("%s cannot be bound: %v", name, err)
	}
	return found
}

// call also checks that the arguments and the answer fit the tool's schemas, and that the secret is not shown.
func (p project) call(name, arguments string) (tool.Output, error) {
	p.Helper()
	about, _ := builtin.Named(name)
	found, err := about.Bind(p.scope)
	if err != nil {
		return tool.Output{}, err
	}
	if err := schema.Check(found.Parameters, json.RawMessage(arguments)); err != nil {
		p.Fatalf("%s %s: %v", name, arguments, err)
	}
	output, err := found.Run(p.Context(), tool.Call{Arguments: json.RawMessage(arguments), ByModel: p.seen != nil, Seen: p.seen})
	if p.seen != nil {
		maps.Copy(p.seen, output.Saw)
	}
	if strings.Contains(output.Text, secret) || err != nil && strings.Contains(err.Error(), secret) {
		p.Errorf("%s %s shows the secret: %s %v", name, arguments, output.Text, err)
	}
	if err == nil && (output.Structured != (about.Output != nil) || output.Structured && schema.Check(about.Output, json.RawMessage(output.Text)) != nil) {
		p.Errorf("the answer of %s does not fit its schema: %s", name, output.Text)
	}
	return output, err
}

func (p project) text(name, arguments string) string {
	p.Helper()
	output, err := p.call(name, arguments)
	if err != nil {
		p.Errorf("%s %s: %v", name, arguments, err)
	}
	return output.Text
}

func (p project) gives(name, arguments, want string) {
	p.Helper()
	p.equal(p.text(name, arguments), want)
}

// shows wants each of the parts in the answer, and none of those that start with !.
func (p project) shows(name, arguments string, parts ...string) {
	p.Helper()
	got := p.text(name, arguments)
	for _, part := range parts {
		if text, unwanted := strings.CutPrefix(part, "!"); strings.Contains(got, text) == unwanted {
			p.Errorf("%s %s: want %q in:\n%.3000s", name, arguments, part, got)
		}
	}
}

func (p project) refuses(name, arguments, why string) {
	p.Helper()
	if output, err := p.call(name, arguments); err == nil || !strings.Contains(err.Error(), why) {
		p.Errorf("%s %s: got %.200q, %v; want an error with %q", name, arguments, output.Text, err, why)
	}
}

func (p project) equal(got, want any) {
	p.Helper()
	if !reflect.DeepEqual(got, want) {
		p.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestEachToolSaysWhatItDoes(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.scope.Toolbox.GuardedBuiltins = []string{"files.write"}
	var got []string
	for _, about := range builtin.All() {
		if about.Needs.Checkout {
			_, err := about.Bind(p.scope)
			p.equal(err != nil, true)
			continue
		}
		found := p.bind(about.Name)
		p.equal([]bool{found.Outside, found.Approval}, []bool{about.Needs.Resource, about.Name == "files.write"})
		p.equal(errors.Join(schema.Usable(about.Parameters), schema.Usable(about.StepParameters())), nil)
		got = append(got, string(found.Effect)+" "+found.Resource)
	}
	p.equal(strings.Join(got, ", "), "read files, read files, read files, idempotent files, write files, read git, read git, write shell, "+
		"idempotent artifact, read ticket, idempotent ticket, idempotent ticket")
	p.equal(p.granting(protocol.Resource{Path: p.dir}).bind("shell.run").Effect, protocol.EffectRead)
	_, ok := builtin.Named("wiki.search")
	p.equal(ok, false)
}

func TestAToolHasOnlyWhatIsGranted(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.refuses("files.read", `{"path":"outside.txt","resource":"ungranted"}`, "Folders: repo (writable, the default)")
	p.granting(protocol.Resource{Path: p.dir}).refuses("files.write", `{"path":"a","content":""}`, "writable: true")
	p.scope = tool.Scope{Toolbox: &protocol.Toolbox{}}
	p.refuses("files.list", `{}`, "needs a resource")
	p.refuses("ticket.comment", `{"body":"Hello"}`, "needs a ticket")
}

func TestWhatAWorkerLacksPausesTheWork(t *testing.T) {
	p := newProject(t, "git init -q")
	_, noFolder := p.granting(protocol.Resource{Path: p.dir + "/none"}).call("files.list", `{}`)
	_, empty := p.granting(protocol.Resource{Path: t.TempDir()}).call("files.search", `{"pattern":"a"}`)
	t.Setenv("PATH", t.TempDir())
	_, noGit := p.call("git.diff", `{}`)
	_, noIgnoreRules := p.call("files.list", `{}`)
	for _, err := range []error{noFolder, empty, noGit, noIgnoreRules} {
		if _, missing := errors.AsType[*tool.MissingError](err); !missing {
			t.Errorf("got %v", err)
		}
	}
}

func TestTicketToolsAndArtifactsOnlyGiveRecords(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	comment, _ := p.call("ticket.comment", `{"body":" Which browser? "}`)
	labels, _ := p.call("ticket.label", `{"labels":["bug"," needs info","BUG"]}`)
	artifact, _ := p.call("artifact.save", `{"name":"findings.md","content":"None"}`)
	p.equal(comment.Draft, protocol.Draft{Comment: "Which browser?"})
	p.equal(labels.Draft, protocol.Draft{Labels: []string{"bug", "needs info"}})
	p.equal(artifact.Artifact, &protocol.Artifact{Name: "findings.md", Content: "None"})
	p.refuses("ticket.comment", `{"body":" "}`, "empty")
	p.refuses("ticket.label", `{"labels":["a,b"]}`, "without commas")
	for _, name := range []string{"../a", "a/b", "..", "", "-a", `a\u001b`} {
		p.refuses("artifact.save", `{"name":"`+name+`","content":""}`, "must be a file name")
	}
	p.shows("ticket.lint", `{"ignore":["no_owner"]}`, "no_description", "!no_owner")
	p.refuses("ticket.lint", `{"ignore":["no_ownr"]}`, "no_owner")
}
