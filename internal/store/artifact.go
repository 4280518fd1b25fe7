package store

import (
	"context"
	"maps"
	"slices"
	"strings"

	"agentfleet/internal/store/txn"
	"agentfleet/protocol"
)

func (c *change) saveArtifact(job JobID, artifact protocol.Artifact) {
	c.Set(artifactsKey(job.Run), artifact.Name, artifact.Content)
	artifact.Step, artifact.Bytes, artifact.Content = job.Step, len(artifact.Content), ""
	txn.SetJSON(c.Change, workKey(job.Run), artifactField+artifact.Name, artifact)
}

// Artifacts lists the run's artifacts by name, without their contents.
func (r *Run) Artifacts() (artifacts []protocol.Artifact) {
	for _, name := range slices.Sorted(maps.Keys(r.Stored.Values)) {
		if strings.HasPrefix(name, artifactField) {
			artifacts = append(artifacts, txn.Decode[protocol.Artifact](r.Stored, name))
		}
	}
	return artifacts
}

// ArtifactContent returns the content of one of a run's Artifacts.
func (s *Store) ArtifactContent(ctx context.Context, run *Run, artifact protocol.Artifact) (string, error) {
	f, _, err := s.DB.Hash(ctx, artifactsKey(run.resultID()), artifact.Name)
	return f.Text(artifact.Name), err
}
