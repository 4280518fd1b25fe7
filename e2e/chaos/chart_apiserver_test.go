//go:build chart

package chaos_test

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"agentfleet/e2e/rig"
)

const chartDir = "../../helm/agentfleet"

// apiServer is a real kube-apiserver on a real etcd. It has no controllers and no nodes.
type apiServer struct {
	url, token, kubeconfig string
	client                 *http.Client
}

func startAPIServer(t *testing.T) *apiServer {
	t.Helper()
	dir, certificates := rig.Dir(t), rig.NewCertificates(t)
	etcd, peer, address := "http://"+rig.Address(t), "http://"+rig.Address(t), rig.Address(t)
	s := &apiServer{url: "https://" + address, token: rand.Text(), kubeconfig: filepath.Join(dir, "kubeconfig")}
	tokens := filepath.Join(dir, "tokens.csv")
	check(t, os.WriteFile(tokens, []byte(s.token+",admin,1,system:masters\n"), 0o600))
	check(t, os.WriteFile(s.kubeconfig, fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: test,
  clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}], users: [{name: test, user: {token: %q}}],
  contexts: [{name: test, context: {cluster: test, user: test}}]}`, s.url, certificates.CAFile, s.token), 0o600))

	rig.Start(t, exec.Command("etcd", "--data-dir", filepath.Join(dir, "etcd"), "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))
	host, port, err := net.SplitHostPort(address)
	check(t, err)
	server := rig.Start(t, exec.Command("kube-apiserver", "--etcd-servers", etcd,
		"--bind-address", host, "--advertise-address", host, "--secure-port", port, "--endpoint-reconciler-type=none",
		"--tls-cert-file", certificates.CertFile, "--tls-private-key-file", certificates.KeyFile, "--token-auth-file", tokens,
		"--service-account-key-file", certificates.CertFile, "--service-account-signing-key-file", certificates.KeyFile,
		"--service-account-issuer", s.url, "--service-cluster-ip-range", "10.96.0.0/24", "--enable-priority-and-fairness=false"))

	authority, err := os.ReadFile(certificates.CAFile)
	check(t, err)
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(authority)
	s.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted, MinVersion: tls.VersionTLS12}}}
	t.Cleanup(s.client.CloseIdleConnections)
	rig.Within(t, 3*rig.WaitLimit, "kube-apiserver", func() bool {
		_, err := s.call(t, http.MethodGet, "/readyz", nil)
		return err == nil || server.Exited()
	})
	return s
}

func (s *apiServer) call(t *testing.T, method, path string, body []byte) ([]byte, error) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, s.url+path, bytes.NewReader(body))
	check(t, err)
	request.Header.Set("Authorization", "Bearer "+s.token)
	request.Header.Set("Content-Type", "application/json")
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s", method, path, reply)
	}
	return reply, err
}

// namespace enforces the restricted Pod Security level, and holds one release, called fleet.
type namespace struct {
	*apiServer
	t    *testing.T
	name string
}

func (s *apiServer) namespace(t *testing.T, name string) namespace {
	t.Helper()
	_, err := s.call(t, http.MethodPost, "/api/v1/namespaces", fmt.Appendf(nil,
		`{"metadata": {"name": %q, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`, name))
	check(t, err)
	return namespace{s, t, name}
}

func (n namespace) path(resource string) string {
	if resource == "deployments" || resource == "statefulsets" {
		return "/apis/apps/v1/namespaces/" + n.name + "/" + resource
	}
	return "/api/v1/namespaces/" + n.name + "/" + resource
}

func get[T any](n namespace, resource, name string) (object T) {
	n.t.Helper()
	reply, err := n.call(n.t, http.MethodGet, n.path(resource)+"/"+name, nil)
	check(n.t, err)
	check(n.t, json.Unmarshal(reply, &object))
	return object
}

func list[T any](n namespace, resource string) []T {
	n.t.Helper()
	return get[struct{ Items []T }](n, resource, "").Items
}

func (n namespace) create(resource string, object any) error {
	n.t.Helper()
	body, err := json.Marshal(object)
	check(n.t, err)
	_, err = n.call(n.t, http.MethodPost, n.path(resource)+"?fieldValidation=Strict", body)
	return err
}

func (n namespace) addSecret(name string, data map[string]string) {
	n.t.Helper()
	check(n.t, n.create("secrets", map[string]any{"metadata": map[string]string{"name": name}, "stringData": data}))
}

// install installs or upgrades the release.
func (n namespace) install(values string) {
	n.t.Helper()
	_, err := helm(n.t, values, "upgrade", "--install", "fleet", chartDir, "--namespace", n.name, "--kubeconfig", n.kubeconfig)
	check(n.t, err)
}

// submitPods does what the controllers would, since admission refuses only a Pod and not its template.
func (n namespace) submitPods() (accepted int, refused []error) {
	n.t.Helper()
	type wholeWorkload struct {
		Metadata metadata
		Spec     struct {
			Template             struct{ Spec map[string]any }
			VolumeClaimTemplates []struct{ Metadata metadata }
		}
	}
	for _, w := range append(list[wholeWorkload](n, "deployments"), list[wholeWorkload](n, "statefulsets")...) {
		spec := w.Spec.Template.Spec
		volumes, _ := spec["volumes"].([]any)
		for _, claim := range w.Spec.VolumeClaimTemplates {
			volumes = append(volumes, map[string]any{"name": claim.Metadata.Name, "persistentVolumeClaim": map[string]string{"claimName": w.Metadata.Name}})
		}
		spec["volumes"] = volumes
		if err := n.create("pods", map[string]any{"metadata": map[string]string{"generateName": w.Metadata.Name}, "spec": spec}); err != nil {
			refused = append(refused, err)
		} else {
			accepted++
		}
	}
	return accepted, refused
}

// helm runs Helm without the user's configuration, so that a test cannot reach the user's cluster.
func helm(t *testing.T, values string, args ...string) (string, error) {
	t.Helper()
	home := rig.Dir(t)
	if values != "" {
		file := filepath.Join(home, "values.yaml")
		check(t, os.WriteFile(file, []byte(values), 0o600))
		args = append(args, "--values", file)
	}
	cmd := exec.Command("helm", args...)
	cmd.Env = []string{"HOME=" + home}
	process := rig.Start(t, cmd)
	if process.Wait() != 0 {
		return "", fmt.Errorf("helm %s: %s", args[0], process.Output())
	}
	return process.Stdout(), nil
}
