package source_test

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"agentfleet/internal/ticket/source"
)

type sheet struct {
	name, csv string
	hidden    bool
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func workbook(tb testing.TB, sheets ...sheet) string {
	tb.Helper()
	book := excelize.NewFile()
	must(tb, book.SetSheetName("Sheet1", sheets[0].name))
	for _, s := range sheets {
		_, err := book.NewSheet(s.name)
		must(tb, err)
		reader := csv.NewReader(strings.NewReader(s.csv))
		reader.FieldsPerRecord = -1
		rows, err := reader.ReadAll()
		must(tb, err)
		for i, row := range rows {
			// The table starts at B2, as tables that people make often do.
			cell, err := excelize.CoordinatesToCellName(2, i+2)
			must(tb, err)
			must(tb, book.SetSheetRow(s.name, cell, &row))
		}
		must(tb, book.SetSheetVisible(s.name, !s.hidden))
	}
	packed, err := book.WriteToBuffer()
	must(tb, err)
	return packed.String()
}

func TestWorkbookReadsLikeCSV(t *testing.T) {
	file := read(t, workbook(t, sheet{name: "Issues", csv: "Sprint report\n" + separatedBy(",")}))
	wantFile(t, file, "Jira Excel workbook")
	wantTickets(t, file.Tickets, exportTickets...)
}

func TestWorkbookSheets(t *testing.T) {
	const header = "Nr,Name,Description,Assignee\n"
	file := read(t, workbook(t,
		sheet{name: "About", csv: "Made,today\n"},
		sheet{name: "S1", csv: header + "1,One\nSee the next sheet\n"},
		sheet{name: "Old", csv: header + "3,Three\n", hidden: true},
		sheet{name: "S2", csv: header + "2,Two\n1,One\n"},
	), "key=Nr", "title=Name")
	wantFile(t, file, "Excel workbook", "several sheets: S1, S2", "were left out: About, Old", "See the next sheet", "duplicate tickets count once")
	if len(file.Tickets) != 2 {
		t.Errorf("got %+v", file.Tickets)
	}
}

const firstSheet = "xl/worksheets/sheet1.xml"

// repack copies a workbook with the XML of one part changed.
func repack(t *testing.T, packed, name string, change func(xml []byte) []byte) string {
	t.Helper()
	from, err := zip.NewReader(strings.NewReader(packed), int64(len(packed)))
	must(t, err)
	var out bytes.Buffer
	to := zip.NewWriter(&out)
	for _, part := range from.File {
		r, err := part.Open()
		must(t, err)
		content, err := io.ReadAll(r)
		must(t, err)
		if part.Name == name {
			content = change(content)
		}
		w, err := to.Create(part.Name)
		must(t, err)
		_, err = w.Write(content)
		must(t, err)
	}
	must(t, to.Close())
	return out.String()
}

func archiveOf(t *testing.T, name string, statedSize uint64) string {
	t.Helper()
	var out bytes.Buffer
	to := zip.NewWriter(&out)
	_, err := to.CreateRaw(&zip.FileHeader{Name: name, UncompressedSize64: statedSize})
	must(t, err)
	must(t, to.Close())
	return out.String()
}

func TestWorkbookRefusals(t *testing.T) {
	good := workbook(t, sheet{name: "S", csv: jiraHeader + "A-1,One\nA-2,Two\n"})
	for _, c := range []struct{ name, packed, want string }{
		{"no header", workbook(t, sheet{name: "S", csv: "Title\nNr,Summary,Status\n"}), `in, sheet "S", row 3: no column holds the ticket's key`},
		{"no key", workbook(t, sheet{name: "S", csv: jiraHeader + ",One,Text\n"}), `in, sheet "S", row 3: the row "One" has no key`},
		{"cut sheet", repack(t, good, firstSheet, func(xml []byte) []byte { return xml[:bytes.LastIndex(xml, []byte("<row"))] }), "damaged or cut short"},
		{"too large unpacked", archiveOf(t, firstSheet, 1<<40), "512 MiB unpacked"},
		{"other archive", archiveOf(t, "Jira.csv", 0), "not an Excel workbook"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if _, err := source.Read(strings.NewReader(c.packed), "in", source.Options{}); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

// expandingWorkbooks gives small files that would take hundreds of megabytes to read.
func expandingWorkbooks(t *testing.T) map[string]string {
	t.Helper()
	before := func(packed, part, end, text string) string {
		return repack(t, packed, part, func(xml []byte) []byte { return bytes.Replace(xml, []byte(end), []byte(text+end), 1) })
	}
	rows := func(packed, text string) string { return before(packed, firstSheet, "</sheetData>", text) }
	plain := workbook(t, sheet{name: "S", csv: "Key,Title\nA-1,One\n"})
	// The long string is the fifth.
	long, cell := before(plain, "xl/sharedStrings.xml", "</sst>", "<si><t>"+strings.Repeat("a", 400_000)+"</t></si>"), `<c t="s" s="1"><v>4</v></c>`
	repeating := before(long, "xl/styles.xml", "<fonts", `<numFmts><numFmt numFmtId="200" formatCode="`+strings.Repeat("@", 1000)+`"/></numFmts>`)
	return map[string]string{
		"one string along a row":    rows(long, "<row>"+strings.Repeat(cell, 1500)+"</row>"),
		"one string down a column":  rows(long, strings.Repeat(`<row><c r="E1"/>`+cell+"</row>", 1500)),
		"rows with one number":      rows(long, strings.Repeat(`<row r="4">`+cell+"</row>", 1500)),
		"a format that repeats":     rows(before(repeating, "xl/styles.xml", "</cellXfs>", `<xf numFmtId="200"/>`), "<row>"+cell+"</row>"),
		"endless cells":             rows(plain, "<row>"+strings.Repeat("<c><f/></c>", 20_000)+"</row>"),
		"empty strings":             before(plain, "xl/sharedStrings.xml", "</sst>", strings.Repeat("<si/>", 160_000)),
		"one part as many sheets":   before(plain, "xl/workbook.xml", "</sheets>", strings.Repeat(`<sheet name="T" r:id="rId1"/>`, 1000)),
		"a part that is mostly air": archiveOf(t, firstSheet, 100<<20),
	}
}

func TestASmallWorkbookCannotTakeMuchMemory(t *testing.T) {
	for name, packed := range expandingWorkbooks(t) {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := source.Read(strings.NewReader(packed), "in", source.Options{})
			runtime.ReadMemStats(&after)
			if err == nil || !strings.Contains(err.Error(), "200 times its own size") {
				t.Errorf("got %v", err)
			}
			if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 250 {
				t.Errorf("reading %d bytes allocated %d MiB", len(packed), allocated)
			}
		})
	}
}

func TestWhatAWorkbookOnlyNamesCostsNothing(t *testing.T) {
	packed := repack(t, workbook(t, sheet{name: "S", csv: jiraHeader + "A-1,One\n"}), firstSheet, func(xml []byte) []byte {
		return bytes.Replace(xml, []byte("</sheetData>"), []byte(`<row r="100000"><c r="XFD100000" t="str"><v>far</v></c></row></sheetData>`+
			`<mergeCells><mergeCell ref="A9:XFD1048576"/></mergeCells>`), 1)
	})
	wantFile(t, read(t, packed), "Jira Excel workbook", "no assignee column", "XFD100000")
}
