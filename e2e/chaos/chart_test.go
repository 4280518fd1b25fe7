//go:build chart

package chaos_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/config"
	"agentfleet/e2e/rig"
	"agentfleet/protocol"
	"agentfleet/worker/model/modeltest"
)

func TestChartOnKubernetes(t *testing.T) {
	t.Parallel()
	server := startAPIServer(t)
	for name, test := range map[string]func(*testing.T, namespace){
		"defaults": testDefaultsAndUpgrade, "own-servers": testOwnServers, "external-servers": testExternalServers,
	} {
		t.Run(name, func(t *testing.T) { test(t, server.namespace(t, name)) })
	}
}

func wantPodsAccepted(t *testing.T, n namespace, count int) {
	t.Helper()
	accepted, refused := n.submitPods()
	check(t, errors.Join(refused...))
	wantEqual(t, "pods", accepted, count)
}

func testDefaultsAndUpgrade(t *testing.T, n namespace) {
	t.Helper()
	n.install("")
	wantPodsAccepted(t, n, 4)
	generated := n.secret("fleet-agentfleet-auth")
	wantEqual(t, "length of the token", len(generated["token"]), 40)
	wantEqual(t, "concurrency", n.schedule()["dispatcher"].env["AGENTFLEET_BATCH_CONCURRENCY"], "128")

	n.addSecret("keys", map[string]string{"OPENAI_API_KEY": "a-key"})
	n.install(`{secrets: {providers: keys}, worker: {replicas: 3, slots: 10}, securityContext: {allowPrivilegeEscalation: true}}`)
	wantEqual(t, "the upgrade kept the secrets", maps.Equal(n.secret("fleet-agentfleet-auth"), generated), true)
	wantEqual(t, "concurrency", n.schedule()["dispatcher"].env["AGENTFLEET_BATCH_CONCURRENCY"], "30")
	wantEqual(t, "default model", get[keyed[string]](n, "configmaps", "fleet-agentfleet-defaults").Data["models.yaml"],
		fmt.Sprintf("default: %q\n", new(config.Models).ByKey(func(name string) string { return n.secret("keys")[name] })))

	// The refusals show that the namespace does enforce its level.
	_, refused := n.submitPods()
	wantEqual(t, "pods refused", strings.Count(fmt.Sprint(refused), "violates PodSecurity"), 4)
}

// The agent lists a folder, which it could not if the folder were a ConfigMap's links, and runs a script.
const workspaceValues = `
secrets: {providers: keys, tools: tools, trackers: trackers}
budget: {dailyUsd: 12.5, monthlyUsd: 1000000}
retention: 30d
workspace:
  files:
    agents/reader.yaml: |
      system_prompt: ./prompts/reader.md
      tools: [files.list, greet]
      resources: [repo]
    agents/prompts/reader.md: "Read {{ the }} notes: \"all\" of them, in Zürich."
    notes/a b/plan.md: The plan.
    bin/greet: |
      #!/bin/sh
      echo "hello $GREETED"
    tools.yaml: |
      commands:
        greet: {run: [./bin/greet], description: Greets, effect: read, env: [GREETED]}
`

func testOwnServers(t *testing.T, n namespace) {
	t.Helper()
	model := modeltest.New(t, modeltest.Options{Script: modeltest.Turns(
		modeltest.Call("files_list", "{}").And("greet", "{}"), modeltest.Answer{Text: "Done."})})
	n.addSecret("keys", map[string]string{"ANTHROPIC_API_KEY": modeltest.Key})
	n.addSecret("tools", map[string]string{"GREETED": "tool-secret"})
	n.addSecret("trackers", map[string]string{"JIRA_API_TOKEN": "tracker-secret"})
	// Unquoted, NATS would read this password as a number with a unit.
	n.addSecret("auth", map[string]string{"token": "api-secret", "redis-password": "redis1", "nats-password": "12k4"})
	n.install(workspaceValues + "auth: {existingSecret: auth}\ndispatcher: {env: {ANTHROPIC_BASE_URL: " + model.URL + "}}\n")
	wantPodsAccepted(t, n, 4)

	pods := n.schedule()
	for secret, holder := range map[string]string{
		modeltest.Key: "worker", "tool-secret": "worker", "tracker-secret": "dispatcher", "api-secret": "dispatcher",
	} {
		for component, p := range pods {
			wantEqual(t, component+" has "+secret, strings.Contains(fmt.Sprint(p.env), secret), component == holder)
		}
	}
	for _, component := range []string{"redis", "nats", "dispatcher", "worker"} {
		pods[component].start()
	}
	runBatch(t, pods, "reader")

	requests := model.Requests()
	wantEqual(t, "calls", len(requests), 2*chartTickets)
	last := requests[len(requests)-1]
	wantEqual(t, "model", "anthropic/"+last.Model, config.UsualModel)
	wantContains(t, last.System, `Read {{ the }} notes: "all" of them, in Zürich.`)
	wantContains(t, string(last.Body), "notes/a b/plan.md", "hello [redacted GREETED]")
	// Here a worker can see the dispatcher's folders. In a pod, a worker needs its own copy at the same path.
	for _, role := range []string{"dispatcher", "worker"} {
		wantEqual(t, role+"'s file", pods[role].exec("cat", "/workspace/notes/a b/plan.md"), "The plan.")
	}
	wantContains(t, pods["redis"].exec("sh", "-c", "env -u REDISCLI_AUTH redis-cli -p 6379 ping"), "NOAUTH")
	stranger := rig.Start(t, pods["worker"].command([]string{
		"agentfleet", "worker", "--metrics-listen", rig.Address(t), "--nats-url", "nats://fleet-agentfleet-nats:4222",
	}))
	stranger.AwaitOutput("Authorization Violation")

	for _, role := range []string{"worker", "dispatcher"} {
		pods[role].Term()
		wantEqual(t, role+"'s exit code", pods[role].Wait(), 0)
		if log := pods[role].Output(); strings.Contains(log, `"level":"WARN"`) || !strings.Contains(log, `"msg":"ready"`) {
			t.Errorf("the %s should start without a warning, and log JSON:\n%s", role, log)
		}
	}
}

