package folder

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// gitRules are the files that say how git stores other files. They cannot be changed even in a checkout, since the checks of
// a change go by the base commit's.
var gitRules = []string{".gitattributes", ".gitmodules", ".lfsconfig"}

// controlNames are files and folders that git, CI, editors, shells or agentfleet run or obey automatically, with more
// rights than an agent has. They match anywhere in a folded path.
var controlNames = append([]string{
	".gitignore", ".gitconfig",
	".githooks", ".husky", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml",
	".github/workflows", ".github/actions", ".gitlab-ci.yml", ".circleci", ".buildkite", "jenkinsfile",
	"azure-pipelines.yml", "bitbucket-pipelines.yml", ".vscode", ".idea", ".devcontainer",
	".profile", ".bashrc", ".bash_profile", ".zshrc",
	"tools.yaml", "tools.yml",
}, gitRules...)

var (
	// workspaceSigns mark a folder as a workspace, in which workspaceParts decide what agents may do.
	workspaceSigns = []string{".agentfleet", "agentfleet.yaml", "agentfleet.yml", "tools.yaml", "tools.yml"}
	workspaceParts = []string{"agents", "pipelines", "plugins", "skills", "knowledge", "models.yaml", "models.yml", "triggers.yaml", "triggers.yml"}
	// programFiles name programs that a worker runs: tools, and the commands that print providers' keys.
	programFiles = []string{"tools.yaml", "tools.yml", "models.yaml", "models.yml"}
)

// guard decides which files may be changed.
type guard struct {
	*Folder
	// controls holds the folded absolute paths that may not be changed, nor anything under them.
	controls map[string]bool
	// checked holds the folders that protectWorkspace has looked at.
	checked map[string]bool
}

// refusals gives the reason for each of the clean paths that may not be written or removed.
func (f *Folder) refusals(ctx context.Context, names []string) (map[string]error, error) {
	refused := map[string]error{}
	var allowed []string
	for _, name := range names {
		if err := f.checkPath(name); err != nil {
			refused[name] = err
		} else {
			allowed = append(allowed, name)
		}
	}
	protect := f.protectControls
	if f.IsCheckout() {
		protect = f.protectPointers
	}
	if err := protect(ctx, allowed, refused); err != nil {
		return nil, err
	}
	ignored, err := f.ignored(ctx, allowed)
	for _, name := range allowed {
		if ignored[name] {
			refused[name] = hiddenError(name)
		}
	}
	return refused, err
}

// protectControls refuses the files of a shared folder that something runs or obeys, beside those of controlNames.
func (f *Folder) protectControls(ctx context.Context, names []string, refused map[string]error) error {
	g := guard{Folder: f, controls: map[string]bool{}, checked: map[string]bool{}}
	for _, command := range f.toolbox.Commands {
		g.protectPrograms(command.Program.Dir, command.Program.Args)
	}
	for _, server := range f.toolbox.Servers {
		g.protectPrograms(server.Endpoint.Program.Dir, server.Endpoint.Program.Args)
	}
	err := g.protectRepositories(ctx, names)
	for _, name := range names {
		if g.controlled(filepath.Join(f.dir, name)) {
			refused[name] = controlError(name)
		}
	}
	return err
}

// protectPointers refuses the files of a checkout whose content a push would not carry, as with LFS.
func (f *Folder) protectPointers(ctx context.Context, names []string, refused map[string]error) error {
	pointers, err := f.base.Pointers(ctx, names)
	for name, keeper := range pointers {
		refused[name] = fmt.Errorf("%q may not be changed by an agent, since its content is kept by %s; describe the change instead", name, keeper)
	}
	return err
}

// ignored says which of the clean paths git ignores. They need not exist.
func (f *Folder) ignored(ctx context.Context, names []string) (map[string]bool, error) {
	if f.IsCheckout() {
		return f.base.Ignored(ctx, names)
	}
	byZone, err := f.byZone(ctx, names)
	if err != nil {
		return nil, err
	}
	ignored := map[string]bool{}
	for z, names := range byZone {
		var local []string
		for _, name := range names {
			local = append(local, under(z.dir, name))
		}
		matched, err := z.tree.Ignored(ctx, local)
		if err != nil {
			return nil, err
		}
		for i, name := range names {
			ignored[name] = z.ignored || matched[local[i]]
		}
	}
	return ignored, nil
}

// byZone groups paths by zone, and leaves out those to which no ignore rules apply.
func (f *Folder) byZone(ctx context.Context, names []string) (map[zone][]string, error) {
	grouped := map[zone][]string{}
	for _, name := range names {
		z, err := f.zoneOf(ctx, path.Dir(name))
		if err != nil {
			return nil, err
		}
		if z.tree != nil {
			grouped[z] = append(grouped[z], name)
		}
	}
	return grouped, nil
}

