package similar

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"agentfleet/protocol"
)

// madeUp gives tickets of about 1 KB, whose words follow Zipf's law as those of real text do.
func madeUp(count int) []protocol.Ticket {
	ranks := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 2, 500_000)
	text := func(words int) string {
		var letters []byte
		for range words {
			for n := ranks.Uint64()*7919 + 400_000; n > 0; n /= 16 {
				letters = append(letters, "bcdfghjklmnpqrtv"[n%16])
			}
			letters = append(letters, ' ')
		}
		return string(letters)
	}
	corpus := make([]protocol.Ticket, count)
	for i := range corpus {
		corpus[i] = protocol.Ticket{Key: fmt.Sprint("M-", i), Title: text(8), Description: text(150), Created: "2026-03-02"}
	}
	return corpus
}

// alike gives tickets that differ only in a number.
func alike(count int) []protocol.Ticket {
	corpus := slices.Repeat(madeUp(1), count)
	for i := range corpus {
		corpus[i].Key, corpus[i].Title = fmt.Sprint("A-", i), fmt.Sprint("The nightly job failed, run ", i)
	}
	return corpus
}

func TestFindRanksTheOtherTickets(t *testing.T) {
	for name, c := range map[string]struct {
		texts []string
		want  string
	}{
		"more words in common":          {[]string{"Invoice export times out", "Invoice layout", "Invoice export hangs", "Dark theme"}, "T-2 T-1"},
		"a rare word over a common one": {[]string{"Page kerberos", "Page footer", "Kerberos renewal", "Page header", "Page title"}, "T-2 T-1 T-3"},
		"the title over the text":       {[]string{"Kerberos", "Renewal | Kerberos", "Kerberos | Renewal"}, "T-2 T-1"},
		"the start of the text":         {[]string{"Kerberos", "One | " + strings.Repeat("log ", 99) + "Kerberos", "Two | Kerberos " + strings.Repeat("log ", 99)}, "T-2 T-1"},
		"ties in order":                 {slices.Repeat([]string{"The disk is full"}, 6), "T-1 T-2 T-3"},
		"nothing in common":             {[]string{"The disk is full", "The theme is dark"}, ""},
		"no text":                       {[]string{"", ""}, ""},
		"alone":                         {[]string{"The disk is full"}, ""},
	} {
		got := New(tickets(c.texts...), []int{0}).Find(3)[0]
		if keys(got) != c.want || got == nil {
			t.Errorf("%s: got %#v, want %s", name, got, c.want)
		}
	}
}

func TestDatesCountUnlessTheTextIsTheSame(t *testing.T) {
	corpus := tickets("Invoice export times out", "Invoice export hangs", "Invoice export hangs", "Invoice export times out")
	for i, day := range []string{"2026-03-02", "2021-03-02", "2026-02-20", "2016-03-02"} {
		corpus[i].Created = day
	}
	if got := New(corpus, []int{0}).Find(5)[0]; keys(got) != "T-3 T-2 T-1" || got[0].Score < 0.99 || got[0].Score > 1 {
		t.Errorf("got %v", got)
	}
}

func TestRestrictedTicketsLeaveNoTrace(t *testing.T) {
	open := tickets("Invoice export times out", "Invoice export hangs", "Invoice layout")
	corpus := slices.Concat(open, open[:2])
	corpus[3].Key, corpus[3].Restricted = "S-1", true
	corpus[4].Key, corpus[4].Fields = "S-2", map[string]json.RawMessage{"Security Level": json.RawMessage(`"Staff"`)}
	none := [][]protocol.Match{{}, {}}
	if got, want := New(corpus, everyPlace(corpus)).Find(5), append(New(open, everyPlace(open)).Find(5), none...); !reflect.DeepEqual(got, want) {
		t.Errorf("the matches are %v, want %v", got, want)
	}
	if got, want := New(corpus, everyPlace(corpus)).Twins(), append(New(open, everyPlace(open)).Twins(), none...); !reflect.DeepEqual(got, want) {
		t.Errorf("the twins are %v, want %v", got, want)
	}
}

func TestFormsOfAWordAreOneTerm(t *testing.T) {
	var s splitter
	for _, forms := range [][]string{
		{"log", "Logs", "logging", "logged"},
		{"query", "queries", "queried"},
		{"class", "classes"},
		{"validate", "validation", "validating"},
		{"café", "cafe\u0301", "ＣＡＦＥ"},
		{"ошибка", "ошибки"},
		{"URL", "URLs"},
		{"readHTTPHeader", "read_http_header readhttpheader"},
	} {
		want := slices.Clone(s.split(forms[0]))
		for _, form := range forms[1:] {
			if got := s.split(form); len(got) == 0 || !slices.Equal(got, want) {
				t.Errorf("%q gives %v, but %q gives %v", form, got, forms[0], want)
			}
		}
	}
}

func TestTheWorkForATicketIsBounded(t *testing.T) {
	corpus := alike(2000)
	corpus[0].Title, corpus[0].Description = strings.Repeat("発票 ", 1<<16), strings.Repeat(madeUp(1)[0].Description+"\xff", 1000)
	x := newIndex(corpus, 100_000)
	for _, query := range []int{0, 1000} {
		x.neighbours(query, twinCandidates)
		if met := len(x.touched); met == 0 || met > 200 {
			t.Errorf("the search for ticket %d met %d tickets", query, met)
		}
		if terms := len(x.documents[query].vector); terms > 2*termsRead {
			t.Errorf("ticket %d has %d terms", query, terms)
		}
	}
}

func TestATwinIsFoundAtTheFarEndOfAlikeTickets(t *testing.T) {
	corpus := alike(2000)
	corpus[0].Title, corpus[1999].Title = "Coupon is lost after changing the address", "Changing the address loses the coupon"
	x := newIndex(corpus, 100_000)
	if got := keys(x.matches(x.twins(0))); got != "A-1999" {
		t.Errorf("got %q", got)
	}
}
