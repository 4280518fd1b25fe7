package ticket

import (
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Fold gives the form in which names and values are compared. Letter case, spacing and the way an
// accent is encoded count for nothing.
func Fold(text string) string {
	// Going through capitals joins letters that have two small forms, such as the Greek sigma.
	return strings.Join(strings.Fields(strings.ToLower(strings.ToUpper(norm.NFKC.String(text)))), " ")
}
