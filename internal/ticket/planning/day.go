package planning

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
)

// Day gives the day of a date, as 2026-03-31. The time and its zone are ignored, so the day is the one that was written.
// The result is empty if the text is no date, or if it could be two days, as 03/04/2026 could.
func Day(text string) string { return readDate(text).in(0) }

// order is a set of the ways to write a date in numbers.
type order uint8

const (
	dayFirst order = 1 << iota
	monthFirst
)

// date holds the day that a text means in each order. A reading that is no real day is empty.
type date struct {
	dayFirst, monthFirst string
}

// in gives the day, and takes the order into account only if the date could be two days.
func (d date) in(o order) string {
	switch {
	case d.monthFirst == "" || d.dayFirst == d.monthFirst:
		return d.dayFirst
	case d.dayFirst == "" || o == monthFirst:
		return d.monthFirst
	case o == dayFirst:
		return d.dayFirst
	}
	return ""
}

// proves gives the order in which the date must have been written, if only one gives a real day.
func (d date) proves() order {
	switch {
	case d.dayFirst != "" && d.monthFirst == "":
		return dayFirst
	case d.dayFirst == "" && d.monthFirst != "":
		return monthFirst
	}
	return 0
}

// maxDateBytes is above the length of a JavaScript date with the name of its zone.
const maxDateBytes = 120

var (
	// Korean also puts a year of two digits first, as in "26. 3. 31.".
	yearFirst = regexp.MustCompile(`^(\d{4})(?:[-/.年년] ?)(\d\d?)(?:[-/.月월] ?)(\d\d?)(?:\D|$)|^(\d\d)\. (\d\d?)\. (\d\d?)\.|^(20\d\d)(\d\d)(\d\d)(?:T|$)`)
	inNumbers = regexp.MustCompile(`^(?:\pL+\.?,? )?(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)(?:[^\d./-]|\.?$)`)
	// Excel counts days from 1900. Five digits cover the years 1982 to 2091.
	excelSerial = regexp.MustCompile(`^([3-6]\d{4})(?:[.,]\d+)?$`)
	clock       = regexp.MustCompile(`\d\d?:\d\d(?::\d\d)?(?:\.\d+)?(?: ?[-+]\d\d:?\d\d)?`)
	datePart    = regexp.MustCompile(`\d\d?[月월]|\d+|\pL+`)
)

func readDate(text string) date {
	if text = strings.TrimSpace(text); text == "" || len(text) > maxDateBytes {
		return date{}
	}
	text = norm.NFKC.String(text)
	if parts := yearFirst.FindStringSubmatch(text); parts != nil {
		return certain(calendarDay(parts[1]+parts[4]+parts[7], number(parts[2]+parts[5]+parts[8]), parts[3]+parts[6]+parts[9]))
	}
	if parts := inNumbers.FindStringSubmatch(text); parts != nil {
		d := date{calendarDay(parts[4], number(parts[3]), parts[1]), calendarDay(parts[4], number(parts[1]), parts[3])}
		// Every country that writes dates with dots puts the day first.
		if parts[2] == "." && d.dayFirst != "" {
			return certain(d.dayFirst)
		}
		return d
	}
	if parts := excelSerial.FindStringSubmatch(text); parts != nil {
		return certain(time.Date(1899, time.December, 30+number(parts[1]), 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
	}
	return certain(withMonthName(text))
}

func certain(day string) date { return date{day, day} }

// withMonthName reads a date such as 20/Jul/23, "Mon Feb 06 2023" or "31 de março de 2026".
func withMonthName(text string) string {
	var numbers []string
	month := 0
	for _, part := range datePart.FindAllString(clock.ReplaceAllString(unaccented(text), " "), -1) {
		switch named := months[part]; {
		case len(numbers) == 2 && month != 0:
		case named != 0:
			// The later name wins, because "mar" is Tuesday in several languages and a weekday comes first.
			month = named
		case part[0] >= '0' && part[0] <= '9':
			numbers = append(numbers, part)
		}
	}
	switch {
	case len(numbers) != 2:
		return ""
	case len(numbers[0]) == 4:
		return calendarDay(numbers[0], month, numbers[1])
	}
	return calendarDay(numbers[1], month, numbers[0])
}

// calendarDay is empty for a day that does not exist, and for the years that programs write in place of no date.
func calendarDay(year string, month int, day string) string {
	y, d := number(year), number(day)
	switch {
	case len(year) == 2 && y < 70:
		y += 2000
	case len(year) == 2:
		y += 1900
	}
	at := time.Date(y, time.Month(month), d, 0, 0, 0, 0, time.UTC)
	if y <= 1970 || y > 2999 || int(at.Month()) != month || at.Day() != d {
		return ""
	}
	return at.Format(time.DateOnly)
}

// number reads digits. Too many of them give a number that is in no date.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// months has the names of the languages whose Jira headers are known, in full and as Java and Excel shorten them.
var months = func() map[string]int {
	byName := map[string]int{}
	for i, names := range []string{
		"jan january ene enero janeiro janv janvier januar jänner jän sty styczeń stycznia gen gennaio januari янв январь января 一月",
		"feb february febrero fev fevereiro févr février februar lut luty lutego febbraio februari фев февр февраль февраля 二月",
		"mar march marzo março mars märz mär mrz marzec marca mrt maart мар март марта 三月",
		"apr april abr abril avr avril kwi kwiecień kwietnia aprile апр апрель апреля 四月",
		"may mayo mai maio maj maja mag maggio mei май мая 五月",
		"jun june junio junho juin juni cze czerwiec czerwca giu giugno июн июнь июня 六月",
		"jul july julio julho juil juillet juli lip lipiec lipca lug luglio июл июль июля 七月",
		"aug august ago agosto août sie sierpień sierpnia augustus авг август августа 八月",
		"sep sept september septiembre set setembro septembre wrz wrzesień września settembre сен сент сентябрь сентября 九月",
		"oct october octubre out outubro octobre okt oktober paź październik października ott ottobre окт октябрь октября 十月",
		"nov november noviembre novembro novembre lis listopad listopada ноя нояб ноябрь ноября 十一月",
		"dec december dic diciembre dez dezembro décembre dezember gru grudzień grudnia dicembre дек декабрь декабря 十二月",
	} {
		digits := strconv.Itoa(i + 1)
		for _, name := range append(strings.Fields(names), digits+"月", digits+"월") {
			byName[unaccented(name)] = i + 1
		}
	}
	return byName
}()
