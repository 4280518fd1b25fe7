// Package memo keeps the results of a pure function that a busy process calls with few distinct arguments.
package memo

import "sync"

// All is forgotten at mostResults, and after a lifetime of calls. That bounds a result that grows with use,
// as a jq program does by each pattern that it has matched.
const mostResults, lifetime = 256, 4096

// Of returns compute with a memory, safe for concurrent use. Results are shared, and must not be changed.
func Of[K comparable, V any](compute func(K) (V, error)) func(K) (V, error) {
	var (
		mu      sync.Mutex
		calls   int
		results = map[K]func() (V, error){}
	)
	return func(key K) (V, error) {
		mu.Lock()
		if calls++; calls%lifetime == 0 || len(results) == mostResults {
			clear(results)
		}
		result := results[key]
		if result == nil {
			result = sync.OnceValues(func() (V, error) { return compute(key) })
			results[key] = result
		}
		mu.Unlock()
		return result()
	}
}
