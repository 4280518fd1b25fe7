package builtin

import (
	"context"
	"errors"
	"slices"
	"strings"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/builtin/folder"
	"agentfleet/protocol"
)

var filesWrite = Definition{
	Name: "files.write", Effect: protocol.EffectIdempotent, Needs: Needs{Resource: true, Writable: true}, run: withArguments(writeFile),
	Description: "Creates a text file or replaces all of its content, making any folders that it needs. " +
		"Read a file that exists before you replace it; the write fails if someone else has changed it since. " +
		"Secrets, files that git ignores, and some settings cannot be written.",
	Parameters: objectSchema(fileParameter+`,"content":{"type":"string","description":"The whole file"},`+resourceParameter, `"path","content"`),
	Output:     objectSchema(`"path":{"type":"string"},"bytes":{"type":"integer"}`, `"path","bytes"`),
}

var (
	errRemoved = errors.New("someone else removed it after it was read; write it again only if it should come back")
	errUnread  = errors.New("it exists, and you have not read it; read it with files.read, and in your next turn write it with what should stay")
	errStale   = errors.New("someone else changed it after you read it; read it again, and in your next turn write it with their change and yours")
	errRecent  = errors.New("someone else wrote it after this work started, and you have no files.read to see what they wrote; use another name")
	// errStaleStep is for an operator, since no model reads a tool step's error.
	errStaleStep = errors.New("someone else changed it after this run read it; retry from the step that reads it, or edit it in one shell.run step")
)

type writeArguments struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func writeFile(ctx context.Context, u use, a writeArguments) (tool.Output, error) {
	f, err := u.open(ctx, u.resource, true)
	if err != nil {
		return tool.Output{}, err
	}
	defer f.Close()
	name, err := f.Clean(a.Path)
	if err != nil {
		return tool.Output{}, err
	}
	unlock, err := folder.Lock(ctx, f)
	if err != nil {
		return tool.Output{}, err
	}
	defer unlock()
	content, err := f.WithCredentials(name, a.Content)
	if err != nil {
		return tool.Output{}, err
	}
	key, version := f.Key(name), versionOf(content)
	err = f.Write(ctx, name, strings.NewReader(content), func(current folder.State) error {
		return u.mayReplace(u.Seen[key], current, version)
	})
	if errors.Is(err, errRemoved) {
		return tool.Output{Saw: protocol.FileVersions{key: protocol.NoFile}}, err
	}
	if err != nil {
		return tool.Output{}, err
	}
	output, err := structured(struct {
		Path  string `json:"path"`
		Bytes int    `json:"bytes"`
	}{name, len(a.Content)})
	// A tool step that never read the file records no version, so that its later writes replace whatever is there.
	if u.ByModel || u.Seen[key] != "" {
		output.Saw = protocol.FileVersions{key: version}
	}
	return output, err
}

// mayReplace refuses a write that would undo an edit which its author has not seen. Equal content does not make a write
// safe: two agents that each add 1 to a count write the same number.
func (u use) mayReplace(seen protocol.FileVersion, current folder.State, wanted protocol.FileVersion) error {
	switch {
	case seen == current.Version, u.Repeated && current.Version == wanted:
		return nil
	case seen == "" && (current.Version == protocol.NoFile || !u.ByModel):
		return nil
	case !u.ByModel:
		return errStaleStep
	case current.Version == protocol.NoFile:
		return errRemoved
	case !slices.Contains(u.Grant.Tools, filesRead.Name):
		// An agent that cannot read can only intend to replace the file, as a nightly report replaces the last one.
		if seen == "" && (u.isRepository(u.resource) || current.Modified.Before(u.Submitted)) {
			return nil
		}
		return errRecent
	case seen == "":
		return errUnread
	}
	return errStale
}
