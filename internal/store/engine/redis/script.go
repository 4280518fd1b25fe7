package redis

import (
	_ "embed"
	"fmt"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/check"
)

//go:embed script.lua
var source string

var script = goredis.NewScript(fmt.Sprintf("local slowdown, longestLead = %d, %d %s", engine.Slowdown, engine.LongestLead.Microseconds(), source))

// Every key has the same hash tag. The engine's own keys lack the colon, so no caller's key can equal one.
const (
	keyPrefix     = "{agentfleet}:"
	recentReplays = "{agentfleet}/replays"
	olderReplays  = "{agentfleet}/replays-older"
	neverStored   = "{agentfleet}/nothing"
	clockMark     = "{agentfleet}/clock"
)

// commandArguments stays well below the 8,000 that Lua can pass to a function.
const commandArguments = 1000

// appendInstruction adds one step to the script's ARGV, in the format that script.lua describes. key is an index into KEYS.
func appendInstruction(args []any, name string, key int, arguments ...any) []any {
	return append(append(args, name, key, len(arguments)), arguments...)
}

func withFields(args []any, fields []string) []any {
	for _, field := range fields {
		args = append(args, field)
	}
	return args
}

// keyList is the script's KEYS.
type keyList []string

func newKeyList() keyList { return keyList{recentReplays, olderReplays, clockMark} }

// declare adds a key and returns its index.
func (k *keyList) declare(key string) int {
	*k = append(*k, keyPrefix+key)
	return len(*k)
}

// refusal is the error that a reply of the script represents, if any.
func refusal(r reply) error {
	key := func() string { return strings.TrimPrefix(r.text(1), keyPrefix) }
	switch r.text(0) {
	case "wrong-kind":
		return check.WrongKind(key())
	case "not-integer":
		return check.NotInteger(check.Field{Key: key(), Name: r.text(2)})
	case "full":
		return fmt.Errorf("%w: Redis uses %d MB of its %d MB, and takes new work only up to %d%%; raise maxmemory or shorten retention",
			engine.ErrFull, r.number(1)>>20, r.number(2)>>20, newWorkPercent)
	default:
		return nil
	}
}
