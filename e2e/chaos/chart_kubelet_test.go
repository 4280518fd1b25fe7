//go:build chart

package chaos_test

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"agentfleet/e2e/cluster"
	"agentfleet/e2e/rig"
)

// pod is a workload's template, run as plain processes. Only locations change:
// a mount becomes a folder of the pod's own, and a port or a Service becomes an address on loopback.
type pod struct {
	*rig.Process
	in       namespace
	template workload
	root     string
	// addresses are by the name of the port.
	addresses map[string]string
	// env is as the container would have it.
	env      map[string]string
	relocate *strings.Replacer
}

// schedule gives a pod for each workload, by component, ready to start.
func (n namespace) schedule() map[string]*pod {
	n.t.Helper()
	pods := map[string]*pod{}
	for _, w := range append(list[workload](n, "deployments"), list[workload](n, "statefulsets")...) {
		p := &pod{in: n, template: w, root: rig.Dir(n.t), addresses: map[string]string{}}
		for _, port := range p.main().Ports {
			p.addresses[port.Name] = rig.Address(n.t)
		}
		pods[w.Metadata.Labels["app.kubernetes.io/component"]] = p
	}
	var services []string
	for _, s := range list[service](n, "services") {
		for _, p := range pods {
			if p.matches(s.Spec.Selector) {
				port := s.Spec.Ports[0]
				services = append(services, fmt.Sprint(s.Metadata.Name, ":", port.Port), p.addresses[port.TargetPort])
			}
		}
	}
	for _, p := range pods {
		p.relocate = strings.NewReplacer(append(p.locations(), services...)...)
		p.env = p.variables()
	}
	return pods
}

func (p *pod) main() container { return p.template.Spec.Template.Spec.Containers[0] }

func (p *pod) matches(selector map[string]string) bool {
	labels := maps.Clone(p.template.Spec.Template.Metadata.Labels)
	maps.Copy(labels, selector)
	return maps.Equal(labels, p.template.Spec.Template.Metadata.Labels)
}

// locations pairs each path and port in the pod's configuration with the local one that replaces it.
func (p *pod) locations() (pairs []string) {
	for _, c := range append(p.template.Spec.Template.Spec.InitContainers, p.main()) {
		for _, mount := range c.VolumeMounts {
			check(p.in.t, os.MkdirAll(p.volume(mount.Name), 0o700))
			pairs = append(pairs, mount.MountPath, p.volume(mount.Name))
		}
	}
	for _, port := range p.main().Ports {
		address := p.addresses[port.Name]
		host, number, _ := strings.Cut(address, ":")
		pairs = append(pairs,
			fmt.Sprint("0.0.0.0:", port.ContainerPort), address,
			fmt.Sprint("127.0.0.1:", port.ContainerPort), address,
			fmt.Sprint("port ", port.ContainerPort), "bind "+host+"\nport "+number,
			fmt.Sprint("-p ", port.ContainerPort), "-p "+number)
	}
	return pairs
}

func (p *pod) volume(name string) string { return filepath.Join(p.root, name) }

var reference = regexp.MustCompile(`\$\(\w+\)`)

func (p *pod) variables() map[string]string {
	env := map[string]string{}
	for _, from := range p.main().EnvFrom {
		maps.Copy(env, p.in.secret(from.SecretRef.Name))
	}
	for _, variable := range p.main().Env {
		if from := variable.ValueFrom; from != nil {
			value, found := p.in.secret(from.SecretKeyRef.Name)[from.SecretKeyRef.Key]
			wantEqual(p.in.t, "the Secret has "+from.SecretKeyRef.Key, found, true)
			env[variable.Name] = value
			continue
		}
		env[variable.Name] = reference.ReplaceAllStringFunc(p.relocate.Replace(variable.Value), func(written string) string {
			return cmp.Or(env[strings.Trim(written, "$()")], written)
		})
	}
	return env
}

func (n namespace) secret(name string) map[string]string {
	n.t.Helper()
	data := map[string]string{}
	for key, value := range get[keyed[[]byte]](n, "secrets", name).Data {
		data[key] = string(value)
	}
	return data
}

