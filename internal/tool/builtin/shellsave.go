package builtin

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"unicode"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/builtin/folder"
	"agentfleet/protocol"
)

// refusalsShown is how many of the files that cannot be saved an error names.
const refusalsShown = 3

// shellChange is a change that is to be saved.
type shellChange struct {
	folder.Change
	from *folder.Copy
	// shown is the path as the command wrote it, and key is the file's name in protocol.FileVersions.
	shown, key string
}

// save saves a command's changes and lists them in the answer. It gives the new version of each file whose
// previous version the caller had seen.
func (s *shellCall) save(ctx context.Context, copies map[*folder.Folder]*folder.Copy, locked bool, answer *shellAnswer) (protocol.FileVersions, error) {
	changes, byProducts, err := s.changes(ctx, copies)
	if err != nil {
		return nil, fmt.Errorf("no file was changed: %w", err)
	}
	answer.NotSaved = byProducts
	if len(changes) > 0 && !locked {
		unlock, err := folder.Lock(ctx, s.writable...)
		if err != nil {
			return nil, fmt.Errorf("no file was changed: %w", err)
		}
		defer unlock()
	}
	for _, change := range changes {
		if err := change.from.Check(change.Change); err != nil {
			return nil, fmt.Errorf("no file was changed: %w", err)
		}
	}
	saw := protocol.FileVersions{}
	for _, change := range changes {
		// Stopping now would leave the folder with part of the changes.
		version, err := change.from.Save(context.WithoutCancel(ctx), change.Change)
		switch {
		// A checkout drops all the changes of a call that fails.
		case err != nil && (answer.Saved == nil || change.from.IsCheckout()):
			return nil, fmt.Errorf("no file was changed: %w", err)
		case err != nil:
			// Only ErrCutOff is wrapped, so that nothing runs the command again.
			return nil, fmt.Errorf("%w after saving %q: %s", tool.ErrCutOff, firstOf(answer.Saved), err.Error())
		case s.Seen[change.key] == change.Before:
			saw[change.key] = version
		}
		if change.Info == nil && change.from.IsCheckout() {
			answer.Removed = append(answer.Removed, change.shown)
		} else {
			answer.Saved = append(answer.Saved, change.shown)
		}
	}
	return saw, nil
}

// changes divides a command's changes into those to save and the by-products, such as build output, which are dropped.
// It fails if a change that is not a by-product cannot be saved.
func (s *shellCall) changes(ctx context.Context, copies map[*folder.Folder]*folder.Copy) (kept []shellChange, byProducts []string, _ error) {
	var left []shellChange
	for _, f := range s.writable {
		changes, err := copies[f].Changes(ctx)
		if err != nil {
			return nil, nil, err
		}
		for _, change := range changes {
			shown := change.Path
			if f.Name != s.resource {
				shown = path.Join("..", f.Name, shown)
			}
			if next := (shellChange{change, copies[f], shown, f.Key(change.Path)}); change.Refusal == nil && !change.Ignored {
				kept = append(kept, next)
			} else {
				left = append(left, next)
			}
		}
	}
	var refusals []string
	named := s.namedFiles()
	for _, change := range left {
		// An ignored file is no by-product if the command names it, and either the file exists already or nothing else is saved.
		meant := named[path.Base(change.Path)] && !change.isProgram() && (kept == nil || change.from.Replaces(change.Change))
		if change.Refusal != nil && (!change.Ignored || meant) {
			refusals = append(refusals, change.Refusal.Error())
		} else {
			byProducts = append(byProducts, change.shown)
		}
	}
	if more := len(refusals) - refusalsShown; more > 0 {
		refusals = append(refusals[:refusalsShown], fmt.Sprintf("and %d more", more))
	}
	if refusals != nil {
		return nil, nil, fmt.Errorf("some cannot be saved (%s); write a file that need not be kept under $TMPDIR", strings.Join(refusals, "; "))
	}
	return kept, byProducts, nil
}

// isProgram recognises a build's output, which a command often names in order to run it.
func (c shellChange) isProgram() bool { return c.Info != nil && c.Info.Mode()&0o100 != 0 }

// namedFiles gives the command's words, with variables expanded and paths split at their slashes.
func (s *shellCall) namedFiles() map[string]bool {
	command := os.Expand(s.Command, func(name string) string {
		if i := slices.IndexFunc(s.variables, func(variable string) bool { return strings.HasPrefix(variable, name+"=") }); i >= 0 {
			return s.variables[i][len(name)+1:]
		}
		return ""
	})
	// Quotes may be inside a name, as in "$KEY".log, or around it, as in open('a b.log').
	unquoted, words := strings.NewReplacer(`"`, "", "'", "").Replace(command), map[string]bool{}
	for word := range strings.FieldsFuncSeq(unquoted, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("/<>|&;(),=", r) }) {
		words[word] = true
	}
	for word := range strings.FieldsFuncSeq(command, func(r rune) bool { return strings.ContainsRune(`/"'`, r) }) {
		words[word] = true
	}
	return words
}
