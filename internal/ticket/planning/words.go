// Package planning reads what a ticket says about the plan: whether it is done, its points, its dates, its parent and
// its links, in the words and spellings that trackers and people use.
package planning

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"agentfleet/internal/ticket"
)

// plain reduces a name to its letters and digits, so that "Due date", due_date and dueDate are equal. The accents of
// Latin letters are dropped, because people often leave them out.
func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, unaccented(name))
}

// unaccented folds a text and drops its accents.
func unaccented(text string) string {
	return norm.NFC.String(strings.Map(func(r rune) rune {
		if r >= '\u0300' && r <= '\u036f' {
			return -1
		}
		return r
	}, norm.NFD.String(ticket.Fold(text))))
}

// vocabulary is a set of names, compared in their plain form.
type vocabulary map[string]bool

// words makes a vocabulary of the names between commas.
func words(names string) vocabulary {
	v := vocabulary{}
	for name := range strings.SplitSeq(names, ",") {
		v[plain(name)] = true
	}
	return v
}

func (v vocabulary) has(name string) bool { return v[plain(name)] }

// nothing holds what people write in a cell that has no value. A dash or a question mark has the plain form "".
var nothing = words(`, none, null, nil, nan, n/a, na, no, tbd, tba, unknown, ninguno, ninguna, nenhum, nenhuma, aucun, aucune, keine, brak,
	nessuno, geen, нет, なし, 없음, 无`)
