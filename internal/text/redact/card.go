package redact

import (
	"regexp"
	"strings"
)

var (
	// cardLayouts are the ways in which people write a card's number: in one piece, in fours, or as American Express and Diners Club do.
	cardLayouts = regexp.MustCompile(strings.ReplaceAll(`^(?:\d{13,19}|\d{4}_\d{4}_\d{4}_\d{3,4}|\d{4}_\d{6}_\d{4,5})\b`, "_", `[ .\x{a0}-]`))
	// cardIssuers has the prefixes and lengths of Visa, Mastercard, American Express, Diners Club, JCB, Discover and UnionPay.
	cardIssuers = regexp.MustCompile(`^(?:4\d{12}(?:\d{3}){0,2}|(?:5[1-5]\d\d|222[1-9]|22[3-9]\d|2[3-6]\d\d|27[01]\d|2720)\d{12}|3[47]\d{13}` +
		`|3(?:0[0-5]|[68]\d)\d{11}|35(?:2[89]|[3-8]\d)\d{12}|6(?:011|4[4-9]\d|[25]\d\d)\d{12}(?:\d{3})?)$`)
	// numberContinues matches the rest of a longer id or of a decimal number.
	numberContinues = regexp.MustCompile(`^(?:-\w|\.\d)`)
)

func cardNumbers(text string) (found []span) {
	const shortest, longest = 13, 24
	for i := 0; i+shortest <= len(text); i++ {
		if text[i] < '2' || text[i] > '6' || !isDigit(text[i+1]) || !isDigit(text[i+2]) || !isDigit(text[i+3]) || continuesID(text[:i]) {
			continue
		}
		written := cardLayouts.FindString(text[i:min(i+longest, len(text))])
		digits := strings.Map(func(r rune) rune {
			if r < '0' || r > '9' {
				return -1
			}
			return r
		}, written)
		if end := i + len(written); cardIssuers.MatchString(digits) && passesLuhn(digits) && !numberContinues.MatchString(text[end:]) {
			found, i = append(found, span{i, end, "card-number"}), end
		}
	}
	return found
}

// continuesID reports whether a number that follows a text is part of something longer, as in ORD-4000 or 0.4000.
func continuesID(before string) bool {
	switch last := len(before) - 1; {
	case last < 0:
		return false
	case last > 0 && before[last] == '-':
		return isAlphanumeric(before[last-1])
	case last > 0 && before[last] == '.':
		return isDigit(before[last-1])
	case strings.HasSuffix(before, `\n`):
		return false
	default:
		return isAlphanumeric(before[last]) || before[last] == '_'
	}
}

func passesLuhn(digits string) bool {
	sum := 0
	for i := range len(digits) {
		digit := int(digits[len(digits)-1-i] - '0')
		if i%2 == 1 {
			digit = digit*2%10 + digit*2/10
		}
		sum += digit
	}
	return sum%10 == 0
}
