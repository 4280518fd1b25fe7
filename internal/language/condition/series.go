package condition

import (
	"fmt"
	"maps"
	"slices"

	"agentfleet/config/suggest"
	"agentfleet/internal/text/sanitize"
)

// Series matches values one at a time. It also finds the typing mistakes that the compiler cannot find: an entry that
// the condition reads and no value has. It is not safe for concurrent use.
type Series[T any] struct {
	condition      *Condition[T]
	lacking, names map[string]bool
}

// Series starts an empty Series for the condition.
func (c *Condition[T]) Series() *Series[T] {
	return &Series[T]{condition: c, lacking: map[string]bool{}, names: map[string]bool{}}
}

// Match is Condition.Match, and also records the names for CheckNames.
func (s *Series[T]) Match(value T) (bool, error) {
	bound := s.condition.bind(value)
	gatherNames(bound.open, s.names)
	matched, lacks, err := s.condition.evaluate(bound)
	if lacks != "" {
		s.lacking[lacks] = true
	}
	return matched, err
}

// CheckNames gives an error if the condition has read an entry that none of the values had.
func (s *Series[T]) CheckNames() error {
	for _, name := range slices.Sorted(maps.Keys(s.lacking)) {
		if !s.names[name] {
			return fmt.Errorf("the condition reads %q, which no ticket has%s", name, sanitize.Line(suggest.Hint(name, slices.Sorted(maps.Keys(s.names))), 0))
		}
	}
	return nil
}

// MatchAll matches each of values, then checks names against the entries of values and known. If known is empty, it checks none.
func (c *Condition[T]) MatchAll(values, known []T) (matches []bool, err error) {
	series, matches := c.Series(), make([]bool, len(values))
	for i, value := range values {
		if matches[i], err = series.Match(value); err != nil {
			return nil, err
		}
	}
	if len(known) == 0 || series.CheckNames() == nil {
		return matches, nil
	}
	for _, value := range known {
		gatherNames(c.bind(value).open, series.names)
	}
	return matches, series.CheckNames()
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
