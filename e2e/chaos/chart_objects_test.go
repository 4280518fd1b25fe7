//go:build chart

package chaos_test

// These are the parts of Kubernetes' objects that the tests read. The official Go types would cost minutes to compile.

type metadata struct {
	Name   string
	Labels map[string]string
}

// keyed is a ConfigMap or a Secret.
type keyed[T string | []byte] struct{ Data map[string]T }

type service struct {
	Metadata metadata
	Spec     struct {
		Selector map[string]string
		Ports    []struct {
			Port       int
			TargetPort string
		}
	}
}

// workload is a Deployment or a StatefulSet.
type workload struct {
	Metadata metadata
	Spec     struct {
		Replicas int
		Template struct {
			Metadata metadata
			Spec     struct {
				InitContainers, Containers []container
				Volumes                    []volume
			}
		}
	}
}

type container struct {
	Command, Args []string
	WorkingDir    string
	EnvFrom       []struct{ SecretRef struct{ Name string } }
	Env           []struct {
		Name, Value string
		ValueFrom   *struct{ SecretKeyRef struct{ Name, Key string } }
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	VolumeMounts                  []struct{ Name, MountPath string }
	LivenessProbe, ReadinessProbe probe
}

type probe struct {
	HTTPGet   *struct{ Path, Port string }
	TCPSocket *struct{ Port string }
	Exec      *struct{ Command []string }
}

type volume struct {
	Name      string
	ConfigMap *struct {
		Name  string
		Items []projection
	}
	Secret *struct {
		SecretName string
		Items      []projection
	}
}

type projection struct {
	Key, Path string
	Mode      uint32
}
