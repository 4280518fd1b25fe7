//go:build chart

package chaos_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"agentfleet/e2e/rig"
	"agentfleet/internal/telemetry"
)

const watchedValues = `
worker: {slots: 32}
autoscaling: {mode: keda, minReplicas: 0, keda: {prometheusAddress: "http://prometheus:9090"}}
monitoring: {serviceMonitor: {enabled: true, labels: {release: stack}}, prometheusRule: {enabled: true, labels: {release: stack}}}
workspace: {volume: {persistentVolumeClaim: {claimName: team}}, subPath: fleet, writable: true}
`

// manifest is an object as helm template prints it.
type manifest struct {
	Kind     string
	Metadata metadata
	Data     map[string]string
	Spec     yaml.Node
}

func decode[T any](t *testing.T, node yaml.Node) (value T) {
	t.Helper()
	check(t, node.Decode(&value))
	return value
}

// renderPackaged renders from an archive, which must contain the files that the chart's links lead to.
func renderPackaged(t *testing.T, values string) map[string]manifest {
	t.Helper()
	dir := rig.Dir(t)
	_, err := helm(t, "", "package", chartDir, "--version", "1.0.0", "--destination", dir)
	check(t, err)
	text, err := helm(t, values, "template", "fleet", filepath.Join(dir, "agentfleet-1.0.0.tgz"), "--namespace", "team")
	check(t, err)
	objects := map[string]manifest{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var object manifest
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		check(t, err)
		objects[object.Kind+" "+strings.TrimPrefix(object.Metadata.Name, "fleet-agentfleet-")] = object
	}
}

func TestChartPassesLint(t *testing.T) {
	t.Parallel()
	// go test reuses a result until a file that the test itself read changes.
	check(t, filepath.WalkDir(chartDir, func(path string, _ fs.DirEntry, err error) error {
		_, statErr := os.Stat(path)
		return errors.Join(err, statErr)
	}))
	for _, values := range []string{"", workspaceValues, externalValues, watchedValues} {
		_, err := helm(t, values, "lint", "--strict", chartDir)
		check(t, err)
	}
}

func TestChartWatchesAndScalesTheFleet(t *testing.T) {
	t.Parallel()
	objects := renderPackaged(t, watchedValues)

	dashboards, err := filepath.Glob("../../deploy/grafana/*.json")
	check(t, err)
	wantEqual(t, "dashboards", len(objects["ConfigMap dashboards"].Data), max(len(dashboards), 1))
	for _, path := range dashboards {
		wantEqual(t, path+" is in the chart", objects["ConfigMap dashboards"].Data["agentfleet-"+filepath.Base(path)] == readText(t, path), true)
	}
	var rules any
	check(t, yaml.Unmarshal([]byte(readText(t, "../../deploy/prometheus/rules.yaml")), &rules))
	wantEqual(t, "the rules are in the chart", reflect.DeepEqual(decode[any](t, objects["PrometheusRule alerts"].Spec), rules), true)
	wantEqual(t, "the ServiceMonitor's label", objects["ServiceMonitor metrics"].Metadata.Labels["release"], "stack")

	trigger := decode[struct {
		Triggers []struct{ Metadata map[string]string }
	}](t, objects["ScaledObject worker"].Spec).Triggers[0].Metadata
	wantEqual(t, "threshold", trigger["threshold"], "32")
	wantEqual(t, "query", trigger["query"],
		fmt.Sprintf(`max(%s{namespace="team",service=%q})`, telemetry.Demand.Name, objects["Service dispatcher-metrics"].Metadata.Name))

	type deployment struct {
		Replicas *int
		Template struct {
			Spec struct {
				Containers []struct {
					Mounts []map[string]string `yaml:"volumeMounts"`
				}
			}
		}
	}
	for role, isWorker := range map[string]bool{"dispatcher": false, "worker": true} {
		spec := decode[deployment](t, objects["Deployment "+role].Spec)
		wantEqual(t, role+"'s replicas are left to the autoscaler", spec.Replicas == nil, isWorker)
		wantEqual(t, role+"'s workspace", fmt.Sprint(spec.Template.Spec.Containers[0].Mounts[0]),
			fmt.Sprintf("map[mountPath:/workspace name:workspace readOnly:%t subPath:fleet]", !isWorker))
	}
}

func TestChartRefusesWrongValues(t *testing.T) {
	t.Parallel()
	for values, message := range map[string]string{
		"worker: {slot: 8}":                                     "slot",
		"workspace: {files: {../a.yaml: x}}":                    "plain path inside the workspace",
		"workspace: {files: {a.yaml: x}, configMap: {name: b}}": "set only one of",
		"workspace: {writable: true}":                           "need workspace.volume",
		"secrets: {providers: all, trackers: all}":              "use a separate Secret",
		"autoscaling: {mode: keda, keda: {query: demand}}":      "needs autoscaling.keda.prometheusAddress",
		"autoscaling: {mode: hpa, minReplicas: 0}":              "can be 0 only with",
		"ingress: {enabled: true}":                              "needs ingress.host",
	} {
		_, err := helm(t, values, "template", "fleet", chartDir)
		wantContains(t, fmt.Sprint(err), message)
	}
}