// project lays a ConfigMap or a Secret out as the kubelet does: links that lead through ..data to a dated folder.
func (p *pod) project(name string, data map[string]string, items []projection) {
	t, dir, dated := p.in.t, p.volume(name), "..2030_01_01_"+filepath.Base(p.root)
	if items == nil {
		for key := range data {
			items = append(items, projection{Key: key, Path: key})
		}
	}
	tops := map[string]bool{}
	for _, item := range items {
		content, found := data[item.Key]
		wantEqual(t, name+" has "+item.Key, found, true)
		path := filepath.Join(dir, dated, item.Path)
		check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		check(t, os.WriteFile(path, []byte(content), os.FileMode(cmp.Or(item.Mode, 0o644))))
		top, _, _ := strings.Cut(item.Path, "/")
		tops[top] = true
	}
	check(t, os.Symlink(dated, filepath.Join(dir, "..data")))
	for top := range tops {
		check(t, os.Symlink(filepath.Join("..data", top), filepath.Join(dir, top)))
	}
}

// start mounts the volumes, runs the init containers, starts the container and waits for both its probes.
func (p *pod) start() {
	t, spec := p.in.t, p.template.Spec.Template.Spec
	t.Helper()
	for _, v := range spec.Volumes {
		if v.ConfigMap != nil {
			data := get[keyed[string]](p.in, "configmaps", v.ConfigMap.Name).Data
			for key, content := range data {
				if filepath.Ext(key) == ".conf" {
					data[key] = p.relocate.Replace(content)
				}
			}
			p.project(v.Name, data, v.ConfigMap.Items)
		} else if v.Secret != nil {
			p.project(v.Name, p.in.secret(v.Secret.SecretName), v.Secret.Items)
		}
	}
	for _, c := range spec.InitContainers {
		wantEqual(t, "the init container's exit code", rig.Start(t, p.command(slices.Concat(c.Command, c.Args))).Wait(), 0)
	}
	entrypoint := p.main().Command
	if entrypoint == nil {
		entrypoint = []string{"agentfleet"}
	}
	p.Process = rig.Start(t, p.command(slices.Concat(entrypoint, p.main().Args)))
	rig.Eventually(t, p.template.Metadata.Name+" to pass its probes", func() bool {
		if p.Exited() {
			t.Fatalf("%s exited", p.template.Metadata.Name)
		}
		return p.passes(p.main().LivenessProbe) && p.passes(p.main().ReadinessProbe)
	})
}

func (p *pod) command(line []string) *exec.Cmd {
	args := make([]string, len(line)-1)
	for i, arg := range line[1:] {
		args[i] = p.relocate.Replace(arg)
	}
	var cmd *exec.Cmd
	switch line[0] {
	case "agentfleet":
		cmd = exec.Command(cluster.Binary(p.in.t), args...)
	case "nats-server":
		wantEqual(p.in.t, "nats-server's arguments", strings.Join(args[:len(args)-1], " "), "--config")
		cmd = rig.NATSCommand(p.in.t, args[len(args)-1])
	default:
		cmd = exec.Command(line[0], args...)
	}
	cmd.Dir = cmp.Or(p.relocate.Replace(p.main().WorkingDir), p.root)
	cmd.Env = append(cmd.Env, "PATH="+os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0")
	for name, value := range p.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return cmd
}

func (p *pod) passes(probe probe) bool {
	switch {
	case probe.Exec != nil:
		return p.command(probe.Exec.Command).Run() == nil
	case probe.TCPSocket != nil:
		connection, err := net.Dial("tcp", p.addresses[probe.TCPSocket.Port])
		return err == nil && connection.Close() == nil
	default:
		response, err := http.Get("http://" + p.addresses[probe.HTTPGet.Port] + probe.HTTPGet.Path)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
}

// exec is kubectl exec, and gives the standard output of a command that must succeed.
func (p *pod) exec(line ...string) string {
	p.in.t.Helper()
	process := rig.Start(p.in.t, p.command(line))
	if code := process.Wait(); code != 0 {
		p.in.t.Fatalf("%q exited with %d", line, code)
	}
	return process.Stdout()
}
