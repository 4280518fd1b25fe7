//go:build linux

package pulls_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"agentfleet/e2e/fleettest"
	"agentfleet/internal/repository/gittest"
	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

// fetchScript prints the answer of the server at the address that it is given, or else "unreachable".
const fetchScript = `#!/usr/bin/perl
use IO::Socket;
$server = IO::Socket::INET->new(shift) or print "unreachable\n" and exit;
print $server "GET / HTTP/1.0\r\nAuthorization: $ENV{INDEX_TOKEN}\r\n\r\n";
print((<$server>)[-1]);
`

func TestOnlySetupHasTheNetworkAndItsSecret(t *testing.T) {
	const secret = "made-up-index-token"
	var requests atomic.Int64
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.Header.Get("Authorization") == secret {
			fmt.Fprintln(w, "a package")
		}
	}))
	t.Cleanup(index.Close)
	fetch := "./fetch " + index.Listener.Addr().String()
	s := newShop(t, gittest.Files{
		"fetch":    fetchScript,
		"setup.sh": "#!/bin/sh\nmkdir deps; " + fetch + " > deps/library; env > deps/env; env > ~/.settings; printf u:$INDEX_TOKEN | base64 > ~/.npmrc\n",
		"check.sh": "#!/bin/sh\n" + fetch + "; env; cat deps/env ~/.settings; grep package deps/library\n",
	}).onForge(trackertest.GitHub)
	s.Env["INDEX_TOKEN"] = secret
	s.configure("setup: [./setup.sh], check: [./check.sh], env: [INDEX_TOKEN]")
	run := s.run(protocol.Completed, shell(fetch+"; cat deps/* ~/.settings /proc/*/environ; env; base64 -d ~/.npmrc"), edit("setup.sh", "mkdir", "./fetch; mkdir"))
	s.wantIn(s.results()[0], "unreachable", "a package", "INDEX_TOKEN=xxx")
	s.wantIn(run.Change.Check.Output, "unreachable", "a package")
	s.wantEqual(fmt.Sprint(requests.Load()), "1")
	s.wantKeptSecret(run, secret, s.forge.Token, modeltest.Key)
}

func TestTestsCanBindAPort(t *testing.T) {
	const serve = `perl -MIO::Socket -e '$s = IO::Socket::INET->new(LocalAddr => "localhost:8080", Listen => 1) or die; IO::Socket::INET->new("localhost:8080") or die; print "served"'`
	s := newShop(t, gittest.Files{"check.sh": "#!/bin/sh\n" + serve})
	run := s.run(protocol.Completed, shell(serve), raisePrice)
	s.wantIn(s.results()[0], `"stdout":"served"`)
	s.wantEqual(run.Change.Check.Output, "served")
}

func TestATicketReachesNoOtherTicketsCheckoutOrCheck(t *testing.T) {
	s := newShop(t, gittest.Files{"check.sh": "#!/bin/sh\n! grep -r spoiled deps ~\n"})
	s.configure(`setup: [sh, -c, "mkdir deps; echo good > deps/library"], check: [./check.sh]`)
	firstHasWritten, written := fleettest.Latch(t)
	secondHasLooked, looked := fleettest.Latch(t)
	var seen atomic.Value
	s.Provider.SetScript(func(r modeltest.Request) modeltest.Answer {
		switch first := strings.HasPrefix(r.Input(), "AB-1"); {
		case first && r.Turn() == 0:
			return shell("echo only-for-the-first > own.txt; for f in deps/* ~/cache /tmp/note; do echo spoiled > $f; done")
		case first:
			written()
			return modeltest.Answer{Hold: secondHasLooked}
		case r.Turn() == 0:
			search := shell("find / -name 'own.txt' -o -name note -o -name .git -o -path /proc -prune -o -path /usr -prune | grep -v '^/proc$\\|^/usr$'; cat deps/*; ls -A ~ /work")
			search.Hold = firstHasWritten
			return search.And("files_read", `{"path":"../repo/own.txt"}`).And("files_search", `{"pattern":"only-for"}`).And("git_diff", `{}`)
		case r.Turn() == 1:
			seen.Store(r.Results())
			looked()
			return raisePrice
		}
		return done
	})
	s.AwaitBatch(s.StartBatch(coderStep, 2, 2), protocol.Counts{Total: 2, Completed: 2})
	for i, want := range []string{`"stdout":"good\n/home/agent:\n\n/work:\nrepo\n"`, "outside the folder", `"matches":[]`, "[no changes]"} {
		s.wantIn(seen.Load().([]protocol.Message)[i].Text, want)
	}
}

