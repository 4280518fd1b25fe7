package planning

import (
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// MaxPoints is above every estimate, and keeps a sum of points finite.
const MaxPoints = 1e9

// A comma before exactly three digits may be a thousands separator, so estimate does not match 1,000.
var estimate = regexp.MustCompile(`(?i)^\+?((?:\d+(?:\.\d+|,\d\d?)?|[.,]\d+)(?:e[-+]?\d\d?)?) *(?:sp|pts?\.?|(?:story )?points?|pu?o?ntos?|punkte?|pkt)?$`)

// Points reads an estimate such as 3, 0.5, "2,5" or "5 pts". The result is nil for any other text.
func Points(text string) *float64 {
	parts := estimate.FindStringSubmatch(norm.NFKC.String(strings.Replace(strings.TrimSpace(text), "½", ".5", 1)))
	if parts == nil {
		return nil
	}
	// The pattern lets only numbers through.
	points, _ := strconv.ParseFloat(strings.Replace(parts[1], ",", ".", 1), 64)
	if points >= MaxPoints {
		return nil
	}
	return &points
}
