package builtin

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

var artifactSave = Definition{
	Name: protocol.ArtifactTool, Effect: protocol.EffectIdempotent, run: withArguments(saveArtifact),
	Description: "Keeps a document with this run's results, for people to read later. Saving a name again replaces it.",
	Parameters: objectSchema(`"name":{"type":"string","description":"A file name without folders, such as findings.md"},`+
		`"content":{"type":"string"}`, `"name","content"`),
	Output: objectSchema(`"name":{"type":"string"},"bytes":{"type":"integer"}`, `"name","bytes"`),
}

const mostArtifactBytes = 4 << 20

// artifactName matches names that are safe as a file's name, in a URL and on a command line.
var artifactName = regexp.MustCompile(`^[\pL\pN_]([\pL\pN_.-]{0,98}[\pL\pN_])?$`)

type artifactArguments struct {
	Name    string `json:"name"`
	Content string `json:"content"`
}

func saveArtifact(_ context.Context, _ use, a artifactArguments) (tool.Output, error) {
	switch {
	case !artifactName.MatchString(a.Name):
		return tool.Output{}, errors.New("name must be a file name such as findings.md: at most 100 letters, digits and underscores, " +
			"with dots and hyphens only between them")
	case len(a.Content) > mostArtifactBytes:
		return tool.Output{}, fmt.Errorf("an artifact holds at most %d MiB; split it", mostArtifactBytes>>20)
	}
	output, err := structured(struct {
		Name  string `json:"name"`
		Bytes int    `json:"bytes"`
	}{a.Name, len(a.Content)})
	output.Artifact = &protocol.Artifact{Name: a.Name, Content: a.Content}
	return output, err
}
