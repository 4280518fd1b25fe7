package comment

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

// The trackers' limits on a comment. Jira counts UTF-16 units, on Cloud those of the document's JSON.
const (
	jiraLimit   = 32767
	gitHubLimit = 65536
)

// Scan is the work that a comment reports on.
type Scan struct {
	Pipeline string
	// Run is named where a comment is shortened.
	Run string
	At  time.Time
}

// Stamp is a comment's last line, by which it is found again from any store.
type Stamp struct {
	// Marker is the same for all scans of one pipeline.
	Marker string
	// At is the time of the scan.
	At time.Time
	// Content is the same for comments that say the same.
	Content string
	// seal covers the letters and digits above the stamp, which survive a tracker's tidying of markup.
	seal string
}

func (s Stamp) String() string {
	return "agentfleet:" + s.Marker + "." + strconv.FormatInt(s.At.UnixMilli(), 36) + "." + s.Content + s.seal
}

var stampLine = regexp.MustCompile(`\n(?:<!-- )?agentfleet:([0-9a-f]{16})\.([0-9a-z]{1,10})\.([0-9a-f]{8})([0-9a-f]{8})(?: -->)?\s*$`)

// ReadStamp gives the stamp that a comment ends with, or the zero one. The comment is intact if its words
// are those that were stamped, which is not so for a quotation or after a person's edit.
func ReadStamp(body string) (stamp Stamp, intact bool) {
	parts := stampLine.FindStringSubmatch(body)
	if parts == nil {
		return Stamp{}, false
	}
	millis, _ := strconv.ParseInt(parts[2], 36, 64) // Ten digits fit.
	stamp = Stamp{Marker: parts[1], At: time.UnixMilli(millis).UTC(), Content: parts[3], seal: parts[4]}
	return stamp, stamp.seal == seal(strings.TrimSuffix(body, parts[0]))
}

func digest(text string, length int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])[:length]
}

func seal(text string) string {
	words := strings.Map(func(r rune) rune {
		if inWord(r) {
			return r
		}
		return -1
	}, text)
	// These are the only letters that any of the markups adds.
	return digest(strings.ReplaceAll(words, strings.Trim(noFormat, "{}"), ""), 8)
}

// Comment is ready to post.
type Comment struct {
	Stamp Stamp
	// Text is the comment for a person to approve: GitHub's Markdown as it is sent, or what Jira shows.
	Text string
	// Wiki and ADF are what Jira is sent.
	Wiki string
	ADF  json.RawMessage
}

// ForGitHub writes a comment in Markdown, where the stamp is hidden.
func ForGitHub(d Document, scan Scan) Comment {
	return fit(d, scan, gitHubLimit, func(d Document, stamp Stamp) Comment {
		body := d.markdown()
		stamp.seal = seal(body)
		return Comment{Stamp: stamp, Text: body + "\n\n<!-- " + stamp.String() + " -->"}
	})
}

// ForJira writes a comment that reads the same on Cloud and Data Center, and fits both.
func ForJira(d Document, scan Scan) Comment {
	return fit(d, scan, jiraLimit, func(d Document, stamp Stamp) Comment {
		stamp.seal = seal(d.Text())
		d = append(d, Block{Paragraph, stamp.String()})
		return Comment{Stamp: stamp, Text: d.Text(), Wiki: d.wiki(), ADF: d.adf()}
	})
}

func (c Comment) size() (size int) {
	for _, form := range []string{c.Text, c.Wiki, string(c.ADF)} {
		size = max(size, len(utf16.Encode([]rune(form))))
	}
	return size
}

// fit shortens the text rather than its markup, so that a cut never leaves an escape or a fence open.
func fit(d Document, scan Scan, limit int, render func(Document, Stamp) Comment) Comment {
	stamp := Stamp{Marker: digest(scan.Pipeline, 16), At: scan.At.Truncate(time.Millisecond), Content: digest(d.Text(), 8)}
	upTo := func(characters int) Comment {
		kept, whole := d.first(characters)
		if !whole {
			kept.Add(Paragraph, fmt.Sprintf("Shortened to fit. For the whole text: agentfleet run show %s", scan.Run))
		}
		kept.Add(Paragraph, fmt.Sprintf("Posted by agentfleet. A later run of %s updates this comment.", scan.Pipeline))
		return render(slices.Clip(kept), stamp)
	}
	// Markup is not spread evenly, so a cut in proportion may have to be repeated. The margin makes that rare.
	const margin = 200
	for characters := min(utf8.RuneCountInString(d.Text()), limit); ; {
		c := upTo(characters)
		size := c.size()
		if size <= limit || characters <= 0 {
			return c
		}
		characters = int(int64(characters) * int64(limit-margin) / int64(size))
	}
}
