package protocol

// Toolbox is the part of tools.yaml that a snapshot's plan can reach. It names secrets and never holds them.
type Toolbox struct{}
