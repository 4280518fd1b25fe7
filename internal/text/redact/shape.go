package redact

import (
	"math"
	"regexp"
	"strings"
)

func isUpper(c byte) bool        { return 'A' <= c && c <= 'Z' }
func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isLetter(c byte) bool       { return isUpper(c) || 'a' <= c && c <= 'z' }
func isAlphanumeric(c byte) bool { return isLetter(c) || isDigit(c) }

// looksRandom reports whether a text has a word that may be a generated secret: ten characters with a
// digit among them, or twenty letters in a row. Most prose has neither.
func looksRandom(text string) bool {
	length, letters, hasDigit := 0, 0, false
	for i := range len(text) {
		switch c := text[i]; {
		case isLetter(c):
			length, letters = length+1, letters+1
		case isDigit(c):
			length, letters, hasDigit = length+1, 0, true
		case strings.IndexByte("+/=_.~-", c) >= 0:
			length, letters = length+1, 0
		default:
			length, letters, hasDigit = 0, 0, false
		}
		if hasDigit && length >= 10 || letters >= 20 {
			return true
		}
	}
	return false
}

// entropy is the Shannon entropy, in bits for each byte.
func entropy(text string) (bits float64) {
	var counts [256]int
	for i := range len(text) {
		counts[text[i]]++
	}
	for _, count := range counts {
		if share := float64(count) / float64(len(text)); count > 0 {
			bits -= share * math.Log2(share)
		}
	}
	return bits
}

// secretName matches the names that leave no doubt about a value. A bare "key" is not one: it names issues and cache entries too.
const secretName = `(?:secret|token|pass(?:word|wd|phrase)|` +
	`(?:api|access|account|app|auth|client|encryption|licen[cs]e|master|private|secret|signing|subscription)[ _.-]?key)`

var (
	// identifier matches commit ids, UUIDs and numbers, with a word or two in front as in order-20240117.
	identifier    = regexp.MustCompile(`(?i)^(?:[a-z]+[_.=-]){0,2}v?[0-9a-f]+(?:[_.tz-][0-9a-f]*)*$`)
	namedAsSecret = regexp.MustCompile(secretName + `["'*]*\s*(?:[:=]|\bis\b)[\s"'*=>{\x60]*$`)
)

// isIdentifier reports whether a match looks like a commit id or similar, and no name before it marks it as a secret.
func (m match) isIdentifier() bool {
	return identifier.MatchString(m.secret) && !namedAsSecret.MatchString(strings.ToLower(m.lead))
}

// isGenerated distinguishes a token from a name such as Base64Encoder or log4j-1.2.17, where letters and digits seldom alternate.
func isGenerated(secret string) bool {
	changes := 0
	for i := 1; i < len(secret); i++ {
		if a, b := secret[i-1], secret[i]; isDigit(a) && isLetter(b) || isLetter(a) && isDigit(b) {
			changes++
		}
	}
	return changes >= 4 && !version.MatchString(secret) || entropy(secret) > 4.5
}

// inBase64 matches text that ends inside base64 data, such as an image, where a token's prefix may appear by chance.
var inBase64 = regexp.MustCompile(`[A-Za-z0-9+/]{48}$`)

var version = regexp.MustCompile(`\b\d+\.\d+\b`)
