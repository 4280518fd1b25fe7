package protocol

import "time"

// WorkerInfo is a worker's latest report about itself.
type WorkerInfo struct {
	// Name is the worker's host name and process id.
	Name       string    `json:"name"`
	Version    string    `json:"version"`
	Slots      int       `json:"slots"`
	SlotsInUse int       `json:"slots_in_use"`
	Draining   bool      `json:"draining"`
	StartedAt  time.Time `json:"started_at"`
	LastSeen   time.Time `json:"last_seen"`
}
