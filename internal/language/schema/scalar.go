package schema

import (
	"fmt"
	"math/big"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxGeneratedRunes keeps a huge minLength from filling memory.
const maxGeneratedRunes = 1 << 16

// formatSamples each take a number from 1 to 9.
var formatSamples = map[string]string{
	"date-time":             "2000-01-0%dT00:00:00Z",
	"date":                  "2000-01-0%d",
	"time":                  "00:00:0%dZ",
	"duration":              "P%dD",
	"email":                 "placeholder%d@example.com",
	"hostname":              "placeholder%d.example.com",
	"ipv4":                  "192.0.2.%d",
	"ipv6":                  "2001:db8::%d",
	"uuid":                  "00000000-0000-0000-0000-00000000000%d",
	"uri":                   "https://example.com/placeholder%d",
	"uri-reference":         "placeholder%d",
	"iri":                   "https://example.com/placeholder%d",
	"iri-reference":         "placeholder%d",
	"json-pointer":          "/placeholder%d",
	"relative-json-pointer": "%d",
	"semver":                "0.0.%d",
}

func generateString(s shape, variant int) *node {
	least, most := 0, maxGeneratedRunes
	for _, part := range s.parts {
		least = min(atLeast(least, part.MinLength), maxGeneratedRunes)
		// In the validator, a length beyond the range of int overflows and becomes negative.
		if part.MaxLength != nil && *part.MaxLength >= 0 {
			most = min(most, *part.MaxLength)
		}
	}
	for _, part := range s.parts {
		if part.Format != nil && formatSamples[part.Format.Name] != "" {
			return newString(fmt.Sprintf(formatSamples[part.Format.Name], variant%9+1))
		}
	}
	text := PlaceholderText
	if variant > 0 {
		text = strconv.Itoa(variant+1) + " " + text
	}
	text += strings.Repeat(".", max(least-len(text), 0))
	text = text[:min(len(text), most)]
	for _, part := range s.parts {
		if part.Pattern != nil && !part.Pattern.MatchString(text) {
			// The validator compiled the same pattern with the same syntax.
			pattern, _ := syntax.Parse(part.Pattern.String(), syntax.Perl)
			sample := sampler{missing: least, variant: variant}
			sample.write(pattern)
			text = string(sample.text)
		}
	}
	return newString(text)
}

// sampler writes a string that matches a pattern.
type sampler struct {
	text []rune
	// missing is how many more characters the string needs.
	missing int
	variant int
}

func (s *sampler) write(pattern *syntax.Regexp) {
	switch pattern.Op {
	case syntax.OpLiteral:
		s.add(pattern.Rune...)
	case syntax.OpCharClass:
		s.addOneOf(pattern.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		s.addOneOf([]rune{'a', 'z'})
	case syntax.OpAlternate:
		s.write(pattern.Sub[s.variant%len(pattern.Sub)])
	case syntax.OpStar:
		s.repeat(pattern.Sub[0], 0, -1)
	case syntax.OpPlus:
		s.repeat(pattern.Sub[0], 1, -1)
	case syntax.OpRepeat:
		s.repeat(pattern.Sub[0], pattern.Min, pattern.Max)
	case syntax.OpConcat, syntax.OpCapture:
		for _, sub := range pattern.Sub {
			s.write(sub)
		}
	default: // Anchors and optional parts add nothing.
	}
}

// repeat treats a negative most as no limit.
func (s *sampler) repeat(pattern *syntax.Regexp, least, most int) {
	for count := 0; count != most && (count < least || s.missing > 0); count++ {
		before := len(s.text)
		if s.write(pattern); len(s.text) == before {
			return
		}
	}
}

func (s *sampler) add(runes ...rune) {
	s.text = append(s.text, runes...)
	s.missing -= len(runes)
}

// addOneOf picks a character from pairs of bounds, and prefers a letter or a digit.
func (s *sampler) addOneOf(ranges []rune) {
	var readable []rune
	for bounds := range slices.Chunk(ranges, 2) {
		for r := bounds[0]; r <= min(bounds[1], unicode.MaxASCII); r++ {
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				readable = append(readable, r)
			}
		}
	}
	if len(readable) > 0 {
		s.add(readable[s.variant%len(readable)])
	} else if len(ranges) > 0 {
		s.add(ranges[len(ranges)-1])
	}
}

// generateNumber counts in steps of multipleOf, starting from the allowed value that is nearest to zero.
func generateNumber(s shape, variant int) *node {
	var low, high, step *big.Rat
	for _, part := range s.parts {
		low = tighter(tighter(low, part.Minimum, 1), part.ExclusiveMinimum, 1)
		high = tighter(tighter(high, part.Maximum, -1), part.ExclusiveMaximum, -1)
		step = tighter(step, part.MultipleOf, 1)
	}
	if step == nil {
		step = big.NewRat(1, 1)
		if low != nil && high != nil && s.kind == typeNumber {
			step = tighter(step, new(big.Rat).Quo(new(big.Rat).Sub(high, low), big.NewRat(10, 1)), -1)
		}
	}
	if step.Sign() <= 0 {
		return decimal(low)
	}
	start, direction := new(big.Rat), int64(1)
	if high != nil && high.Sign() <= 0 {
		start, direction = new(big.Rat).Neg(high), -1
	} else if low != nil && low.Sign() > 0 {
		start = low
	}
	// Rounding up gives the first step that is within the bound.
	ratio := new(big.Rat).Quo(start, step)
	steps := new(big.Int).Quo(ratio.Num(), ratio.Denom())
	if !ratio.IsInt() {
		variant++
	}
	steps.Add(steps, big.NewInt(int64(variant))).Mul(steps, big.NewInt(direction))
	return decimal(new(big.Rat).Mul(step, new(big.Rat).SetInt(steps)))
}

// tighter returns the greater of two bounds for a side of 1, and the lesser for -1. Nil is no bound.
func tighter(bound, other *big.Rat, side int) *big.Rat {
	if bound == nil || (other != nil && other.Cmp(bound) == side) {
		return other
	}
	return bound
}

func decimal(number *big.Rat) *node {
	places, _ := number.FloatPrec()
	return newNumber(number.FloatString(places))
}
