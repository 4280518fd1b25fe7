//go:build unix

package cli_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
	"agentfleet/internal/ticket/tracker/trackertest"
	"agentfleet/worker/model/modeltest"
)

// programsNotRun says why each program is not run. A page fails if it uses a program that is neither here nor in programsRun.
var programsNotRun = map[string]string{
	"make":                    "it builds or tests the project; its target must exist",
	"go":                      "it builds or tests the project",
	"docker":                  "it needs a container runtime and registries",
	"deploy/compose/make-env": "it writes secrets into the checkout, for docker",
	"helm":                    "it needs a cluster; the values that it sets must fit the chart's schema",
	"kubectl":                 "it needs a cluster; an agentfleet command that it runs must exist, with its flags",
	"gh":                      "it calls GitHub",
	"llama-server":            "it needs a model's weights",
	"redis-server":            "it takes a fixed port and folder, so the rig's server stands in",
	"nats-server":             "it takes a fixed port and folder, so the rig's server stands in",
}

var programsRun = []string{"cat", "curl", "git", "mkdir", "tee"}

// sampleIDs gives, for each id that the manual uses, the pattern of a real id. The last id printed replaces the sample.
var sampleIDs = map[string]*regexp.Regexp{
	"7k2m9xq4": regexp.MustCompile(`\bb-([a-z0-9]{8})\b`),
	"3fq8w2ha": regexp.MustCompile(`\br-([a-z0-9]{8})\b`),
}

var (
	shellCommand = regexp.MustCompile(`(?:\\\n|'[^']*'|"[^"]*"|#.*|.)+`)
	programName  = regexp.MustCompile(`^\s*(?:\w+=\S*\s+)*(\S+)\s*(\S*)`)
	exitComment  = regexp.MustCompile(`# exits (\d+)`)
	anyAddress   = regexp.MustCompile(`://|localhost|\d+\.\d+\.\d+\.\d+`)
	serverRole   = regexp.MustCompile(`agentfleet (serve|dispatcher|worker)\b`)
	innerCommand = regexp.MustCompile(`-- agentfleet ((?:[a-z]+ ?){1,2})(.*)`)
	chartSetting = regexp.MustCompile(`[ ,]([a-zA-Z]+)\.([a-zA-Z]+)=([^\s,]+)`)
)

// reader types a page's commands into bash, as its reader would.
type reader struct {
	workspace
	// standIns replace the manual's addresses and secrets with those of loopback servers.
	standIns map[string]string
	realIDs  map[string]string
	// exports are typed again before each command, since each command has a shell of its own.
	exports     string
	printed     string
	unvalidated map[string]bool
}

