package sandbox

import (
	"context"
	"os"
	"time"

	"agentfleet/internal/tool/process"
	"agentfleet/protocol"
)

// Try is Check, followed by a command that does nothing, since a container may forbid what the kernel offers.
func Try(ctx context.Context, resources map[string]protocol.Resource) error {
	if err := Check(resources); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "agentfleet-")
	if err != nil {
		return refusal("%v; set TMPDIR to a folder that the worker may write to", err)
	}
	defer Remove(scratch)
	_, err = Run(ctx, Command{Script: "exit 0", Dir: scratch, Readable: []string{scratch}, Scratch: scratch}, process.Limits{Timeout: time.Minute, OutputBytes: 1 << 10})
	return err
}
