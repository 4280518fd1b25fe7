package protocol

// Toolbox is the part of tools.yaml that a snapshot's plan can reach. It names secrets and never holds them.
type Toolbox struct {
	Resources map[string]Resource `json:"resources,omitempty"`
}

// Resource is a folder that file, git and shell tools may reach.
type Resource struct {
	// Path is absolute, and the same on every worker.
	Path     string `json:"path"`
	Writable bool   `json:"writable,omitempty"`
}
