package plan

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"agentfleet/config"
	"agentfleet/internal/text/sanitize"
	"agentfleet/protocol"
)

// mostNamed bounds the entries that are named for one file.
const mostNamed = 4

// Unshared returns a problem for each of our files that the server lacks or has in a different version. A definition that
// only the server has is not a problem. With neededOnly, it ignores definitions that the run needs on neither side.
func Unshared(ours, servers protocol.Definitions, neededOnly bool) config.Problems {
	needed, theirs := map[protocol.DefinitionName]bool{}, map[protocol.DefinitionName][]protocol.DefinitionDigest{}
	for _, name := range slices.Concat(ours.Needs, servers.Needs) {
		needed[name] = true
	}
	serverHas := map[string]bool{}
	for _, d := range servers.Digests {
		theirs[d.DefinitionName], serverHas[d.File] = append(theirs[d.DefinitionName], d), true
	}
	differing := map[string][]string{}
	for _, d := range ours.Digests {
		if d.Kind == protocol.DefinesBinding && theirs[d.DefinitionName] == nil {
			// The server lacks the agent, which is reported at the agent's own file.
			continue
		}
		matched := slices.ContainsFunc(theirs[d.DefinitionName], func(other protocol.DefinitionDigest) bool { return other.Digest == d.Digest })
		if isWritten(d) && !matched && (!neededOnly || needed[d.DefinitionName] || needed[named(d.Kind, "")]) {
			differing[d.File] = append(differing[d.File], describeEntry(d)...)
		}
	}
	var problems config.Problems
	for file, entries := range differing {
		switch at := (config.Position{File: file}); {
		case !serverHas[file]:
			problems.Add(at, "the server does not have this file")
		case len(entries) > 0:
			problems.Add(at, "the server's differs in %s", sanitize.List(entries, mostNamed))
		default:
			problems.Add(at, "the server's differs")
		}
	}
	return problems.Sorted()
}

// isWritten reports whether a definition comes from one of the user's files.
func isWritten(d protocol.DefinitionDigest) bool {
	return d.File != "" && !strings.HasPrefix(d.File, "@"+string(protocol.LayerBuiltin)+"/")
}

// describeEntry names a definition that shares its file with others. It returns nil for any other definition.
func describeEntry(d protocol.DefinitionDigest) []string {
	switch d.Kind {
	case protocol.DefinesDefaultModel:
		return []string{"the default model"}
	case protocol.DefinesBinding:
		return []string{"the model of " + d.Name}
	case protocol.DefinesModel, protocol.DefinesProvider, protocol.DefinesTool, protocol.DefinesResource:
		return []string{string(d.Kind) + " " + d.Name}
	default:
		return nil
	}
}

// IsOwn reports whether a workspace has its own definitions or repository, which a run on a server would not use.
func IsOwn(ours protocol.Definitions) bool {
	return slices.ContainsFunc(ours.Digests, isWritten) || isRepository(ours.Repository.Path)
}

// InOtherRepository reports whether our default resource is a git repository, and the server's is a different one.
func InOtherRepository(ours, servers protocol.Definitions) bool {
	return isRepository(ours.Repository.Path) && ours.Repository != servers.Repository
}

// ReadsRepository reports whether the run has tools that access the default resource.
func ReadsRepository(d protocol.Definitions) bool {
	return slices.Contains(d.Needs, named(protocol.DefinesResource, config.DefaultResource))
}

func isRepository(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, ".git"))
	return dir != "" && err == nil
}
