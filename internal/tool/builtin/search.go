package builtin

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"agentfleet/internal/tool"
	"agentfleet/internal/tool/builtin/folder"
	"agentfleet/protocol"
)

const (
	defaultListed, defaultMatches = 1000, 100
	mostSearchedBytes             = 32 << 20
	// excerptBytes is how much of a long line is shown around its match.
	excerptBytes = 400
)

const selectionParameters = `"path":{"type":"string","description":"Only this subfolder or file"},` +
	`"glob":{"type":"string","description":"Only files that match, such as *.go, *.{js,ts} or src/**/test_*.py"}`

// selection holds the arguments of selectionParameters.
type selection struct {
	Path string `json:"path"`
	Glob string `json:"glob"`
}

// files lists the selected files. prefix is the chosen subfolder's path, with a slash at its end.
func (s selection) files(ctx context.Context, f *folder.Folder) (files []folder.File, prefix string, err error) {
	glob, err := compileGlob(cmp.Or(s.Glob, "*"))
	if err != nil {
		return nil, "", err
	}
	dir, err := f.Clean(s.Path)
	if err != nil {
		return nil, "", err
	}
	files, err = f.Files(ctx, dir)
	prefix = dir + "/"
	return slices.DeleteFunc(files, func(file folder.File) bool {
		return !glob.MatchString(file.Path) && !glob.MatchString(strings.TrimPrefix(file.Path, prefix))
	}), prefix, err
}

var (
	globPiece   = regexp.MustCompile(`(?s)\*\*/|\*\*|\[!?[^\]]+\]|.`)
	globMeaning = map[string]string{"**/": `(.*/)?`, "**": `.*`, "*": `[^/]*`, "?": `[^/]`, "{": `(`, "}": `)`}
)

// compileGlob lets a glob without a slash match in any subfolder.
func compileGlob(glob string) (*regexp.Regexp, error) {
	whole, braces := strings.TrimPrefix(glob, "./"), 0
	if !strings.Contains(glob, "/") {
		whole = "**/" + glob
	}
	pattern, err := regexp.Compile(`(?s)^` + globPiece.ReplaceAllStringFunc(whole, func(piece string) string {
		switch {
		case piece == "{":
			braces++
		case piece == "}":
			braces--
		case piece == "," && braces > 0:
			return "|"
		case len(piece) > 1 && piece[0] == '[':
			return strings.Replace(piece, "[!", "[^", 1)
		}
		return cmp.Or(globMeaning[piece], regexp.QuoteMeta(piece))
	}) + `$`)
	if err != nil {
		return nil, fmt.Errorf("%q is not a glob; write it like *.go, *.{js,ts} or src/**/*.py", glob)
	}
	return pattern, nil
}

var filesList = Definition{
	Name: "files.list", Effect: protocol.EffectRead, Needs: Needs{Resource: true}, run: inFolder(listFiles),
	Description: "Lists the paths of files, subfolders included. Secrets and files that git ignores are left out. " +
		"In a large folder, start with depth 1 or a glob.",
	Parameters: objectSchema(selectionParameters+`,`+
		`"depth":{"type":"integer","minimum":1,"description":"How many levels to show. A folder with more in it ends in /"},`+
		`"limit":{"type":"integer","minimum":1,"maximum":50000,"description":"The most paths to return; 1000 by default"},`+resourceParameter, ``),
	Output: objectSchema(`"files":`+textsSchema+`,"total":{"type":"integer"},"truncated":{"type":"boolean"}`, `"files","total","truncated"`),
}

type listArguments struct {
	selection
	Depth int `json:"depth"`
	Limit int `json:"limit"`
}

func listFiles(ctx context.Context, _ use, f *folder.Folder, a listArguments) (tool.Output, error) {
	files, prefix, err := a.files(ctx, f)
	if err != nil {
		return tool.Output{}, err
	}
	names := []string{}
	for _, file := range files {
		name := file.Path
		if levels := strings.SplitAfter(strings.TrimPrefix(name, prefix), "/"); a.Depth > 0 && len(levels) > a.Depth && name+"/" != prefix {
			name = strings.TrimSuffix(name, strings.Join(levels[a.Depth:], ""))
		}
		names = append(names, name)
	}
	names = slices.Compact(names)
	shown := min(len(names), cmp.Or(a.Limit, defaultListed))
	return structured(struct {
		Files     []string `json:"files"`
		Total     int      `json:"total"`
		Truncated bool     `json:"truncated"`
	}{names[:shown], len(names), shown < len(names)})
}

