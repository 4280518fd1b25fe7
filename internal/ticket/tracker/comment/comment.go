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

// These are the trackers' limits on a comment's length. Jira counts UTF-16 units, and Cloud counts them in the document's JSON.
const (
	jiraLimit   = 32767
	gitHubLimit = 65536
)

// Scan is the work that a comment reports on.
type Scan struct {
	// The scans of one Pipeline and Team share one comment on a ticket, so that no team replaces another's comment.
	Pipeline, Team string
	// Run is the run's id. A shortened comment names it, so that a reader can find the whole text.
	Run string
	At  time.Time
}

// Series names the scans that share the comment.
func (s Scan) Series() string { return strings.TrimSuffix(s.Pipeline+"\n"+s.Team, "\n") }

// Stamp is a comment's last line. The stamp lets agentfleet recognise its comment without any record in the store.
type Stamp struct {
	// Marker is the same for all scans of one series.
	Marker string
	// At is the time of the scan.
	At time.Time
	// Content is a hash of the comment's text.
	Content string
	// checksum is a hash of the letters and digits above the stamp, which stay the same when a tracker rewrites markup.
	checksum string
}

func (s Stamp) String() string {
	return "agentfleet:" + s.Marker + "." + strconv.FormatInt(s.At.UnixMilli(), 36) + "." + s.Content + s.checksum
}

var stampLine = regexp.MustCompile(`\n(?:<!-- )?agentfleet:([0-9a-f]{16})\.([0-9a-z]{1,10})\.([0-9a-f]{8})([0-9a-f]{8})(?: -->)?\s*$`)

// ReadStamp gives the stamp that a comment ends with, or the zero Stamp. The comment is intact if its words match the
// stamp's checksum. A comment that a person has quoted or edited is not intact.
func ReadStamp(body string) (stamp Stamp, intact bool) {
	parts := stampLine.FindStringSubmatch(body)
	if parts == nil {
		return Stamp{}, false
	}
	millis, _ := strconv.ParseInt(parts[2], 36, 64) // Ten base-36 digits always fit in an int64.
	stamp = Stamp{Marker: parts[1], At: time.UnixMilli(millis).UTC(), Content: parts[3], checksum: parts[4]}
	return stamp, stamp.checksum == checksum(strings.TrimSuffix(body, parts[0]))
}

func digest(text string, length int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])[:length]
}

func checksum(text string) string {
	words := strings.Map(func(r rune) rune {
		if inWord(r) {
			return r
		}
		return -1
	}, text)
	// "noformat" is removed because it is the only word that any of the markups adds.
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
		stamp.checksum = checksum(body)
		return Comment{Stamp: stamp, Text: body + "\n\n<!-- " + stamp.String() + " -->"}
	})
}

// ForJira writes a comment that reads the same on Cloud and Data Center, and fits both.
func ForJira(d Document, scan Scan) Comment {
	return fit(d, scan, jiraLimit, func(d Document, stamp Stamp) Comment {
		stamp.checksum = checksum(d.Text())
		d = append(d, Block{Paragraph, stamp.String()})
		return Comment{Stamp: stamp, Text: d.Text(), Wiki: d.wiki(), ADF: d.adf()}
	})
}

func (c Comment) size() int { return max(units(c.Text), units(c.Wiki), units(string(c.ADF))) }

func units(text string) int { return len(utf16.Encode([]rune(text))) }

// fit renders as much of a comment as the limit allows, with its footer.
func fit(d Document, scan Scan, limit int, render func(Document, Stamp) Comment) Comment {
	stamp := Stamp{Marker: digest(scan.Series(), 16), At: scan.At.Truncate(time.Millisecond), Content: digest(d.Text(), 8)}
	return shorten(d, limit, Comment.size, func(kept Document, whole bool) Comment {
		if !whole {
			kept.Add(Paragraph, fmt.Sprintf("Shortened to fit. For the whole text: agentfleet run show %s", scan.Run))
		}
		kept.Add(Paragraph, fmt.Sprintf("Posted by agentfleet. A later run of %s updates this comment.", scan.Pipeline))
		return render(slices.Clip(kept), stamp)
	})
}

// shorten cuts the text rather than its markup, so that a cut never leaves an escape or a fence open.
func shorten[T any](d Document, limit int, sizeOf func(T) int, render func(kept Document, whole bool) T) T {
	// Markup is not spread evenly, so one proportional cut may not be enough. The margin makes a second cut rare.
	const margin = 200
	for characters := min(utf8.RuneCountInString(d.Text()), limit); ; {
		rendered := render(d.first(characters))
		size := sizeOf(rendered)
		if size <= limit || characters <= 0 {
			return rendered
		}
		characters = int(int64(characters) * int64(limit-margin) / int64(size))
	}
}
