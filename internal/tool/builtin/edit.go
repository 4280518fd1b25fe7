package builtin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"agentfleet/internal/text/redact"
	"agentfleet/internal/text/replace"
	"agentfleet/internal/tool"
	"agentfleet/internal/tool/builtin/folder"
	"agentfleet/protocol"
)

var filesEdit = Definition{
	Name: "files.edit", Effect: protocol.EffectWrite, Needs: Needs{Resource: true, Writable: true}, ApprovedAs: filesWrite.Name,
	run: withArguments(editFile),
	Description: "Replaces a piece of a text file, and keeps the rest as it is. old_string must be in the file exactly once, with the same " +
		"spaces and tabs; add lines around it to make it unique. Line endings need not match.",
	Parameters: objectSchema(fileParameter+`,`+
		`"old_string":{"type":"string","minLength":1,"description":"The text to replace, without line numbers"},`+
		`"new_string":{"type":"string","description":"The text to put in its place"},`+
		`"replace_all":{"type":"boolean","description":"Replace it wherever it is in the file"},`+resourceParameter, `"path","old_string","new_string"`),
	Output: objectSchema(`"path":{"type":"string"},"replaced":{"type":"integer"},"line":{"type":"integer"}`, `"path","replaced","line"`),
	prepare: func(u use, edit *tool.Tool) error {
		edit.Effect = u.effectOfChanges()
		return nil
	},
}

type editArguments struct {
	Path       string `json:"path"`
	OldString  string `json:"old_string"`
	NewString  string `json:"new_string"`
	ReplaceAll bool   `json:"replace_all"`
}

func editFile(ctx context.Context, u use, a editArguments) (tool.Output, error) {
	f, err := u.open(ctx, u.resource, true)
	if err != nil {
		return tool.Output{}, err
	}
	defer f.Close()
	unlock, err := folder.Lock(ctx, f)
	if err != nil {
		return tool.Output{}, err
	}
	defer unlock()
	file, err := f.Find(ctx, a.Path)
	if err != nil {
		return tool.Output{}, err
	}
	original, err := f.Content(file)
	if err != nil {
		return tool.Output{}, err
	}
	// The text is matched as the agent sees it, so that no edit can be used to guess a secret.
	edited, lines, err := replace.Text(redact.Credentials(original), a.OldString, a.NewString, a.ReplaceAll)
	if err != nil {
		return tool.Output{}, fmt.Errorf("%q was not changed: %s", file.Path, validText(err.Error()))
	}
	if edited, err = folder.Restore(file.Path, original, edited); err != nil {
		return tool.Output{}, err
	}
	before, after := versionOf(original), versionOf(edited)
	err = f.Write(ctx, file.Path, strings.NewReader(edited), func(current folder.State) error {
		if current.Version != before {
			return errors.New("someone else changed it at the same moment; try again")
		}
		return nil
	})
	if err != nil {
		return tool.Output{}, err
	}
	output, err := structured(struct {
		Path     string `json:"path"`
		Replaced int    `json:"replaced"`
		Line     int    `json:"line"`
	}{file.Path, len(lines), lines[0]})
	// An edit shows the caller nothing of the rest of the file, so only a caller that had seen the rest has seen the result.
	if key := f.Key(file.Path); u.Seen[key] == before {
		output.Saw = protocol.FileVersions{key: after}
	}
	return output, err
}

func versionOf(content string) protocol.FileVersion {
	version, _ := folder.VersionOf(strings.NewReader(content)) // Reading a string never fails.
	return version
}
