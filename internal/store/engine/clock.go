package engine

import "time"

const (
	// Slowdown says that a store's clock loses one part in so many of the time that passes, while it is ahead of its host's.
	Slowdown = 16
	// LongestLead is the lead at which a store's clock does step back. Every wait then ends more than LongestWait
	// ahead, which is how the store tells that it must not wait.
	LongestLead = LongestWait + time.Hour
)

// Steady gives a store's time from its last one, the time that has passed since, and the time of its host. It follows
// the host, except that it takes no small step back, since that would delay every lease and timer by the step's length.
// It runs a little slower instead, until the two agree.
func Steady(last time.Time, passed time.Duration, host time.Time) time.Time {
	if now := last.Add(passed - passed/Slowdown); now.After(host) && now.Sub(host) <= LongestLead {
		return now
	}
	return host
}
