// Package memo caches the results of a pure function that a busy process calls with few distinct arguments.
package memo

import "sync"

// The cache is cleared when it has mostResults entries, and after every lifetime calls. The second rule bounds a
// result that grows with use, such as a jq program, which keeps each pattern that it has matched.
const mostResults, lifetime = 256, 4096

// Of returns a cached version of compute that is safe for concurrent use. Results are shared, and must not be changed.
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
