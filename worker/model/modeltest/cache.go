package modeltest

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"agentfleet/protocol"
)

const mostCacheMarks = 4

// cacheRules are a vendor's rules for its prompt cache. The zero value, which the compatible protocol has, caches nothing.
type cacheRules struct {
	// leastTokens is the shortest prefix that is cached. A shorter one is plain input.
	leastTokens int64
	// lifetime starts again with each read.
	lifetime time.Duration
	// lookBack is how many blocks before a mark are searched for an entry.
	lookBack int
	// marksLast gives the last message a mark that the request did not ask for.
	marksLast bool
	// bindsToolChoice says that messages are found only under the tool_choice that they were written with.
	bindsToolChoice bool
	// skipsSystem is for OpenAI's instructions, which GPT-6.2 puts after the input and never caches.
	skipsSystem bool
}

// These are the rules of the vendors' newest models.
var (
	anthropicCache = cacheRules{leastTokens: 512, lifetime: 5 * time.Minute, lookBack: 20, bindsToolChoice: true}
	implicitCache  = cacheRules{leastTokens: 1024, lifetime: 30 * time.Minute, lookBack: 20, marksLast: true}
	explicitCache  = cacheRules{leastTokens: 1024, lifetime: 30 * time.Minute}
)

// UnreadCacheWrites counts the tokens that were billed as cache writes, and that no call has read since.
// It leaves out those that a script gave in Answer.Usage.
func (s *Server) UnreadCacheWrites() int64 { return locked(s, &s.cache.unread) }

// AgeCache lets time pass for the prompt cache alone.
func (s *Server) AgeCache(by time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cache.ahead += by
}

func (r *Request) markLast(marked bool) {
	if marked {
		r.CacheMarks = append(r.CacheMarks, len(r.Messages)-1)
	}
}

type prefixHash [sha256.Size]byte

// prefix is a prompt up to a place where a cache entry can end.
type prefix struct {
	hash   prefixHash
	tokens int64
	blocks int
	marked bool
}

// prefixes lists them from the shortest. It leaves out those that are too short to be cached.
func (r *Request) prefixes() (all []prefix) {
	rules := r.cacheRules
	if rules.lifetime == 0 || inputTokens(*r) < rules.leastTokens {
		return nil
	}
	hash, preamble, system := sha256.New(), preambleTokens(r), r.System
	if rules.skipsSystem {
		system = ""
	}
	fmt.Fprintf(hash, "%s%q%q%q", r.Kind, r.Model, r.Tools, r.Schema)
	hashed := 0
	for _, end := range r.SystemMarks {
		fmt.Fprint(hash, system[hashed:end])
		hashed, all = end, append(all, prefix{prefixHash(hash.Sum(nil)), preamble + countTokens(system[:end]), 0, true})
	}
	fmt.Fprintf(hash, "%s%q%t", system[hashed:], r.Effort, rules.bindsToolChoice && r.AnswerOnly)
	tokens, blocks := preamble+countTokens(system), 0
	for i, message := range r.Messages {
		identify(hash, message)
		tokens, blocks = tokens+tokensPerTurn+turnTokens(message.Text, message.ToolCalls), blocks+1+len(message.ToolCalls)
		marked := slices.Contains(r.CacheMarks, i) || rules.marksLast && i == len(r.Messages)-1
		all = append(all, prefix{prefixHash(hash.Sum(nil)), tokens, blocks, marked})
	}
	return slices.DeleteFunc(all, func(p prefix) bool { return p.tokens < rules.leastTokens })
}

// cache is guarded by the server's mutex.
type cache struct {
	entries map[prefixHash]*cacheEntry
	unread  int64
	// ahead is how far the cache's clock is ahead of the real one.
	ahead time.Duration
}

// cacheEntry is a prefix that has been written. It extends parent, if it has one, by added tokens.
type cacheEntry struct {
	hash     prefixHash
	parent   *cacheEntry
	added    int64
	read     bool
	lifetime time.Duration
	usedAt   time.Time
}

func (c *cache) now() time.Time { return time.Now().Add(c.ahead) }

func (c *cache) live(hash prefixHash) *cacheEntry {
	if entry := c.entries[hash]; entry != nil && c.now().Sub(entry.usedAt) < entry.lifetime {
		return entry
	}
	return nil
}

// use reads the longest prefix that it finds, writes the marked ones beyond it, and moves both out of usage.Input.
func (c *cache) use(prefixes []prefix, rules cacheRules, usage *protocol.Usage) (written []*cacheEntry) {
	hit, last := c.find(prefixes, rules.lookBack)
	var cached int64
	if last != nil {
		cached = prefixes[hit].tokens
		usage.CacheRead = cached
	}
	for entry := last; entry != nil; entry = entry.parent {
		if !entry.read {
			c.unread -= entry.added
		}
		entry.read, entry.usedAt = true, c.now()
	}
	for _, p := range prefixes[hit+1:] {
		if p.marked {
			last = &cacheEntry{hash: p.hash, parent: last, added: p.tokens - cached, lifetime: rules.lifetime}
			usage.CacheWrite, c.unread = usage.CacheWrite+last.added, c.unread+last.added
			written, cached = append(written, last), p.tokens
		}
	}
	usage.Input -= cached
	return written
}

// find gives the longest prefix that has an entry and is within reach of a mark, or else -1.
func (c *cache) find(prefixes []prefix, lookBack int) (int, *cacheEntry) {
	var mark *prefix
	for i, p := range slices.Backward(prefixes) {
		if p.marked {
			mark = &prefixes[i]
		}
		if entry := c.live(p.hash); entry != nil && mark != nil && (p.marked || mark.blocks-p.blocks < lookBack) {
			return i, entry
		}
	}
	return -1, nil
}

// publish makes entries readable. Of two calls that wrote the same prefix, the second has paid for nothing.
func (s *Server) publish(written []*cacheEntry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, entry := range written {
		if entry.usedAt = s.cache.now(); s.cache.live(entry.hash) == nil {
			s.cache.entries[entry.hash] = entry
		}
	}
}
