package folder

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// markIgnored sets Ignored on the new files that git ignores.
func (c *Copy) markIgnored(ctx context.Context, changes []Change) error {
	// asked maps each new file that cannot be saved to the path that git is asked about.
	asked, caches := map[string]string{}, map[string]bool{}
	var questions []string
	for _, change := range changes {
		if change.Before != protocol.NoFile || change.Refusal == nil {
			continue
		}
		name := change.Path
		if c.ignoresItsFolder(change.File) {
			caches[path.Dir(name)] = true
		}
		// A protected name, such as .env, counts as ignored only in a folder of which git ignores every file.
		if c.from.checkPath(name) != nil {
			name = path.Join(path.Dir(name), "any-other-name")
		}
		asked[change.Path], questions = name, append(questions, name)
	}
	ignored, err := c.from.ignored(ctx, questions)
	for i, change := range changes {
		changes[i].Ignored = ignored[asked[change.Path]] || change.Before == protocol.NoFile && (c.isInstalled(change.Path) || c.isCompiled(change.File))
		for dir := path.Dir(change.Path); dir != "." && change.Before == protocol.NoFile; dir = path.Dir(dir) {
			changes[i].Ignored = changes[i].Ignored || caches[dir]
		}
	}
	return err
}

func (c *Copy) isInstalled(name string) bool {
	_, absent := os.Lstat(filepath.Join(c.Installed, name))
	return c.Installed != "" && absent == nil
}

var objectEndings = setOf(`.o .a .so .class .pyc .beam .rlib .dll .exe`)

// isCompiled recognises a program that a command built in a checkout, which few repositories ignore under every name.
func (c *Copy) isCompiled(file File) bool {
	if !c.IsCheckout() || file.Info == nil || file.Info.Mode()&0o100 == 0 && !objectEndings[path.Ext(file.Path)] {
		return false
	}
	opened, err := openSame(c.root, file)
	if err != nil {
		return false
	}
	defer opened.Close()
	_, isText := RawText(opened)
	return !isText
}

// ignoresItsFolder recognises the .gitignore with which programs such as pytest keep their caches from git.
func (c *Copy) ignoresItsFolder(file File) bool {
	if path.Base(file.Path) != ".gitignore" || file.Info == nil {
		return false
	}
	text, _ := readText(c.root, file) // A file that cannot be read ignores nothing.
	return slices.Contains(strings.Split(text, "\n"), "*")
}

// Replaces reports whether the folder has a file at the change's path, whether or not the copy had it.
func (c *Copy) Replaces(change Change) bool { return c.from.has(change.Path) }
