package config

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // The image, like Windows, has no zone files.

	"github.com/robfig/cron/v3"

	"agentfleet/config/yamltree"
)

// Schedule is a cron expression in a time zone.
type Schedule struct {
	text   string
	zone   *time.Location
	fields cron.SpecSchedule
}

// String gives the expression and its zone.
func (s Schedule) String() string { return s.text }

func (v value) schedule() Schedule {
	expression, zone := v, time.UTC
	if !v.given() || v.node.Kind != yamltree.String {
		r := v.record(shapeOf("cron", "timezone"))
		expression = r.need("cron")
		name := cmp.Or(r.get("timezone").filled().Value, "UTC")
		// "Local" is refused, because it could differ between dispatchers.
		if found, err := time.LoadLocation(name); err != nil || name == "Local" {
			r.get("timezone").refuse("there is no time zone %q; write its name like Europe/Berlin, America/New_York or UTC", name)
		} else {
			zone = found
		}
	}
	text := expression.filled()
	if !text.Given() {
		return Schedule{}
	}
	schedule, err := ParseSchedule(text.Value, zone)
	if err != nil {
		expression.refuse("the schedule %q is not valid: %v", text.Value, err)
	}
	return schedule
}

// Cron has two numbers for Sunday, and the parser knows only 0.
var (
	sundayAlone   = regexp.MustCompile(`(^|,)7(-7)?\b`)
	sundayInRange = regexp.MustCompile(`-7(,|$)`)
)

// ParseSchedule reads the five fields of cron, or a name such as @daily.
func ParseSchedule(expression string, zone *time.Location) (Schedule, error) {
	const weekday = 4
	fields := strings.Fields(strings.ToLower(expression))
	switch {
	case strings.Contains(expression, "TZ="):
		return Schedule{}, errors.New("give the zone with timezone")
	case len(fields) == weekday+1:
		fields[weekday] = sundayInRange.ReplaceAllString(sundayAlone.ReplaceAllString(fields[weekday], "${1}0"), "-6,0${1}")
	case len(fields) != 1 || !strings.HasPrefix(expression, "@"):
		return Schedule{}, errors.New(`it takes five fields (minute, hour, day, month, weekday), such as "30 2 * * MON-FRI"`)
	}
	parsed, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return Schedule{}, err
	}
	// Only @every gives another type, and the switch above has refused it, because it has two fields.
	s := Schedule{text: strings.Join(strings.Fields(expression), " ") + " " + zone.String(), zone: zone, fields: *parsed.(*cron.SpecSchedule)}
	if s.fields.Location = time.UTC; s.fields.Next(time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return Schedule{}, errors.New("no year has such a day")
	}
	return s, nil
}

// Next returns the first firing after a time, or zero if there is none within years. When the clocks change, a skipped
// time fires at the moment of the change, and a repeated time fires once. An hourly schedule fires in every real hour.
func (s Schedule) Next(after time.Time) time.Time {
	const everyHour = 1<<24 - 1
	if s.fields.Hour&everyHour == everyHour {
		s.fields.Location = s.zone
		return s.fields.Next(after).UTC()
	}
	_, offset := after.In(s.zone).Zone()
	for wall := after.UTC().Add(time.Duration(offset) * time.Second); ; {
		if wall = s.fields.Next(wall); wall.IsZero() {
			return wall
		}
		if at := s.firstShowing(wall); at.After(after) {
			return at.UTC()
		}
	}
}

// firstShowing is when the zone's clocks first show wall or a later time. time.Date leaves that undefined at a clock change.
func (s Schedule) firstShowing(wall time.Time) time.Time {
	for from := wall.Add(-24 * time.Hour).In(s.zone); ; {
		_, offset := from.Zone()
		_, until := from.ZoneBounds()
		switch at := wall.Add(-time.Duration(offset) * time.Second); {
		case at.Before(from):
			return from
		case at.Before(until) || !until.After(from):
			return at
		}
		from = until
	}
}
