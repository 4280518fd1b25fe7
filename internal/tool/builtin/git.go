package builtin

import (
	"cmp"
	"context"
	"fmt"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/builtin/folder"
	"agentfleet/internal/tool/builtin/git"
	"agentfleet/protocol"
)

const pathsParameter = `"paths":{"type":"array","items":{"type":"string"},"maxItems":200,"description":"Only these files or subfolders"}`

// repositoryFor cleans the paths in place, and finds the folder's repository.
func repositoryFor(ctx context.Context, f *folder.Folder, paths []string) (tree git.Tree, err error) {
	for i, given := range paths {
		if paths[i], err = f.Clean(given); err != nil {
			return tree, err
		}
	}
	return f.Repository(ctx)
}

var gitDiff = Definition{
	Name: "git.diff", Effect: protocol.EffectRead, Needs: Needs{Resource: true}, run: inFolder(showDiff),
	Description: "Shows changes as a unified diff. With no arguments it shows those that are not staged yet, and names new files. " +
		"Give staged, last, commit or revision for others. For all that is uncommitted, give revision HEAD.",
	inCheckout: "Shows changes as a unified diff. With no arguments it shows all that this run has changed so far, new files included. " +
		"Give last, commit or revision for changes in the history.",
	Parameters: objectSchema(`"staged":{"type":"boolean","description":"The changes staged for the next commit"},`+
		`"last":{"type":"integer","minimum":0,"maximum":100000,"description":"The changes of the last N commits together"},`+
		`"commit":{"type":"string","description":"The changes that this one commit made"},`+
		`"revision":{"type":"string","description":"A commit, branch or tag to compare the working files with, or a range: `+
		`v1..v2 between two commits, main...HEAD for what this branch adds"},`+pathsParameter+`,`+
		`"stat":{"type":"boolean","description":"Only the files and their counts of changed lines"},`+
		`"context":{"type":"integer","minimum":0,"maximum":1000,"description":"Unchanged lines around each change; 3 by default"},`+resourceParameter, ``),
}

func showDiff(ctx context.Context, _ use, f *folder.Folder, request git.DiffRequest) (tool.Output, error) {
	tree, err := repositoryFor(ctx, f, request.Paths)
	if err != nil {
		return tool.Output{}, err
	}
	// Every edit of a checkout is staged at once, so its unstaged changes would always be none.
	if f.IsCheckout() && request.Last == 0 && request.Commit == "" {
		request.Revision = cmp.Or(request.Revision, "HEAD")
	}
	diff, err := tree.Diff(ctx, request, folder.Hidden)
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

var gitLog = Definition{
	Name: "git.log", Effect: protocol.EffectRead, Needs: Needs{Resource: true}, run: inFolder(showLog),
	Description: "Lists commits, newest first, with author, date and message. To see what one changed, use git.diff.",
	Parameters: objectSchema(`"revision":{"type":"string","description":"A commit, branch or tag, or a range such as main..HEAD; HEAD by default"},`+
		`"limit":{"type":"integer","minimum":1,"maximum":1000,"description":"The most commits to return; 20 by default"},`+
		`"search":{"type":"string","description":"Only commits whose message has this text, such as a ticket's key"},`+
		pathsParameter+`,`+resourceParameter, ``),
	Output: objectSchema(`"commits":`+listSchema(`"id":{"type":"string"},"author":{"type":"string"},"date":{"type":"string"},`+
		`"subject":{"type":"string"},"body":{"type":"string"}`, `"id","author","date","subject"`)+`,"truncated":{"type":"boolean"}`, `"commits","truncated"`),
}

func showLog(ctx context.Context, _ use, f *folder.Folder, request git.LogRequest) (tool.Output, error) {
	tree, err := repositoryFor(ctx, f, request.Paths)
	if err != nil {
		return tool.Output{}, err
	}
	log, err := tree.Log(ctx, request)
	if err != nil {
		return tool.Output{}, err
	}
	return structured(log)
}

var gitRestore = Definition{
	Name: "git.restore", Effect: protocol.EffectIdempotent, Needs: Needs{Resource: true, Writable: true, Checkout: true}, run: withArguments(restoreFiles),
	Description: "Undoes this run's changes to files: each is put back as the base commit has it, or removed if it is new.",
	Parameters: objectSchema(`"paths":{"type":"array","items":{"type":"string"},"minItems":1,"maxItems":200,`+
		`"description":"Files or subfolders, or . for all"},`+resourceParameter, `"paths"`),
}

type restoreArguments struct {
	Paths []string `json:"paths"`
}

func restoreFiles(ctx context.Context, u use, a restoreArguments) (tool.Output, error) {
	f, err := u.open(ctx, u.resource, true)
	if err != nil {
		return tool.Output{}, err
	}
	defer f.Close()
	tree, err := repositoryFor(ctx, f, a.Paths)
	if err == nil {
		err = tree.Restore(ctx, a.Paths)
	}
	return tool.Output{Text: "The files are as the base commit has them."}, err
}
