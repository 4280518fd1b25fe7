package protocol

import (
	"slices"
	"time"
)

// Git is the repository behind a resource. It has the names of secrets, never their values.
type Git struct {
	// Remote is a URL, or the absolute path of a repository.
	Remote string `json:"remote"`
	// Ref is a branch, a tag or a commit, as written. Empty means the remote's HEAD.
	Ref      string `json:"ref,omitempty"`
	TokenEnv string `json:"token_env,omitempty"`
	// Forge is empty if the remote's kind is found out when a change is applied.
	Forge Forge `json:"forge,omitempty"`
	// Setup and Check are each a program with its arguments. Only Setup gets the variables that Env names.
	Setup []string `json:"setup,omitempty"`
	Check []string `json:"check,omitempty"`
	Env   []string `json:"env,omitempty"`
	// Toolchain lists folders of programs that commands may read, beside the system's.
	Toolchain []string `json:"toolchain,omitempty"`
	// Timeout bounds Setup, and each run of Check.
	Timeout time.Duration `json:"timeout_ns"`
	// CheckRounds is how often the check may fail before an agent's step does.
	CheckRounds int `json:"check_rounds"`
	// Base is set at submission.
	Base Base `json:"base,omitzero"`
}

// Base is the commit that all of a batch's runs start from.
type Base struct {
	Commit string `json:"commit"`
	// Branch is where a pull request goes. It is empty if Ref names a tag or a commit.
	Branch string `json:"branch,omitempty"`
}

// Forge is the kind of service that hosts a repository.
type Forge string

// The forges.
const (
	ForgeGitHub Forge = "github"
	ForgeGitLab Forge = "gitlab"
	ForgeGitea  Forge = "gitea"
	// ForgeNone is a remote that gets a branch and no pull request.
	ForgeNone Forge = "none"
)

// Change is how a run's checkout differs from its base commit. The zero value is an untouched checkout.
type Change struct {
	// Step made the latest edit. Steps names all whose edits the change has.
	Step  string   `json:"step"`
	Steps []string `json:"steps,omitempty"`
	// Tree is git's id for the content of all files.
	Tree  string        `json:"tree"`
	Files []ChangedFile `json:"files"`
	// Check is nil until the check has run on this very tree.
	Check *CheckResult `json:"check,omitempty"`
}

// IsEmpty reports whether the checkout equals the base commit.
func (c Change) IsEmpty() bool { return len(c.Files) == 0 }

// Passed reports whether the check passed on the change's tree.
func (c Change) Passed() bool { return c.Check != nil && c.Check.Passed && c.Check.Tree == c.Tree }

// Flagged returns the files that have a flag.
func (c Change) Flagged() []ChangedFile {
	return slices.DeleteFunc(slices.Clone(c.Files), func(file ChangedFile) bool { return file.Flag == "" })
}

// Flags lists each flag that some file has.
func (c Change) Flags() (flags []FileFlag) {
	for _, file := range c.Flagged() {
		flags = append(flags, file.Flag)
	}
	slices.Sort(flags)
	return slices.Compact(flags)
}

// ChangedFile is one file of a Change.
type ChangedFile struct {
	Path   string     `json:"path"`
	Status FileStatus `json:"status"`
	// From is the earlier path of a renamed file.
	From    string   `json:"from,omitempty"`
	Added   int      `json:"added"`
	Removed int      `json:"removed"`
	Flag    FileFlag `json:"flag,omitempty"`
}

// FileStatus says what happened to a file.
type FileStatus string

// The statuses of a file.
const (
	FileAdded   FileStatus = "added"
	FileChanged FileStatus = "changed"
	FileDeleted FileStatus = "deleted"
	FileRenamed FileStatus = "renamed"
)

// FileFlag says why a reviewer should look at a file: it can decide whether the check passes, it runs with more
// rights than the check has, or no diff shows it.
type FileFlag string

// The flags.
const (
	FlagTest  FileFlag = "test"
	FlagBuild FileFlag = "build"
	FlagCI    FileFlag = "ci"
	// FlagSettings marks the other files that programs obey, whose names mostly start with a dot.
	FlagSettings FileFlag = "settings"
	FlagBinary   FileFlag = "binary"
)

// CheckResult is one run of a repository's check by the fleet.
type CheckResult struct {
	Command []string `json:"command"`
	Tree    string   `json:"tree"`
	Passed  bool     `json:"passed"`
	// Ending completes the phrase "the check", such as "failed with exit code 1".
	Ending string `json:"ending"`
	// Output is the start and the end of what the check printed.
	Output     string    `json:"output,omitempty"`
	At         time.Time `json:"at"`
	DurationMS int64     `json:"duration_ms"`
}

// Patch is the content of a Change.
type Patch struct {
	// Exact turns the base commit into the change's tree. It has no unchanged line, since one could hold a secret.
	Exact []byte `json:"exact"`
	// Diff is for people. It has the lines around each edit, with markers in place of secrets.
	Diff string `json:"diff"`
}

// Edit is a change together with its content.
type Edit struct {
	Change
	Patch Patch
}

// ChangeView is a run's change as users see it.
type ChangeView struct {
	Run      string `json:"run"`
	Key      string `json:"key,omitempty"`
	Resource string `json:"resource"`
	Remote   string `json:"remote"`
	Base     Base   `json:"base"`
	// Branch is the one that applying pushes.
	Branch string `json:"branch"`
	Change
	// Diff is left out of lists.
	Diff string `json:"diff,omitempty"`
	// Write is left out inside a Write. A change that is not staged has none, and NotStaged then completes the phrase
	// "it is not staged, since".
	Write     *WriteState `json:"write,omitempty"`
	NotStaged string      `json:"not_staged,omitempty"`
}
