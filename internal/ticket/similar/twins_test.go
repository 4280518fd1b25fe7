package similar

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"agentfleet/protocol"
)

// tickets makes a ticket of each text, which is a title and then, after " | ", a description. The keys are T-0, T-1 and so on.
func tickets(texts ...string) []protocol.Ticket {
	made := make([]protocol.Ticket, len(texts))
	for i, text := range texts {
		made[i].Key = fmt.Sprint("T-", i)
		made[i].Title, made[i].Description, _ = strings.Cut(text, " | ")
	}
	return made
}

func everyPlace(corpus []protocol.Ticket) []int {
	places := make([]int, len(corpus))
	for i := range places {
		places[i] = i
	}
	return places
}

func keys(matches []protocol.Match) string {
	var all []string
	for _, match := range matches {
		all = append(all, match.Key)
	}
	return strings.Join(all, " ")
}

// wantTwins takes the keys of each ticket's twins, in the order of the corpus. The remaining tickets must have none.
func wantTwins(t *testing.T, corpus []protocol.Ticket, want ...string) {
	t.Helper()
	want = append(want, make([]string, len(corpus)-len(want))...)
	for i, twins := range New(corpus, everyPlace(corpus)).Twins() {
		if got := keys(twins); got != want[i] {
			t.Errorf("among %d tickets, %q has the twins %q, want %q; the closest is %v", len(corpus), corpus[i].Title, got, want[i], New(corpus, []int{i}).Find(1))
		}
	}
}

var unrelated = []string{
	"Rotate the signing certificates | The current ones expire in March, and the mobile apps pin them.",
	"Add a dark theme | Follow the setting of the system, and let users override it on their profile page.",
	"Nightly backup takes six hours | It overlaps with the morning traffic. Try incremental snapshots.",
	"Show delivery dates in the basket | Customers ask support when their order will arrive.",
	"Remove the old admin panel | Nobody has opened it since May.",
	"Error page has no link back | A user who gets an error can only close the tab.",
	"Send a weekly email with open orders | Managers want a summary on Monday.",
	"Document the release process",
}

func TestTheSameWorkInOtherWordsIsATwin(t *testing.T) {
	for name, pair := range map[string][]string{
		"a bug": {
			"Login page crashes when the password is empty | Submitting the login form without a password gives a 500 error.",
			"Crash on login with a blank password | If I leave the password field blank and submit the form, the server returns error 500.",
		},
		"a story": {
			"Export invoices as CSV | Accountants need to download all invoices of a month as a CSV file.",
			"CSV download for the invoice list | Add a button that exports the month's invoices to CSV, for accounting.",
		},
		"few words in common": {
			"Password reset email never arrives | Users who request a reset link get nothing in their inbox.",
			"Reset password mail is not delivered | After requesting a password reset, no email is received.",
		},
		"short titles": {"Add bulk editing", "Bulk editing support"},
		"one word of the titles": {
			"Voucher counted twice | A double click on Redeem gives the discount twice.",
			"Double discount after clicking the voucher button | Clicking redeem two times quickly counts the voucher two times.",
		},
		"titles alone":      {"Search is slow for large catalogues", "Slow search on a large catalogue"},
		"a synonym":         {"Checkout fails with an expired card", "Checkout breaks with an expired card"},
		"one description":   {"Fix timeout in PDF upload", "PDF upload timeout | Files above 20 MB stop after thirty seconds, on staging and in production alike."},
		"an identifier":     {"NullPointerException in PriceCache.refreshAll", "Price cache refresh throws a null pointer exception"},
		"only the title":    {"Onboarding | Write the welcome tour.", "onboarding. | " + strings.Repeat("Legal needs consent boxes before any tracking starts. ", 9)},
		"Spanish":           {"Error al exportar las facturas en PDF", "La exportación de facturas a PDF da error"},
		"German":            {"Rechnungen lassen sich nicht als PDF exportieren", "PDF-Export der Rechnung geht nicht"},
		"Polish":            {"Błąd eksportu faktur do PDF", "Eksport faktury do PDF zwraca błąd"},
		"Russian":           {"Ошибка при экспорте счетов в PDF", "Экспорт счетов в PDF выдаёт ошибку"},
		"Chinese":           {"导出发票时页面崩溃", "发票导出导致页面崩溃"},
		"Japanese":          {"請求書のエクスポートでエラーが発生する", "請求書をエクスポートするとエラーになる"},
		"Korean":            {"청구서 내보내기에서 오류 발생", "청구서를 내보내면 오류가 발생합니다"},
		"Thai":              {"ส่งออกใบแจ้งหนี้ไม่ได้", "ไม่สามารถส่งออกใบแจ้งหนี้"},
		"without an accent": {"Réinitialiser le thème", "REINITIALISER LE THEME"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, others := range []int{0, 1, len(unrelated)} {
				corpus := tickets(slices.Concat(pair, unrelated[:others])...)
				corpus[0].Created, corpus[1].Created = "2016-01-04", "2026-03-02"
				wantTwins(t, corpus, "T-1", "T-0")
			}
		})
	}
}

