// Package contain turns a panic into the error of the one piece of work that caused it. A process serves many runs,
// and a record that ended it would also end each process that took its place.
package contain

import (
	"fmt"
	"path"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"
)

// PanicError says where a panic was raised. It leaves out the panic's value, which may quote a ticket or a secret.
type PanicError struct {
	valueType string
	// places are the innermost calls, as folder/file:line.
	places []string
}

func (e *PanicError) Error() string {
	return fmt.Sprintf("a fault in agentfleet stopped it (%s at %s); please report this", e.valueType, strings.Join(e.places, ", "))
}

// Run calls do, and returns a *PanicError if it panics.
func Run(do func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{valueType: fmt.Sprintf("%T", value), places: places()}
		}
	}()
	return do()
}

// Each works on all items, up to limit at a time, and returns the first error. A panic stops no other item.
func Each[Item any](items []Item, limit int, do func(Item) error) error {
	var group errgroup.Group
	group.SetLimit(limit)
	for _, item := range items {
		group.Go(func() error { return Run(func() error { return do(item) }) })
	}
	return group.Wait()
}

// places must be called by a deferred function, while the stack of the panic still exists.
func places() (found []string) {
	const skipped, searched, shown = 3, 32, 5
	calls := make([]uintptr, searched)
	frames := runtime.CallersFrames(calls[:runtime.Callers(skipped, calls)])
	for more := true; more && len(found) < shown; {
		var frame runtime.Frame
		if frame, more = frames.Next(); !strings.HasPrefix(frame.Function, "runtime.") {
			found = append(found, fmt.Sprintf("%s/%s:%d", path.Base(path.Dir(frame.File)), path.Base(frame.File), frame.Line))
		}
	}
	return found
}