var filesSearch = Definition{
	Name: "files.search", Effect: protocol.EffectRead, Needs: Needs{Resource: true}, run: inFolder(searchFiles),
	Description: "Finds the lines of text files that match a regular expression (RE2), with their paths and line numbers.",
	Parameters: objectSchema(`"pattern":{"type":"string","minLength":1,"maxLength":2000},`+
		`"literal":{"type":"boolean","description":"Take the pattern as plain text"},"ignore_case":{"type":"boolean"},`+selectionParameters+`,`+
		`"limit":{"type":"integer","minimum":1,"maximum":5000,"description":"The most lines to return; 100 by default"},`+resourceParameter, `"pattern"`),
	Output: objectSchema(`"matches":`+listSchema(`"path":{"type":"string"},"line":{"type":"integer"},"text":{"type":"string"}`, `"path","line","text"`)+
		`,"truncated":{"type":"boolean"},"not_searched":`+textsSchema, `"matches","truncated"`),
}

type searchArguments struct {
	selection
	Pattern    string `json:"pattern"`
	Literal    bool   `json:"literal"`
	IgnoreCase bool   `json:"ignore_case"`
	Limit      int    `json:"limit"`
}

func (a searchArguments) compile() (*regexp.Regexp, error) {
	source := a.Pattern
	if a.Literal {
		source = regexp.QuoteMeta(source)
	}
	if a.IgnoreCase {
		source = "(?i)" + source
	}
	pattern, err := regexp.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("%w; correct the pattern, or set literal to search for it as it is", err)
	}
	return pattern, nil
}

type match struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

type searchAnswer struct {
	Matches   []match `json:"matches"`
	Truncated bool    `json:"truncated"`
	// NotSearched says which files may hold further matches, and why they were skipped. Binary files are not named.
	NotSearched []string `json:"not_searched,omitempty"`
}

func searchFiles(ctx context.Context, _ use, f *folder.Folder, a searchArguments) (tool.Output, error) {
	pattern, err := a.compile()
	if err != nil {
		return tool.Output{}, err
	}
	files, _, err := a.files(ctx, f)
	if err != nil {
		return tool.Output{}, err
	}
	answer, limit := searchAnswer{Matches: []match{}}, cmp.Or(a.Limit, defaultMatches)
	for _, file := range files {
		if file.Info.Size() > mostSearchedBytes && len(files) > 1 {
			answer.NotSearched = append(answer.NotSearched, fmt.Sprintf("%q is larger than %d MiB; search it alone", file.Path, mostSearchedBytes>>20))
			continue
		}
		err := eachLineIfMatching(ctx, f, file, pattern, func(number int, line []byte) bool {
			line = bytes.TrimRight(line, "\r\n")
			if at := pattern.FindIndex(line); at != nil {
				if answer.Truncated = len(answer.Matches) == limit; !answer.Truncated {
					answer.Matches = append(answer.Matches, match{file.Path, number, excerpt(line, at[0])})
				}
			}
			return !answer.Truncated
		})
		if ctx.Err() != nil {
			return tool.Output{}, context.Cause(ctx)
		}
		if err != nil {
			answer.NotSearched = append(answer.NotSearched, err.Error())
		}
		if answer.Truncated {
			break
		}
	}
	answer.NotSearched = firstOf(answer.NotSearched)
	return structured(answer)
}

// eachLineIfMatching skips a file in which nothing matches, since redacting takes longer than searching.
// Matches come only from the redacted text, so a pattern cannot be used to guess a secret.
func eachLineIfMatching(ctx context.Context, f *folder.Folder, file folder.File, pattern *regexp.Regexp, visit lineVisitor) error {
	opened, err := f.Read(file)
	if err != nil {
		return err
	}
	defer opened.Close()
	raw, isText := folder.RawText(opened)
	if !isText {
		return nil
	}
	matches := false
	err = scanLines(ctx, raw, file, func(_ int, line []byte) bool {
		matches = pattern.Match(bytes.TrimRight(line, "\r\n"))
		return !matches
	})
	if err != nil || !matches {
		return err
	}
	return eachLine(ctx, opened, file, visit)
}

func excerpt(line []byte, at int) string {
	if len(line) <= excerptBytes {
		return string(line)
	}
	start := max(0, at-excerptBytes/4)
	return "…" + strings.ToValidUTF8(string(line[start:min(len(line), start+excerptBytes)]), "") + "…"
}
