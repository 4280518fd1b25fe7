package api

import (
	"maps"
	"slices"
)

// Routes lists the patterns that the API serves.
func Routes() []string { return slices.Sorted(maps.Keys(handler{}.routes())) }
