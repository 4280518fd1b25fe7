package builtin

import (
	"cmp"
	"context"
	"fmt"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/builtin/folder"
	"agentfleet/internal/tool/builtin/git"
)

// repositoryFor cleans the paths in place, and finds the folder's repository.
func repositoryFor(ctx context.Context, f *folder.Folder, paths []string) (tree git.Tree, err error) {
	for i, given := range paths {
		if paths[i], err = f.Clean(given); err != nil {
			return tree, err
		}
	}
	return f.Repository(ctx)
}

type diffArguments struct {
	inResource
	git.DiffRequest
}

func gitDiff(ctx context.Context, _ reach, f *folder.Folder, a diffArguments) (tool.Output, error) {
	tree, err := repositoryFor(ctx, f, a.Paths)
	if err != nil {
		return tool.Output{}, err
	}
	diff, err := tree.Diff(ctx, a.DiffRequest, folder.Hidden)
	if err != nil {
		return tool.Output{}, err
	}
	text := cmp.Or(diff.Text, "[no changes]\n")
	if diff.Cut {
		text += "\n[the diff goes on; ask with stat, then for some paths]\n"
	}
	if len(diff.Withheld) > 0 {
		text += fmt.Sprintf("[changed but not shown, since they are secret or ignored: %q]\n", firstOf(diff.Withheld))
	}
	if len(diff.Untracked) > 0 {
		text += fmt.Sprintf("[new files that git does not track yet, so no diff shows them: %q]\n", firstOf(diff.Untracked))
	}
	return tool.Output{Text: validText(text)}, nil
}

type logArguments struct {
	inResource
	git.LogRequest
}

func gitLog(ctx context.Context, _ reach, f *folder.Folder, a logArguments) (tool.Output, error) {
	tree, err := repositoryFor(ctx, f, a.Paths)
	if err != nil {
		return tool.Output{}, err
	}
	log, err := tree.Log(ctx, a.LogRequest)
	if err != nil {
		return tool.Output{}, err
	}
	return structured(log)
}
