package protocol

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

// Money counts billionths of a US dollar. One token of the cheapest models costs about ten of them,
// so a coarser unit would round small calls visibly.
type Money int64

// Dollar is one US dollar.
const Dollar Money = 1_000_000_000

// The exponent is kept short because big.Rat would expand a long one digit by digit.
var amountPattern = regexp.MustCompile(`^(\d{1,20}(\.\d{0,30})?|\.\d{1,30})([eE][-+]?\d{1,2})?$`)

// ParseMoney reads an amount of dollars such as "0.25" or "$10", rounding down to the unit.
func ParseMoney(text string) (Money, error) {
	digits := strings.TrimPrefix(strings.TrimSpace(text), "$")
	if !amountPattern.MatchString(digits) {
		return 0, fmt.Errorf("%q is not an amount of US dollars; write it like 10 or 0.25", text)
	}
	amount, _ := new(big.Rat).SetString(digits)
	amount.Mul(amount, big.NewRat(int64(Dollar), 1))
	units := new(big.Int).Quo(amount.Num(), amount.Denom())
	if !units.IsInt64() || Money(units.Int64()) > MaxMoney {
		return 0, fmt.Errorf("%s is above the limit of %s", text, MaxMoney)
	}
	return Money(units.Int64()), nil
}

// Decimal gives the exact amount in dollars, without trailing zeros.
func (m Money) Decimal() string {
	exact := big.NewRat(int64(m), int64(Dollar)).FloatString(9)
	return strings.TrimSuffix(strings.TrimRight(exact, "0"), ".")
}

// String formats the amount for people: to the cent from one dollar up, and below that with enough digits that a small
// amount never shows as zero.
func (m Money) String() string {
	places := 2
	switch {
	case m == 0 || m >= Dollar:
	case m >= Dollar/1_000:
		places = 4
	case m >= Dollar/100_000:
		places = 6
	default:
		places = 9
	}
	text := big.NewRat(int64(m), int64(Dollar)).FloatString(places)
	cents := strings.IndexByte(text, '.') + 3
	return "$" + text[:cents] + strings.TrimRight(text[cents:], "0")
}

// MarshalJSON writes exact dollars, so the API and the store spell money the same way.
func (m Money) MarshalJSON() ([]byte, error) { return []byte(m.Decimal()), nil }

// UnmarshalJSON reads a number of dollars without passing through a float.
func (m *Money) UnmarshalJSON(data []byte) (err error) {
	text := string(data)
	if text == "null" {
		return nil
	}
	if unquoted, err := strconv.Unquote(text); err == nil {
		text = unquoted
	}
	*m, err = ParseMoney(text)
	return err
}
