package git

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"agentfleet/internal/text/redact"
)

const (
	defaultCommits = 20
	// logBytes leaves room in a tool's output for JSON's escapes.
	logBytes = 2 << 20
)

// LogRequest chooses commits.
type LogRequest struct {
	Revision string   `json:"revision"`
	Limit    int      `json:"limit"`
	Search   string   `json:"search"`
	Paths    []string `json:"paths"`
}

// Log lists commits, newest first.
type Log struct {
	Commits []Commit `json:"commits"`
	// Truncated is set when there are more.
	Truncated bool `json:"truncated"`
}

// Commit is one entry of a Log.
type Commit struct {
	ID      string `json:"id"`
	Author  string `json:"author"`
	Date    string `json:"date"`
	Subject string `json:"subject"`
	Body    string `json:"body,omitempty"`
}

// Log lists commits. In a subfolder, it lists only those that changed something there.
func (t Tree) Log(ctx context.Context, request LogRequest) (Log, error) {
	revision, err := t.revision(ctx, cmp.Or(request.Revision, "HEAD"))
	if err != nil {
		return Log{}, err
	}
	const fields = 5
	limit := cmp.Or(request.Limit, defaultCommits)
	args := []string{
		"log", "-z", "--no-patch", "--no-color", "--no-notes", "--encoding=UTF-8", "--format=%H%x00%an%x00%aI%x00%s%x00%b",
		"--max-count=" + strconv.Itoa(limit+1),
	}
	if request.Search != "" {
		args = append(args, "--fixed-strings", "--regexp-ignore-case", "--grep="+request.Search)
	}
	args = slices.Concat(args, []string{revision}, pathspecs(request.Paths))
	if len(request.Paths) == 0 && t.dir != t.top {
		args = append(args, ".")
	}
	output, cut, err := t.run(ctx, Command{Args: args, CutAt: logBytes})
	log := Log{Commits: []Commit{}, Truncated: cut}
	for f := range slices.Chunk(strings.Split(output, "\x00"), fields) {
		if len(f) == fields {
			log.Commits = append(log.Commits, Commit{
				ID: f[0], Author: f[1], Date: f[2], Subject: redact.Credentials(f[3]), Body: redact.Credentials(strings.TrimSpace(f[4])),
			})
		}
	}
	if len(log.Commits) > limit {
		log.Commits, log.Truncated = log.Commits[:limit], true
	}
	return log, err
}
