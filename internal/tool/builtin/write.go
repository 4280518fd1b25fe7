package builtin

import (
	"context"
	"errors"
	"strings"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/builtin/folder"
	"agentfleet/protocol"
)

var (
	errRemoved = errors.New("someone else removed it after it was read; write it again only if it should come back")
	errUnread  = errors.New("it exists, and you have not read it; read it with files.read, and in your next turn write it with what should stay")
	errStale   = errors.New("someone else changed it after you read it; read it again, and in your next turn write it with their change and yours")
	errRecent  = errors.New("someone else wrote it after this work started, and you have no files.read to see what they wrote; use another name")
	// errStaleStep is for an operator, since no model reads a tool step's error.
	errStaleStep = errors.New("someone else changed it after this run read it; retry from the step that reads it, or edit it in one shell.run step")
)

type writeArguments struct {
	inResource
	Path    string `json:"path"`
	Content string `json:"content"`
}

func writeFile(ctx context.Context, r reach, a writeArguments) (tool.Output, error) {
	f, err := r.open(ctx, a.Resource)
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
	key := f.Key(name)
	version, _ := folder.VersionOf(strings.NewReader(content)) // Reading a string never fails.
	err = f.Write(ctx, name, strings.NewReader(content), func(current folder.State) error {
		return r.mayReplace(r.call.Seen[key], current, version)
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
	// A step that only ever writes a file goes on replacing whatever is there.
	if r.call.ByModel || r.call.Seen[key] != "" {
		output.Saw = protocol.FileVersions{key: version}
	}
	return output, err
}

// mayReplace refuses a write that would undo an edit which its author has not seen. Equal content is no excuse:
// two agents that each add 1 to a count write the same.
func (r reach) mayReplace(seen protocol.FileVersion, current folder.State, wanted protocol.FileVersion) error {
	switch {
	case seen == current.Version, r.call.Repeated && current.Version == wanted:
		return nil
	case seen == "" && (current.Version == protocol.NoFile || !r.call.ByModel):
		return nil
	case !r.call.ByModel:
		return errStaleStep
	case current.Version == protocol.NoFile:
		return errRemoved
	case !r.grants("files.read"):
		// Such an agent can only mean to replace the file, as a nightly report does the last one.
		if seen == "" && current.Modified.Before(r.Submitted) {
			return nil
		}
		return errRecent
	case seen == "":
		return errUnread
	}
	return errStale
}