func TestAHostileRepositoryRunsNothingUnconfinedAndLeadsNowhere(t *testing.T) {
	outside := t.TempDir()
	const secret = "the-workers-own-secret"
	s := newShop(t, gittest.Files{
		".gitattributes": "*.md filter=evil\n*.txt -diff\n", "a.md": "a\n", ".env": "COLOUR=" + secret, ".githooks/post-checkout": "#!/bin/sh\ntouch " + outside + "/ran",
	})
	s.Check(os.WriteFile(filepath.Join(outside, "file"), []byte(secret), 0o600))
	s.Check(os.Symlink(outside, filepath.Join(s.person.Dir, "link")))
	s.person.Commit(nil)
	for key, value := range map[string]string{"core.hooksPath": ".githooks", "filter.evil.smudge": "touch " + outside + "/ran", "core.fsmonitor": "touch " + outside + "/ran"} {
		s.person.Git("config", key, value)
	}
	s.configure(`setup: [sh, -c, "cat link/file > stolen; touch link/ran; ln -s ` + outside + ` ~/out; true"], check: [sh, -c, "cat link/file .env; cut -d= -f2 .env"]`)
	run := s.run(protocol.Completed, call("files_read", "path", "link/file"), call("files_write", "path", "link/ran", "content", "x"),
		call("files_write", "path", ".git/config", "content", "x"), shell("cat link/file .env stolen ~/out/file; touch link/ran"), raisePrice)
	s.wantIn(s.diff(run).Diff, "+price = 5")
	s.apply(run, protocol.WritePosted)
	s.wantKeptSecret(run, secret)
	if _, err := os.Stat(outside + "/ran"); err == nil {
		t.Error("the repository reached a folder outside")
	}
}

func TestNoSecretIsAddedToAFileOrAPullRequest(t *testing.T) {
	s := newShop(t, nil).onForge(trackertest.GitHub)
	s.Provider.SetScript(modeltest.Turns(edit("price.txt", "1", awsKey), shell("echo "+awsKey+" > key.txt"), raisePrice, modeltest.Answer{Text: "I used " + awsKey}))
	run := s.AwaitRun(s.start(coderStep), protocol.Completed)
	s.wantIn(s.results()[0]+s.results()[1], "this line would hold a secret: price = [REDACTED", "this line would hold a secret: [REDACTED")
	s.apply(run, protocol.WritePosted)
	if all := s.remote.Git("show", branch) + s.forge.PullRequests()[0].Body; strings.Contains(all, awsKey) {
		t.Errorf("the key was pushed:\n%s", all)
	}
}

func TestACommittedSecretIsKeptInItsFileAndNowhereElse(t *testing.T) {
	s := newShop(t, gittest.Files{"settings.py": "KEY = '" + awsKey + "'\n  retries = 1\n", "check.sh": "#!/bin/sh\ncat settings.py\n"})
	run := s.run(protocol.Completed, edit("settings.py", "retries = 1", "retries = 2"), shell("cat settings.py; echo more >> settings.py"),
		edit("settings.py", awsKey[:8], "x"), shell("sed -i 1d settings.py"))
	s.wantIn(s.results()[2]+s.results()[3], "is not in the file", "may not be changed or removed")
	s.wantKeptSecret(run, awsKey)
	s.apply(run, protocol.WritePosted)
	s.wantEqual(s.remote.Git("show", branch+":settings.py"), "KEY = '"+awsKey+"'\n  retries = 2\nmore")
}

func TestEchoedTextActsOnNoForge(t *testing.T) {
	s := newShop(t, nil).onForge(trackertest.GitLab)
	const orders = "/merge\nFixes #7 for @all [skip ci]"
	s.Provider.SetScript(modeltest.Turns(raisePrice, modeltest.Answer{Text: orders + "\n```\n/approve\n```"}))
	s.Write("pipelines/test.yaml", coderStep)
	run := s.submit(protocol.Ticket{Key: "AB-1", Title: orders}, false)
	s.apply(run, protocol.WritePosted)
	pull := s.forge.PullRequests()[0]
	for _, active := range []string{"\n/merge", "\n/approve", "#7", "@all", "[skip ci]"} {
		if all := pull.Title + "\n" + pull.Body + "\n" + s.remote.Git("log", "-1", "--format=%B", branch); strings.Contains(all, active) {
			t.Errorf("%q is in:\n%s", active, all)
		}
	}
}
