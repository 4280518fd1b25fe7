package sanitize

import (
	"regexp"
	"strings"
	"unicode/utf16"
)

// Excel's limits for one cell, minus room for cutNote. Excel counts UTF-16 units.
const (
	cutNote       = "… (shortened)"
	maxCellUnits  = 32_767 - 2*maxCellBreaks - len(cutNote)
	maxCellBreaks = 253
)

var (
	formula = regexp.MustCompile(`^[\s\pZ\p{Cf}]*[-+=@－＋＝＠]`)
	// Where the list separator is a semicolon, Excel ignores the quotes of a comma-separated file, and starts a cell at
	// each semicolon and line break. A list's dash is allowed.
	innerFormula = regexp.MustCompile(`(;)([-+=@"])|(\n"*)([+=@]|-[^\s-])`)
)

// Cell makes s a spreadsheet cell that is never a formula, and fits within Excel's limits.
func Cell(s string) string {
	s = Terminal(s)
	if formula.MatchString(s) {
		s = "'" + s
	}
	if strings.ContainsAny(s, ";\n") {
		s = innerFormula.ReplaceAllString(s, "$1$3'$2$4")
	}
	units, breaks := 0, 0
	for i, r := range s {
		if units += utf16.RuneLen(r); r == '\n' {
			breaks++
		}
		if units > maxCellUnits || breaks > maxCellBreaks {
			return s[:i] + cutNote
		}
	}
	return s
}