func TestLookAlikesAreNotTwins(t *testing.T) {
	const form = " | ## Summary\nDescribe the change here.\n## Definition of done\n- Code is reviewed and merged\n- Unit tests pass\n" +
		"- The documentation is updated\n- The product owner has signed off\n- Deployed to staging"
	for name, texts := range map[string][]string{
		"a story's wording": {
			"As a user I want to change my avatar so that I can be recognised",
			"As a user I want to pay by invoice so that I can order for work",
			"As a user I want to mute a thread so that I can focus",
		},
		"a form":               {"Add gift cards" + form, "Add audit logging" + form, "Retire the fax gateway" + form},
		"a form used twice":    {"Sell gift cards" + form, "Retire the fax gateway" + form},
		"numbers":              {"Ticket 1" + form, "Ticket 2" + form, "Ticket 12" + form},
		"versions":             {"Release the app 2.1", "Release the app 2.1.1"},
		"a series":             {"Translate the help pages into French" + form, "Translate the help pages into German" + form, "Translate the help pages into Polish" + form},
		"one word":             {"Design footer", "Design checkout"},
		"the same subject":     {"Let customers pay with a saved card", "Remove a saved card from the account"},
		"nothing to go by":     {"", "", "???", "???"},
		"Chinese, one subject": {"修复登录页面的样式", "增加订单页面的导出功能"},
	} {
		t.Run(name, func(t *testing.T) {
			wantTwins(t, tickets(texts...))
			wantTwins(t, tickets(slices.Concat(texts, unrelated)...))
		})
	}
}

func TestATwinIsFoundAmongTicketsOfOneTemplate(t *testing.T) {
	texts := slices.Concat([]string{"Coupon is lost after changing the address", "Changing the address loses the coupon"}, unrelated)
	for i := range texts {
		texts[i] += " | Environment: production. Browser: any. Severity: normal. Please attach logs and screenshots before you submit this report."
	}
	wantTwins(t, tickets(texts...), "T-1", "T-0")
}

func TestWorkThatWasSplitOnPurposeIsNoTwin(t *testing.T) {
	corpus := tickets("Faster checkout", "Faster checkout", "Code review", "Code review", "Code review")
	corpus[1].Parent = "T-0"
	for i, parent := range []string{"T-0", "T-1", "T-1"} {
		corpus[2+i].Type, corpus[2+i].Parent = "Sub-task", parent
	}
	wantTwins(t, corpus, "", "", "", "T-4", "T-3")
}

func TestATicketHasAtMostThreeTwins(t *testing.T) {
	wantTwins(t, tickets(slices.Repeat([]string{"The disk is full"}, 5)...), "T-1 T-2 T-3", "T-0 T-2 T-3", "T-0 T-1 T-3", "T-0 T-1 T-2", "T-0 T-1 T-2")
}

func TestTwinsStayAsUnrelatedTicketsAreAdded(t *testing.T) {
	pair := tickets("Search is slow for large catalogues | It takes ten seconds.", "Slow search on a large catalogue | Customers wait and leave.")
	for _, size := range []int{0, 3, 30, 3000} {
		corpus := slices.Concat(pair[:1], madeUp(size), pair[1:])
		if got := keys(New(corpus, []int{0}).Twins()[0]); got != "T-1" {
			t.Errorf("among %d others the twins are %q", size, got)
		}
	}
}
