package meeting

import (
	"regexp"
	"strings"
	"sync"

	"agentfleet/internal/ticket"
)

// priorities holds trackers' usual names in English, Spanish, Portuguese, French, German and Polish, with what each
// multiplies a ticket's size by. The first row that matches counts, so "very high" comes before "high", and a name
// before a number: teams disagree on whether P1 is the top.
var priorities = []struct {
	names  func() *regexp.Regexp
	weight float64
}{
	{words(`not|non|no|nicht|n[ãa]o|nie`), 1},
	{words(`blocker|blocking|showstopper|immediate|bloque?a\pL*|impeditiv[oa]|blockierend|sofort|bloker|blokuj\pL+`), 6},
	{words(`highest|top|urgente?|critical|cr[ií]tic[oa]|critique|kritisch|krytyczn\pL|dringend|piln\pL|m[áa]xima|alt[ií]ss?im[oa]|h[öo]chste\pL?|najwy[żz]sz\pL` +
		`|` + very + high), 4},
	{words(`lowest|trivial\pL?|m[ií]nima|baix[ií]ssim[oa]|niedrigste\pL?|unwesentlich|najni[żz]sz\pL|trywialn\pL|` + very + low), 0.25},
	{words(high + `|major|must|mayor|maior|majeure?|importante?|schwer(?:wiegend)?|wichtig|(?:po)?wa[żz]n\pL`), 2},
	{words(low + `|minor|could|menor|mineure?|gering\pL*|drobn\pL`), 0.5},
	{words(`medium|normal\pL*|should|m[eé]di[oa]|moyen(?:ne)?|mittel|[śs]redni\pL?`), 1},
	{words(`p?0`), 4},
	{words(`p?1`), 2},
	{words(`p?3`), 0.5},
	{words(`p?[4-9]`), 0.25},
}

const (
	very = `(?:very|muy|m[áa]s|muito|mais|tr[èe]s|plus|sehr|bardzo) `
	high = `(?:high|alt[oa]|haute?|[ée]lev[ée]e?|hoch|hohe|wysok\pL+)`
	low  = `(?:low|baj[oa]|baix[oa]|bas(?:se)?|faible|niedrige?|nisk\pL+)`
)

// words compiles its pattern at first use, so that commands which write no report do not pay for it.
func words(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` (?:` + pattern + `) `) })
}

// priorityWeight is 1 for a middling priority, for none and for a name that is not known.
func priorityWeight(name string) float64 {
	name = spaced(name)
	for _, priority := range priorities {
		if priority.names().MatchString(name) {
			return priority.weight
		}
	}
	return 1
}

// spaced puts a space on each side of every word, in lower case, so that whole words can be searched for in any script.
func spaced(text string) string { return " " + strings.Join(ticket.Words(text), " ") + " " }
