package protocol

import (
	"net/netip"
	"net/url"
	"strings"
	"time"
)

const (
	// LeastPatience is the time limit of both vendors' own SDKs.
	LeastPatience = 10 * time.Minute
	// FlexWait is how long a flex call may be in the provider's queue.
	FlexWait = 15 * time.Minute
	// A hosted model writes well over 20 tokens a second, and one on a laptop's CPU about 4.
	hostedTokenTime, localTokenTime = time.Second / 20, time.Second / 4
)

// Patience is how long a call may take before it counts as hung. A call is silent until its whole reply is ready,
// so the time must cover its output limit.
func (m Model) Patience(outputLimit int64, flex bool) time.Duration {
	patience := max(LeastPatience, time.Duration(outputLimit)*hostedTokenTime)
	if m.mayBeLocal() {
		patience = LeastPatience + time.Duration(outputLimit)*localTokenTime
	}
	if flex {
		patience += FlexWait
	}
	return patience
}

// mayBeLocal errs towards true, since a healthy call that is cut off is paid for twice.
func (m Model) mayBeLocal() bool {
	if m.Price.Rates == (Rates{}) {
		return true
	}
	address, err := url.Parse(m.Provider.BaseURL)
	if err != nil || m.Provider.Kind.Spec().Vendor.Name != "" {
		return false
	}
	host := address.Hostname()
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || ip.IsPrivate()
	}
	return !strings.Contains(host, ".") || strings.HasSuffix(host, ".local") || strings.HasSuffix(host, ".internal")
}
