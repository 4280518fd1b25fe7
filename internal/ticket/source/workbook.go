package source

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

// workbook reads every visible sheet that has a header for tickets.
type workbook struct {
	table
	file *excelize.File
	// bytesLeft is for the text of all cells, since many can share one stored string. An empty row or cell counts as one byte.
	bytesLeft int
	// likeliest is the row that looked most like a header. The error for a workbook without a header describes that row.
	likeliest   layout
	likeliestAt position
}

func readWorkbook(r io.Reader, mapped mapping, into *collector) error {
	packed, err := io.ReadAll(io.LimitReader(r, maxWorkbookBytes+1))
	if err != nil {
		return err
	}
	xmlOnly, allowance, err := checkArchive(packed)
	if err != nil {
		return err
	}
	// With both limits the same, no ticket text is written to a temporary file.
	file, err := excelize.OpenReader(xmlOnly, excelize.Options{UnzipSizeLimit: maxUnpackedBytes, UnzipXMLSizeLimit: maxUnpackedBytes})
	if err != nil {
		return damagedWorkbook(err)
	}
	defer file.Close()
	book := workbook{table: table{container: "Excel workbook", mapped: mapped, into: into}, file: file, bytesLeft: allowance}
	return book.readSheets()
}

func damagedWorkbook(cause error) error {
	return fmt.Errorf("the workbook is damaged or cut short (%w); export it again", cause)
}

func (b *workbook) readSheets() error {
	var read, unread []string
	for _, sheet := range b.file.GetSheetList() {
		visible, err := b.file.GetSheetVisible(sheet)
		if err != nil {
			return damagedWorkbook(err)
		}
		found := false
		if visible {
			if found, err = b.readSheet(sheet); err != nil {
				return err
			}
		}
		if found {
			read = append(read, sheet)
		} else {
			unread = append(unread, sheet)
		}
	}
	if len(read) == 0 && len(b.likeliest.headers) > 0 {
		return b.likeliestAt.wrap(b.likeliest.check(b.mapped, b.into.names))
	}
	if len(read) > 1 {
		b.into.noticeAbout(read, "the tickets come from several sheets")
	}
	b.into.noticeAbout(unread, "sheets that are hidden, or have no key and title columns, were left out")
	b.end()
	return nil
}

func (b *workbook) readSheet(sheet string) (found bool, err error) {
	rows, err := b.file.Rows(sheet)
	if err != nil {
		return false, damagedWorkbook(err)
	}
	defer rows.Close()
	b.stored = &storedDates{file: b.file, sheet: sheet}
	defer b.stored.close()
	var hidden []string
	for at, tried := (position{sheet, 1}), 0; rows.Next() && tried <= linesAboveHeader; at.number++ {
		row, err := b.cells(rows)
		switch {
		case err != nil:
			return false, at.wrap(err)
		case allEmpty(row):
			continue
		case !found && !b.isHeader(at, row):
			tried++
			continue
		case rows.GetRowOpts().Hidden:
			hidden = append(hidden, at.String())
		}
		found = true
		if err := b.read(at, row); err != nil {
			return false, err
		}
	}
	if err := rows.Error(); err != nil {
		return false, damagedWorkbook(err)
	}
	b.into.noticeAbout(hidden, "rows that the sheet hides or filters out count too")
	return found, nil
}

func (b *workbook) cells(rows *excelize.Rows) ([]string, error) {
	row, err := rows.Columns()
	if err != nil {
		return nil, damagedWorkbook(err)
	}
	b.bytesLeft--
	for i, cell := range row {
		b.bytesLeft -= len(cell) + 1
		row[i] = strings.ReplaceAll(cell, "\r\n", "\n")
	}
	if b.bytesLeft < 0 {
		return nil, errWorkbookTooLarge
	}
	return row, nil
}

func (b *workbook) isHeader(at position, row []string) bool {
	next := newLayout(row, b.mapped)
	if slices.Compare(next.likelihood(), b.likeliest.likelihood()) > 0 {
		b.likeliest, b.likeliestAt = next, at
	}
	return next.usable()
}