const externalValues = `
secrets: {providers: keys}
defaultModel: anthropic/not-the-workspaces
redis: {external: {secret: servers, urlKey: redis, caKey: ca, certKey: cert, keyKey: key}}
nats: {external: {secret: servers, urlKey: nats, caKey: ca, certKey: cert, keyKey: key}}
workspace:
  configMap:
    name: team
    items: [{key: models, path: models.yaml}, {key: helper, path: agents/helper.yaml}]
autoscaling: {mode: hpa}
ingress: {enabled: true, host: fleet.example.com, className: public, tlsSecret: certificate}
networkPolicy:
  apiFrom: [{podSelector: {}}]
  workerEgress: [{ports: [{port: 443}]}]
volumes: [{name: code, persistentVolumeClaim: {claimName: code}}]
volumeMounts: [{name: code, mountPath: /srv/code, readOnly: true}]
worker: {nodeSelector: {pool: agents}, tolerations: [{key: spot, operator: Exists}], podAnnotations: {team: platform}}
`

func testExternalServers(t *testing.T, n namespace) {
	t.Helper()
	model, certificates := modeltest.New(t, modeltest.Options{}), rig.NewCertificates(t)
	n.addSecret("keys", map[string]string{modeltest.KeyEnv: modeltest.Key})
	n.addSecret("servers", map[string]string{
		"redis": rig.StartRedis(t, rig.RedisOptions{Password: "p@ss", TLS: certificates}).URL(),
		"nats":  rig.StartNATS(t, rig.NATSOptions{User: "fleet", Password: "p@ss", TLS: certificates}).URL(),
		"ca":    readText(t, certificates.CAFile), "cert": readText(t, certificates.CertFile), "key": readText(t, certificates.KeyFile),
	})
	check(t, n.create("configmaps", map[string]map[string]string{
		"metadata": {"name": "team"}, "data": {"models": model.ModelsYAML(), "helper": workspace["agents/helper.yaml"]},
	}))
	n.install(externalValues)
	wantPodsAccepted(t, n, 2)

	pods := n.schedule()
	wantEqual(t, "concurrency", pods["dispatcher"].env["AGENTFLEET_BATCH_CONCURRENCY"], "512")
	wantEqual(t, "public URL", pods["dispatcher"].env["AGENTFLEET_PUBLIC_URL"], "https://fleet.example.com")
	pods["dispatcher"].start()
	pods["worker"].start()
	wantEqual(t, "cost", runBatch(t, pods, "helper").Cost, model.Bill())
}

const chartTickets = 3

// runBatch uses the CLI inside the dispatcher's pod, as the operations manual does.
func runBatch(t *testing.T, pods map[string]*pod, agent string) (batch protocol.BatchView) {
	t.Helper()
	tickets := filepath.Join(pods["dispatcher"].volume("scratch"), "sprint.csv")
	check(t, os.WriteFile(tickets, []byte("key,title\nT-1,One\nT-2,Two\nT-3,Three\n"), 0o600))
	check(t, json.Unmarshal([]byte(pods["dispatcher"].exec("agentfleet", "batch", "run", agent, "--tickets", "/tmp/sprint.csv", "--json")), &batch))
	wantEqual(t, "counts", batch.Counts, protocol.Counts{Total: chartTickets, Completed: chartTickets})
	return batch
}

func readText(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func wantContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
