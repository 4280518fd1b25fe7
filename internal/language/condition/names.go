package condition

import (
	"fmt"
	"maps"
	"slices"

	"agentfleet/config/suggest"
	"agentfleet/internal/text/sanitize"
)

// CheckNames finds the typing mistakes that the compiler cannot find: an entry that the condition has read, and that
// none of the matched values had.
func (c *Condition[T]) CheckNames() error {
	for _, name := range slices.Sorted(maps.Keys(c.lacking)) {
		if !c.present[name] {
			return fmt.Errorf("the condition reads %q, which no ticket has%s", name, sanitize.Line(suggest.Hint(name, slices.Sorted(maps.Keys(c.present))), 0))
		}
	}
	return nil
}

// MatchAll matches each of values, then checks names against the entries of values and known. If known is empty, it checks none.
func (c *Condition[T]) MatchAll(values, known []T) (matches []bool, err error) {
	matches = make([]bool, len(values))
	for i, value := range values {
		if matches[i], err = c.Match(value); err != nil {
			return nil, err
		}
	}
	if len(known) == 0 || c.CheckNames() == nil {
		return matches, nil
	}
	for _, value := range known {
		gatherNames(c.bind(value).open, c.present)
	}
	return matches, c.CheckNames()
}

func gatherNames(value any, names map[string]bool) {
	switch value := value.(type) {
	case object:
		for name, inner := range value {
			names[name] = true
			gatherNames(inner, names)
		}
	case []any:
		for _, inner := range value {
			gatherNames(inner, names)
		}
	}
}
