package humanize

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"agentfleet/protocol"
)

// Screening gives a sentence for each kind of text that was kept from the store and the model.
func Screening(s protocol.Screening) (sentences []string) {
	if s.Secrets > 0 {
		var kinds []string
		for _, kind := range slices.Sorted(maps.Keys(s.Kinds)) {
			kinds = append(kinds, fmt.Sprintf("%s (%s)", kind, Number(s.Kinds[kind])))
		}
		sentences = append(sentences, fmt.Sprintf("%s redacted: %s", Count(s.Secrets, "secret"), strings.Join(kinds, ", ")))
	}
	const advice = "; --include-restricted includes restricted text"
	if s.RestrictedTickets > 0 {
		sentences = append(sentences, Count(s.RestrictedTickets, "restricted ticket")+" skipped for being confidential or having a security level"+advice)
	}
	if s.RestrictedComments > 0 {
		sentences = append(sentences, Count(s.RestrictedComments, "restricted comment")+" left out"+advice)
	}
	return sentences
}
