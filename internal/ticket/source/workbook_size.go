package source

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/html/charset"

	"agentfleet/protocol"
)

const (
	maxWorkbookBytes = 100 << 20
	maxUnpackedBytes = 512 << 20
	// A workbook's allowance is baseAllowance and maxExpansion times its packed size. Real ones expand 5 to 30 times.
	baseAllowance = 16 << 20
	maxExpansion  = 200

	// elementBytes is what an XML element counts for, since even an empty one becomes a struct.
	elementBytes = 128
	// maxTokenBytes bounds one tag or text. It is twice what a whole ticket may have.
	maxTokenBytes = 2 * protocol.MaxTicketBytes
	// maxFormatBytes holds the 255 characters that Excel allows a number format.
	maxFormatBytes = 1024

	sharedStringsPart, stylesPart = "xl/sharedstrings.xml", "xl/styles.xml"
)

var errWorkbookTooLarge = fmt.Errorf("the workbook is above the limit of %d MiB, %d MiB unpacked, or %d times its own size when read; save the tickets as CSV",
	maxWorkbookBytes>>20, maxUnpackedBytes>>20, maxExpansion)

// checkArchive returns a workbook's XML parts as a new archive, without pictures and the like. The allowance bounds each
// of three things: the unpacked parts, what excelize builds of them at one time, and the text of all cells.
func checkArchive(packed []byte) (xmlOnly *bytes.Buffer, allowance int, _ error) {
	if len(packed) > maxWorkbookBytes {
		return nil, 0, errWorkbookTooLarge
	}
	archive, err := zip.NewReader(bytes.NewReader(packed), int64(len(packed)))
	if err != nil {
		return nil, 0, damagedWorkbook(err)
	}
	parts := slices.DeleteFunc(archive.File, func(part *zip.File) bool {
		extension := path.Ext(partName(part))
		return extension != ".xml" && extension != ".rels"
	})
	if !slices.ContainsFunc(parts, isSheet) {
		return nil, 0, errors.New("this is a zip archive but not an Excel workbook; unpack it, or save the table as .xlsx or CSV")
	}
	allowance = min(baseAllowance+maxExpansion*len(packed), maxUnpackedBytes)
	if err := measure(parts, allowance); err != nil {
		return nil, 0, err
	}
	xmlOnly = &bytes.Buffer{}
	to := zip.NewWriter(xmlOnly)
	for _, part := range parts {
		if err := to.Copy(part); err != nil {
			return nil, 0, damagedWorkbook(err)
		}
	}
	return xmlOnly, allowance, to.Close()
}

