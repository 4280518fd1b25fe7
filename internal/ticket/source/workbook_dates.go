package source

import (
	"strconv"
	"time"

	"github.com/xuri/excelize/v2"
)

// storedDates reads the numbers behind a sheet's dates. A cell's format may hide the year, or whether the day or the
// month comes first. The sheet is read a second time, but only as far as such a cell asks for.
type storedDates struct {
	file  *excelize.File
	sheet string
	rows  *excelize.Rows
	// cells holds the unformatted row with this number.
	number int
	cells  []string
}

// day gives the day that a cell stores, or "" if it stores text. Rows must be asked for from top to bottom.
func (s *storedDates) day(row, column int) string {
	// The first reading of the sheet reports any damage, so here an error only means that there is no date.
	if s.rows == nil {
		if s.rows, _ = s.file.Rows(s.sheet); s.rows == nil {
			return ""
		}
	}
	for ; s.number < row && s.rows.Next(); s.number++ {
		s.cells, _ = s.rows.Columns(excelize.Options{RawCellValue: true})
	}
	if column >= len(s.cells) {
		return ""
	}
	// A smaller number is a count or a year, and a larger one is no day that people plan for.
	const first, last = 20_000, 80_000
	serial, _ := strconv.ParseFloat(s.cells[column], 64)
	if !(serial > first && serial < last) {
		return ""
	}
	properties, _ := s.file.GetWorkbookProps()
	at, _ := excelize.ExcelDateToTime(serial, properties.Date1904 != nil && *properties.Date1904)
	return at.Format(time.DateOnly)
}

func (s *storedDates) close() {
	if s.rows != nil {
		_ = s.rows.Close()
	}
}
