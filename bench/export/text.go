package export

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
)

var (
	things = strings.Split("checkout page,basket,order history,search index,product feed,invoice,refund form,delivery slot,"+
		"discount code,gift card,wish list,stock count,price import,login form,password reset,session token,API key,webhook,"+
		"admin console,tax report,address book,payment provider,email template,push notification,image resizer,review queue,"+
		"access log,returns label,warehouse sync,loyalty account,cookie banner,category tree,size guide,fraud check,audit trail", ",")
	places = []string{"staging", "production", "Safari on iOS 19", "Chrome on Android", "Firefox 140", "the EU cluster", "the nightly build"}
	roles  = []string{"customer", "support agent", "warehouse lead", "accountant", "shop manager", "guest", "partner", "developer"}
	verbs  = strings.Fields("export validate cache retry archive translate filter sort merge preview schedule cancel approve " +
		"import rename paginate encrypt monitor migrate restore")
	faults = []string{
		"times out", "shows the wrong total", "is empty", "loses its changes", "returns a 500", "is sent twice", "loads slowly",
		"ignores the locale", "rejects valid input", "keeps stale data", "crashes", "rounds the wrong way",
	}
	remarks = []string{
		"The {thing} {fault} when a {role} tries to {verb} the {term} {term}.",
		"Since release 4.{number} about {number} people a day have written to support about {term}.",
		"We should {verb} the {thing} before {term} reads it, so that nobody has to {verb} {term} by hand.",
		"This was seen on {place}, but only for accounts that have {term} switched on.",
		"The design is at https://wiki.example.net/spaces/SHOP/pages/{number}{number}/{term}, with the open points at the end.",
		"It is not clear yet whether {term} or the {thing} owns the {term} data.",
		"A {role} can work around it by opening the {thing} again, which takes {number} seconds.",
		"Commit {hash} changed how {{{term}_{term}}} is stored, and may be the cause.",
		"Finance needs the {term} figures by the end of the quarter, split by {term} and by country.",
		"Keep the old {thing} behind the flag {{{term}.{term}}} until every {role} has moved.",
		"The {term} team confirmed that their service allows {number} requests a minute.",
		"Out of scope: the {thing}, {term}, and anything that would {verb} {term} records.",
	}
	criteria = []string{
		"A {role} can {verb} the {thing} from the {term} screen",
		"The {term} list loads within {number} ms on {place}",
		"If {term} is unavailable, the {thing} stays as it was and an error is shown",
		"Each change to {term} is recorded with its author and time",
		"Existing {term} entries are migrated, and none is lost",
	}
	replies = []string{
		"I could reproduce this on {place} with order {number}{number}.",
		"[~accountid:{hash}] can you check whether {term} is affected too?",
		"The pull request is at https://git.example.net/shop/{term}/pull/{number}.",
		"Moved to the next sprint, as we are waiting for {term}.",
	}
)

const (
	failure = "{code}\n2026-02-11T08:14:07Z ERROR request_id={hash} path=/api/v2/{term}/{number} status=500\n" +
		"java.lang.IllegalStateException: no {term} for key {term}\n" +
		"\tat net.example.shop.{term}.Service.{verb}(Service.java:{number})\n" +
		"\tat net.example.shop.{term}.Controller.{verb}(Controller.java:{number})\n{code}"
	request = "{code:json}\n{\"id\": {number}, \"{term}\": \"{term}\", \"items\": [{\"sku\": \"{hash}\", \"count\": 2}]}\n{code}"
)

var placeholder = regexp.MustCompile(`\{[a-z]+\}`)

// writer makes up the text of tickets.
type writer struct {
	*rand.Rand
	jargon *rand.Zipf
}

func newWriter(random *rand.Rand) *writer {
	return &writer{random, rand.NewZipf(random, 1.1, 8, 20_000)}
}

func (w *writer) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

// sometimes returns the text once in so many calls.
func (w *writer) sometimes(every int, text string) string {
	if w.IntN(every) > 0 {
		return ""
	}
	return text
}

// term is a word of the team's own. As in real text, a few such words are common and most are rare.
func (w *writer) term() string {
	const consonants, vowels = "bdfgklmnprstvz", "aeiou"
	var word []byte
	for rest := 70 + int(w.jargon.Uint64()); rest > 0; rest /= len(consonants) * len(vowels) {
		word = append(word, consonants[rest%len(consonants)], vowels[rest/len(consonants)%len(vowels)])
	}
	return string(word) + "n"
}

func (w *writer) fill(template string) string {
	return placeholder.ReplaceAllStringFunc(template, func(name string) string {
		switch name {
		case "{thing}":
			return w.pick(things...)
		case "{place}":
			return w.pick(places...)
		case "{role}":
			return w.pick(roles...)
		case "{verb}":
			return w.pick(verbs...)
		case "{fault}":
			return w.pick(faults...)
		case "{term}":
			return w.term()
		case "{number}":
			return strconv.Itoa(2 + w.IntN(400))
		case "{hash}":
			return fmt.Sprintf("%012x", w.Uint64()>>16)
		}
		return name
	})
}

func (w *writer) some(count int, templates []string, between string) string {
	parts := make([]string, count)
	for i, at := range w.Perm(len(templates))[:count] {
		parts[i] = w.fill(templates[at])
	}
	return strings.Join(parts, between)
}

func (w *writer) sentences(count int) string { return w.some(count, remarks, " ") }

func (w *writer) comment() string {
	return strings.TrimSpace(w.some(1, replies, "") + " " + w.sentences(w.IntN(3)))
}

func (w *writer) newStory() story {
	background := w.sentences(1 + w.IntN(7))
	switch kind := w.pick("Story", "Story", "Bug", "Bug", "Task"); kind {
	case "Story":
		return story{kind, w.fill("Let a {role} {verb} the {thing} by {term}"), background + w.sometimes(6, "\n\n"+w.fill(request)) +
			"\n\nh3. Acceptance criteria\n* " + w.some(2+w.IntN(4), criteria, "\n* ")}
	case "Bug":
		const steps = "\n\nh3. Steps to reproduce\n# Sign in as a {role} on {place}\n# Open the {thing}\n# Try to {verb} {term}\n\n" +
			"*Expected:* {term} is saved\n*Actual:* it {fault}"
		return story{kind, w.fill("The {term} {thing} {fault} on {place}"), background + w.fill(steps+w.sometimes(2, "\n\n"+failure))}
	default:
		return story{kind, w.fill("Make {term} {verb} the {thing}"), w.pick("", background, background, background)}
	}
}