func partName(part *zip.File) string { return strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/")) }

func isSheet(part *zip.File) bool { return path.Dir(partName(part)) == "xl/worksheets" }

// measure reads every part once, before excelize does. It also finds broken XML, which excelize takes for the end of a sheet.
func measure(parts []*zip.File, allowance int) error {
	// The stated sizes can be trusted, since archive/zip refuses a part that unpacks to more.
	bytesLeft := uint64(allowance)
	var referredTo, others []*zip.File
	for _, part := range parts {
		if part.UncompressedSize64 > bytesLeft {
			return errWorkbookTooLarge
		}
		bytesLeft -= part.UncompressedSize64
		if name := partName(part); name == sharedStringsPart || name == stylesPart {
			referredTo = append(referredTo, part)
		} else {
			others = append(others, part)
		}
	}
	m := meter{left: allowance, repeats: 1, sheetsLeft: len(parts)}
	for _, part := range slices.Concat(referredTo, others) {
		if err := m.read(part); errors.Is(err, errWorkbookTooLarge) {
			return err
		} else if err != nil && isSheet(part) {
			return damagedWorkbook(err)
		}
	}
	return nil
}

// meter adds up what excelize would build. Excelize decodes most parts whole, and a sheet one row at a time.
type meter struct {
	left int
	// sheetsLeft stops a workbook from naming one part as many sheets.
	sheetsLeft int
	// shared has the length of each shared string, and repeats is how often a number format may repeat a cell's text.
	shared  []int
	repeats int

	// open names the elements that have not ended. The other fields describe the latest row and its latest cell.
	open            []string
	row, highestRow int
	rowBytes, cells int
	cellIsShared    bool
	cellValue       []byte
}

func (m *meter) read(part *zip.File) error {
	content, err := part.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	room := &io.LimitedReader{R: content}
	decoder := xml.NewDecoder(room)
	decoder.CharsetReader = charset.NewReaderLabel
	hasStrings := partName(part) == sharedStringsPart
	m.open, m.row, m.highestRow = nil, 0, 0
	if hasStrings {
		m.shared = nil
	}
	for {
		room.N = maxTokenBytes
		token, err := decoder.Token()
		switch token := token.(type) {
		case xml.StartElement:
			err = m.start(token, hasStrings)
		case xml.CharData:
			m.text(token, hasStrings)
		case xml.EndElement:
			m.end()
		}
		switch {
		case room.N == 0 || m.rowBytes > m.left || m.cells > maxColumns || m.sheetsLeft < 0:
			return errWorkbookTooLarge
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
}

// in reports whether the element at a depth has a name. The root is at depth 0.
func (m *meter) in(depth int, name string) bool {
	return depth >= 0 && depth < len(m.open) && m.open[depth] == name
}

func (m *meter) isIn(name string) bool { return m.in(len(m.open)-1, name) }

func (m *meter) inRow() bool { return m.in(1, "sheetData") && m.in(2, "row") }

func (m *meter) start(element xml.StartElement, hasStrings bool) error {
	if m.open = append(m.open, element.Name.Local); m.inRow() {
		m.rowBytes += elementBytes
	} else {
		m.left -= elementBytes
	}
	switch element.Name.Local {
	case "si":
		if hasStrings && len(m.open) == 2 {
			m.shared = append(m.shared, 0)
		}
	case "sheet":
		m.sheetsLeft--
	case "row":
		if m.inRow() && len(m.open) == 3 {
			m.startRow(attribute(element, "r"))
		}
	case "c":
		m.cellIsShared = attribute(element, "t") == "s"
		if m.inRow() {
			m.cells++
		}
	case "numFmt":
		format := attribute(element, "formatCode")
		if len(format) > maxFormatBytes {
			return errWorkbookTooLarge
		}
		m.repeats = max(m.repeats, strings.Count(format, "@")+strings.Count(format, "0"))
	}
	return nil
}

// startRow forgets the row before, unless the rows are out of order. Excelize then reads them as one.
func (m *meter) startRow(number string) {
	stated, _ := strconv.Atoi(number)
	if m.row = cmp.Or(stated, m.row+1); m.row > m.highestRow {
		m.highestRow, m.rowBytes, m.cells = m.row, 0, 0
	}
}

func (m *meter) text(text []byte, hasStrings bool) {
	switch {
	case hasStrings && m.in(1, "si"):
		m.shared[len(m.shared)-1] += len(text)
	case m.cellIsShared && m.isIn("v"):
		m.cellValue = append(m.cellValue, text...)
	case m.isIn("v") || m.isIn("t"):
		m.rowBytes += len(text) * m.repeats
	}
}

func (m *meter) end() {
	if len(m.cellValue) > 0 && m.isIn("v") {
		// Excelize too takes a value that is no number for the first string.
		if i, _ := strconv.Atoi(string(bytes.TrimSpace(m.cellValue))); i >= 0 && i < len(m.shared) {
			m.rowBytes += m.shared[i] * m.repeats
		}
		m.cellValue = m.cellValue[:0]
	}
	m.open = m.open[:len(m.open)-1]
}

// attribute gives the last value of a name, which is the one that excelize keeps.
func attribute(element xml.StartElement, name string) (value string) {
	for _, a := range element.Attr {
		if a.Name.Local == name {
			value = a.Value
		}
	}
	return value
}
