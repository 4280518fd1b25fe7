//go:build !linux || !(amd64 || arm64)

package sandbox

import (
	"context"
	"runtime"

	"agentfleet/internal/tool/process"
	"agentfleet/protocol"
)

// Check refuses: this system has no sandbox.
func Check(map[string]protocol.Resource) error {
	return refusal("it needs Linux on amd64 or arm64, and this is %s on %s; use a Linux worker, or the file and git tools", runtime.GOOS, runtime.GOARCH)
}

// CheckIsolation refuses, as Check does.
func CheckIsolation(context.Context, string) error { return Check(nil) }

// Run refuses, as Check does.
func Run(context.Context, Command, process.Limits) (*process.Result, error) {
	return &process.Result{}, Check(nil)
}