func newReader(t *testing.T, page string) *reader {
	t.Helper()
	// Only addresses beyond loopback go through a proxy, so this proxy blocks and reports each of them.
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		t.Errorf("an example tried to reach %s", request.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	listen := rig.Address(t)
	w := emptyWorkspace(t).with(
		"PATH="+programFolder(t), "http_proxy="+proxy.URL, "https_proxy="+proxy.URL, "no_proxy=127.0.0.1", "AGENTFLEET_LISTEN="+listen,
		"ANTHROPIC_BASE_URL="+modeltest.New(t, modeltest.Options{}).URL,
	)
	w.copyExamples()
	w.write("Jira.csv", strings.ReplaceAll(w.read("examples/sprint.csv"), "Checkout Sprint 24", "Sprint 14"))

	standIns := map[string]string{
		"ANTHROPIC_API_KEY=...": "ANTHROPIC_API_KEY=" + modeltest.Key,
		"JIRA_API_TOKEN=...":    "JIRA_API_TOKEN=" + trackertest.Token,
		"lead@example.com":      trackertest.Email,
		"http://127.0.0.1:7420": "http://" + listen,
	}
	for address, start := range map[string]func() string{
		"127.0.0.1:9464":                func() string { return rig.Address(t) },
		"https://example.atlassian.net": func() string { return trackertest.New(t, trackertest.Cloud, 2).URL },
		"redis://127.0.0.1:6379":        func() string { return rig.StartRedis(t, rig.RedisOptions{}).URL() },
		"nats://127.0.0.1:4222":         func() string { return rig.StartNATS(t, rig.NATSOptions{}).URL() },
	} {
		if strings.Contains(page, address) {
			standIns[address] = start()
		}
	}
	return &reader{workspace: w, standIns: standIns, realIDs: map[string]string{}, unvalidated: map[string]bool{}}
}

// programFolder makes the only folder on a reader's PATH.
func programFolder(t *testing.T) string {
	t.Helper()
	w := workspace{T: t, dir: t.TempDir()}
	w.check(os.Symlink(cluster.Binary(t), filepath.Join(w.dir, "agentfleet")))
	for _, name := range programsRun {
		program, err := exec.LookPath(name)
		w.check(err)
		w.check(os.Symlink(program, filepath.Join(w.dir, name)))
	}
	return w.dir
}

func (r *reader) typeIn(block string) {
	r.Helper()
	r.printed = ""
	for _, command := range shellCommand.FindAllString(block, -1) {
		words := programName.FindStringSubmatch(command)
		switch program, argument := words[1], words[2]; {
		case programsNotRun[program] != "":
			r.Logf("not run, since %s: %s", programsNotRun[program], command)
			r.checkWithoutRunning(program, argument, command)
		case program == "cd":
			r.validateFiles()
			r.dir = filepath.Join(r.dir, argument)
		case program == "export":
			r.exports += r.withStandIns(command) + "\n"
		case serverRole.MatchString(command):
			r.startShell(serverRole.ReplaceAllString(command, "exec $0")).AwaitOutput("msg=ready")
		default:
			r.runToEnd(command)
		}
	}
}

func (r *reader) startShell(command string) *rig.Process {
	r.Helper()
	cmd := exec.Command("bash", "-e", "-o", "pipefail", "-c", r.exports+r.withRealIDs(r.withStandIns(command)))
	cmd.Dir, cmd.Env = r.dir, r.env
	return rig.Start(r.T, cmd)
}

func (r *reader) runToEnd(command string) {
	r.Helper()
	want := "0"
	if comment := exitComment.FindStringSubmatch(command); comment != nil {
		want = comment[1]
	}
	shell := r.startShell(command)
	if got := fmt.Sprint(shell.Wait()); got != want {
		r.Fatalf("%s\nexited %s, want %s:\n%s", command, got, want, shell.Output())
	}
	r.printed += shell.Output()
	for sample, pattern := range sampleIDs {
		for _, id := range pattern.FindAllStringSubmatch(shell.Output(), -1) {
			r.realIDs[sample] = id[1]
		}
	}
}

func (r *reader) withStandIns(command string) string {
	r.Helper()
	rest := command
	for shown, standIn := range r.standIns {
		command, rest = strings.ReplaceAll(command, shown, standIn), strings.ReplaceAll(rest, shown, "")
	}
	if anyAddress.MatchString(rest) {
		r.Fatalf("this command has an address with no stand-in, and is not run: %s", rest)
	}
	return command
}

func (r *reader) withRealIDs(text string) string {
	for sample := range sampleIDs {
		text = strings.ReplaceAll(text, sample, cmp.Or(r.realIDs[sample], sample))
	}
	return text
}

func (r *reader) checkWithoutRunning(program, argument, command string) {
	r.Helper()
	switch program {
	case "make":
		if !strings.Contains(readRepository(r.T, "Makefile"), "\n"+argument+":") {
			r.Errorf("the Makefile has no target %s", argument)
		}
	case "helm":
		for _, setting := range chartSetting.FindAllStringSubmatch(command, -1) {
			r.wantChartValues(fmt.Sprintf("%s: {%s: %s}", setting[1], setting[2], setting[3]))
		}
	}
	// Flags are read before help is given, and an unknown command would print its parent's help.
	if inner := innerCommand.FindStringSubmatch(command); inner != nil {
		r.run(0, inner[1]+inner[2]+" --help").prints("Usage:\n  agentfleet " + strings.TrimSpace(inner[1]) + " ")
	}
}
