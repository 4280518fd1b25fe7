// Package export makes up a team's backlog, as Jira Cloud exports it with "all fields".
package export

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Secret is in the description of one ticket in secretEvery.
const Secret = "4012 8888 8888 1881"

const (
	secretEvery = 100
	// One ticket in twinEvery reports again what an earlier ticket says.
	twinEvery = 40
	// A ticket is edited once in editEvery nights.
	editEvery = 20
	people    = 30
)

// Key is the key of the ticket at a position in the export.
func Key(position int) string { return fmt.Sprint("SHOP-", 1001+position) }

// CSV returns an export of unfinished tickets, the same one at each call.
func CSV(tickets int) string { return Edited(tickets, 0) }

// Edited is the export of CSV after some nights, on each of which another twentieth of the tickets got a new last sentence.
func Edited(tickets, nights int) string {
	b := backlog{nights: nights, writer: newWriter(rand.New(rand.NewPCG(1, 1)))}
	var text strings.Builder
	table := csv.NewWriter(&text)
	for position := range tickets {
		var header, row []string
		for _, column := range b.columns(position) {
			header, row = append(header, column.name), append(row, column.value)
		}
		// A strings.Builder accepts every write.
		if position == 0 {
			_ = table.Write(header)
		}
		_ = table.Write(row)
	}
	table.Flush()
	return text.String()
}

type column struct{ name, value string }

type story struct{ kind, summary, description string }

type backlog struct {
	*writer
	stories []story
	nights  int
}

func (b *backlog) columns(position int) []column {
	story, created := b.story(position), time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC).Add(time.Duration(b.IntN(100_000))*time.Minute)
	date := func(days int) string { return created.AddDate(0, 0, days).Format("02/Jan/06 3:04 PM") }
	earlier := func() string { return Key(b.IntN(max(position, 1))) }
	comment := func() string { return date(1+b.IntN(20)) + ";" + account(b.IntN(people)) + ";" + b.comment() }
	attachment := func() string {
		return fmt.Sprintf("%s;%s;screenshot-%d.png;https://shop.example.net/rest/api/3/attachment/content/%[3]d", date(0), account(0), b.IntN(90_000))
	}
	status, category := "To Do", "To Do"
	if b.IntN(3) == 0 {
		status, category = b.pick("In Progress", "In Review", "Blocked"), "In Progress"
	}
	assignee, reporter := b.IntN(people), b.IntN(people)
	return slices.Concat(
		[]column{
			{"Summary", story.summary},
			{"Issue key", Key(position)},
			{"Issue id", strconv.Itoa(20_000 + position)},
			{"Issue Type", story.kind},
			{"Status", status},
			{"Project key", "SHOP"},
			{"Project name", "Web Shop"},
			{"Project type", "software"},
			{"Project lead", person(0)},
			{"Project lead id", account(0)},
			{"Project description", ""},
			{"Priority", b.pick("Highest", "High", "Medium", "Medium", "Medium", "Low")},
			{"Resolution", ""},
			{"Assignee", person(assignee)},
			{"Assignee Id", account(assignee)},
			{"Reporter", person(reporter)},
			{"Reporter Id", account(reporter)},
			{"Creator", person(reporter)},
			{"Creator Id", account(reporter)},
			{"Created", date(0)},
			{"Updated", date(21)},
			{"Last Viewed", date(22)},
			{"Resolved", ""},
			{"Due date", b.sometimes(10, date(60))},
			{"Votes", "0"},
			{"Description", story.description},
			{"Environment", b.sometimes(5, b.pick(places...))},
			{"Watchers", person(reporter)},
			{"Watchers Id", account(reporter)},
			{"Original estimate", b.sometimes(4, "28800")},
			{"Remaining Estimate", ""},
			{"Time Spent", ""},
			{"Work Ratio", ""},
			{"Security Level", ""},
			{"Custom field (Development)", ""},
			{"Custom field (Flagged)", b.sometimes(25, "Impediment")},
			{"Custom field (Rank)", "0|i" + strconv.FormatInt(int64(2_000_000+position), 36) + ":"},
			{"Custom field (Story point estimate)", b.pick("", "1.0", "2.0", "3.0", "5.0", "8.0")},
			{"Custom field (Team)", b.pick("Checkout", "Search", "Platform", "Mobile")},
			{"Parent", strconv.Itoa(10_000 + position/25)},
			{"Parent summary", "Improve the " + things[position/25%len(things)]},
			{"Status Category", category},
		},
		repeated("Components", 2, b.IntN(3), func() string { return b.pick("api", "web", "app", "data", "infra") }),
		repeated("Labels", 3, b.IntN(4), b.term),
		repeated("Sprint", 3, 1+b.IntN(5)/4, func() string { return fmt.Sprint("Shop Sprint ", 20+b.IntN(5)) }),
		repeated("Attachment", 2, b.IntN(7)/3, attachment),
		repeated("Inward issue link (Blocks)", 2, min(position, b.IntN(8)/7), earlier),
		repeated("Outward issue link (Relates)", 2, min(position, b.IntN(9)/4), earlier),
		repeated("Comment", 6, min(b.IntN(7), b.IntN(7)), comment),
	)
}

func (b *backlog) story(position int) story {
	next := b.newStory()
	if position%twinEvery == twinEvery-1 {
		next = b.stories[b.IntN(position)]
		next.description = b.sentences(1) + "\n\n" + next.description
	}
	b.stories = append(b.stories, next)
	if position%secretEvery == 0 {
		next.description += "\n\nThe customer paid with the card " + Secret + "."
	}
	if edits := (b.nights + position%editEvery) / editEvery; edits > 0 {
		next.description += fmt.Sprintf("\n\nThis is revision %d.", edits)
	}
	return next
}

// repeated is a field with several values. Jira gives it as many columns as the ticket with the most values needs.
func repeated(name string, width, filled int, value func() string) []column {
	columns := slices.Repeat([]column{{name: name}}, width)
	for i := range filled {
		columns[i].value = value()
	}
	return columns
}

func person(number int) string { return fmt.Sprint("Developer ", number+1) }

func account(number int) string {
	return fmt.Sprintf("712020:%08x-4c1e-47b2-9d35-%012x", 0x5f3a91c7+7919*number, 0x3be08a64d1f2+104_729*number)
}
