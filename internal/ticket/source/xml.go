package source

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"

	"agentfleet/internal/ticket/jira"
)

// rssStart allows a line of text first, because a browser shows a sentence above the XML and people copy both.
var rssStart = regexp.MustCompile(`(?s)^(?:[^<,;\n]*\n\s*)?(?:<[?!].*)?<rss[\s>]`)

func readXML(in *input, mapped mapping, into *collector) error {
	into.file.Format = "Jira XML"
	decoder := xml.NewDecoder(in)
	decoder.Entity = xml.HTMLEntity
	// The input is UTF-8 by now, whatever it declares.
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	export := trackerExport{mapped: mapped, into: into, extraNames: map[string]bool{}}
	for {
		in.startRecord()
		token, err := decoder.Token()
		line, _ := decoder.InputPos()
		if errors.Is(err, io.EOF) {
			into.noticeTotal(export.total)
			return export.end()
		}
		if start, ok := token.(xml.StartElement); ok {
			err = export.readElement(onLine(line), decoder, start)
		}
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return onLine(syntax.Line).wrap(fmt.Errorf(
				"the XML is broken or cut short (%s); export it again and save the file itself, not the text that a browser shows", syntax.Msg))
		}
		if err != nil {
			return onLine(line).wrap(err)
		}
	}
}

func (e *trackerExport) readElement(at position, decoder *xml.Decoder, start xml.StartElement) error {
	switch start.Name.Local {
	case "issue":
		var search struct {
			Total int `xml:"total,attr"`
		}
		err := decoder.DecodeElement(&search, &start)
		e.total = max(e.total, search.Total)
		return err
	case "item":
		var item jira.Item
		if err := decoder.DecodeElement(&item, &start); err != nil {
			return err
		}
		if item.Key == "" {
			return errors.New("the item has no key, so this feed is not Jira's export of issues; " + supported)
		}
		e.hasDescription = e.hasDescription || item.Description != nil
		e.hasAssignee = e.hasAssignee || item.Assignee.Text != ""
		return e.add(at, item.Ticket())
	}
	return nil
}