func controlError(name string) error {
	return fmt.Errorf("%q may not be changed by an agent, since git, CI, an editor or agentfleet runs or obeys it; describe the change instead", name)
}

// checkPath refuses a change because of the names in its path, or because of what is on the disk along the path.
func (f *Folder) checkPath(name string) error {
	folded, controls := "/"+fold(name)+"/", controlNames
	if f.IsCheckout() {
		// Nothing runs a checkout's files unconfined until a person has applied the change, which flags them.
		controls = gitRules
	}
	switch {
	case !f.Writable:
		return fmt.Errorf("the folder %s is read-only", f.Name)
	case Hidden(name):
		return hiddenError(name)
	// Git may take a folder with a file named HEAD for a repository, and run the programs that its settings name.
	case strings.HasSuffix(folded, "/head/"),
		slices.ContainsFunc(controls, func(control string) bool { return strings.Contains(folded, "/"+control+"/") }):
		return controlError(name)
	}
	for at := name; at != "."; at = path.Dir(at) {
		info, err := os.Lstat(filepath.Join(f.dir, at))
		switch {
		case err != nil:
		case info.Mode().Type() == fs.ModeSymlink:
			return fmt.Errorf("%q is a link, and nothing is written through one", at)
		case at == name && !info.Mode().IsRegular() && !info.IsDir():
			return fmt.Errorf("%q is a pipe, a socket or a device, not a file", name)
		case !f.spelledAsOnDisk(at):
			return fmt.Errorf("%q is another name for a file or folder; use the one that is listed", at)
		}
	}
	return nil
}

// spelledAsOnDisk is false for the short names of Windows, such as GIT~1.
func (f *Folder) spelledAsOnDisk(name string) bool {
	if !strings.Contains(name, "~") {
		return true
	}
	absolute := filepath.Join(f.dir, name)
	resolved, err := filepath.EvalSymlinks(absolute)
	return err == nil && strings.EqualFold(resolved, absolute)
}

// protectRepositories protects the hooks and settings of the repositories that the paths are in.
func (g guard) protectRepositories(ctx context.Context, names []string) error {
	byZone, err := g.byZone(ctx, names)
	for z := range byZone {
		controls, err := z.tree.Controls(ctx)
		if err != nil {
			return err
		}
		for _, control := range controls {
			g.controls[foldAbsolute(control)] = true
		}
	}
	return err
}

func (g guard) controlled(file string) bool {
	var withParents []string
	for at := file; at != filepath.Dir(at); at = filepath.Dir(at) {
		g.protectWorkspace(filepath.Dir(at))
		// An operator who makes knowledge/ itself a writable resource means it to be written.
		if len(at) > len(g.dir) {
			withParents = append(withParents, at)
		}
	}
	return slices.ContainsFunc(withParents, func(at string) bool { return g.controls[foldAbsolute(at)] })
}

func (g guard) protectWorkspace(dir string) {
	if g.checked[dir] {
		return
	}
	g.checked[dir] = true
	signs := slices.DeleteFunc(slices.Clone(workspaceSigns), func(sign string) bool {
		_, err := os.Stat(filepath.Join(dir, sign))
		return err != nil
	})
	if len(signs) == 0 {
		return
	}
	for _, part := range slices.Concat(signs, workspaceParts) {
		g.protect(filepath.Join(dir, part))
	}
	// The toolbox has only the programs of this run's own tools, so every word of these files is treated as a possible program.
	for _, name := range programFiles {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
			text, _ := os.ReadFile(filepath.Join(dir, name))
			g.protectPrograms(dir, strings.FieldsFunc(string(text), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`[]{},"'`, r) }))
		}
	}
}

// protectPrograms protects those of a command's words that name a file, such as the script after python3.
func (g guard) protectPrograms(dir string, words []string) {
	for _, word := range words {
		if !filepath.IsAbs(word) {
			word = filepath.Join(dir, word)
		}
		//nolint:gosec // The operator wrote the word.
		if info, err := os.Stat(word); err == nil && info.Mode().IsRegular() {
			g.protect(word)
		}
	}
}

func (g guard) protect(file string) {
	g.controls[foldAbsolute(file)] = true
	if target, err := filepath.EvalSymlinks(file); err == nil {
		g.controls[foldAbsolute(target)] = true
	}
}

func foldAbsolute(file string) string { return fold(filepath.ToSlash(filepath.Clean(file))) }
