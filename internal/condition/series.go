package condition

// Series is MatchAll for values that come one by one and are not kept. It is not for concurrent use.
type Series[T any] struct {
	condition      *Condition[T]
	lacking, names map[string]bool
}

// Series starts an empty one.
func (c *Condition[T]) Series() *Series[T] {
	return &Series[T]{condition: c, lacking: map[string]bool{}, names: map[string]bool{}}
}

// Match is the condition's own.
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
func (s *Series[T]) CheckNames() error { return unknownName(s.lacking, s.names) }
