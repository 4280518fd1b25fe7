package builtin

import (
	"context"
	"errors"
	"slices"

	"agentfleet/internal/tool"
)

// mostLookedUp bounds the paths of one answer, since git is asked about each. Those after it count as missing.
const mostLookedUp = 200

// Missing returns the paths at or under which none of a step's resources has a file that an agent may see.
func Missing(ctx context.Context, scope tool.Scope, paths []string) ([]string, error) {
	looked := min(len(paths), mostLookedUp)
	missing := slices.Clone(paths[:looked])
	for _, name := range scope.Grant.Resources {
		f, err := use{Scope: scope}.open(ctx, name, false)
		if err != nil {
			return nil, err
		}
		missing = slices.DeleteFunc(missing, func(path string) bool {
			files, _ := f.Files(ctx, path) // A path that cannot be listed is missing.
			return path != "" && len(files) > 0
		})
		if err := errors.Join(f.Close(), context.Cause(ctx)); err != nil {
			return nil, err
		}
	}
	return append(missing, paths[looked:]...), nil
}
