package fingerprint

import (
	"context"

	"agentfleet/internal/tool/builtin/folder"
	"agentfleet/internal/tool/builtin/git"
	"agentfleet/protocol"
)

// Repository returns the fingerprint of a repository on this machine. The fingerprint is empty if the
// repository cannot be read, and the repository then equals no other.
func Repository(ctx context.Context, repository protocol.Repository) (fingerprint string) {
	if tree, found := git.At(repository.Path); found {
		fingerprint, _ = tree.Fingerprint(ctx, folder.Hidden)
	}
	return fingerprint
}
