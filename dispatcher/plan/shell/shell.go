// Package shell keeps placeholders' values out of a shell command's text. Each placeholder becomes a quoted
// reference to an environment variable, and sh does not read a variable's value as syntax.
package shell

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"agentfleet/protocol"
)

// VariablePrefix starts the name of each variable that Bind makes.
const VariablePrefix = "AGENTFLEET_VALUE_"

// While a command is parsed, a placeholder is its number between these private-use letters. The parser takes
// them for part of a word, and never for part of a variable's name.
const markStart, markEnd = "\uE000", "\uE001"

var (
	// mark includes the backslashes before a placeholder, which would otherwise escape the start of its replacement.
	mark           = regexp.MustCompile(`(\\*)` + markStart + `(\d+)` + markEnd)
	plainDelimiter = regexp.MustCompile(`^[\w.-]+$`)
	hereEscapes    = strings.NewReplacer(`\`, `\\`, `$`, `\$`, "`", "\\`")
)

// Script is a command with no placeholder in its text.
type Script struct {
	Text string
	// Variables holds the placeholder that each variable stands for.
	Variables map[string]protocol.Part
}

// quoting is how the shell reads the text around a placeholder.
type quoting int

const (
	unquoted quoting = iota + 1
	singleQuoted
	// expanded is inside double quotes or a here-document, where a value is not split into words.
	expanded
	arithmetic
)

// Bind rewrites a command. Its error says why a placeholder cannot be made safe in its position.
func Bind(command protocol.Template) (Script, error) {
	var marked strings.Builder
	var placeholders []protocol.Part
	for _, part := range command {
		switch {
		case strings.Contains(part.Text, markStart):
			return Script{}, fmt.Errorf("a command with a placeholder cannot have the character %+q", markStart)
		case part.Source == "":
			marked.WriteString(part.Text)
		default:
			marked.WriteString(markStart + strconv.Itoa(len(placeholders)) + markEnd)
			placeholders = append(placeholders, part)
		}
	}
	file, err := parse(marked.String())
	if err != nil {
		return Script{}, err
	}
	if err := checkEvaluation(file); err != nil {
		return Script{}, err
	}
	text, err := openHereDocuments(marked.String(), file)
	if err != nil {
		return Script{}, err
	}
	if file, err = parse(text); err != nil {
		return Script{}, err
	}
	quotings, err := quotingsIn(file, len(placeholders))
	if err != nil {
		return Script{}, err
	}
	return replaceMarks(text, placeholders, quotings), nil
}

func parse(text string) (*syntax.File, error) {
	file, err := syntax.NewParser(syntax.Variant(syntax.LangPOSIX), syntax.KeepComments(true)).Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, fmt.Errorf("sh cannot read the command around its placeholders (%s)", mark.ReplaceAllString(err.Error(), "PLACEHOLDER"))
	}
	return file, nil
}

// openHereDocuments turns <<'END' into <<END where the document has a placeholder, and escapes the rest of it.
func openHereDocuments(text string, file *syntax.File) (string, error) {
	type edit struct {
		node syntax.Node
		text string
	}
	var edits []edit
	source := func(node syntax.Node) string { return text[node.Pos().Offset():node.End().Offset()] }
	for node := range syntax.Preorder(file) {
		redirect, ok := node.(*syntax.Redirect)
		if !ok || redirect.Hdoc == nil || !hasMark(redirect.Hdoc) || !strings.ContainsAny(source(redirect.Word), `'"\`) {
			continue
		}
		delimiter, _ := literal(redirect.Word)
		if !plainDelimiter.MatchString(delimiter) || !strings.HasPrefix(source(redirect.Hdoc), redirect.Hdoc.Lit()) {
			return "", errors.New("a placeholder cannot stand in this quoted here-document")
		}
		edits = append(edits, edit{redirect.Word, delimiter}, edit{redirect.Hdoc, hereEscapes.Replace(source(redirect.Hdoc))})
	}
	slices.SortFunc(edits, func(a, b edit) int { return int(a.node.Pos().Offset()) - int(b.node.Pos().Offset()) })
	var opened strings.Builder
	var copied uint
	for _, e := range edits {
		opened.WriteString(text[copied:e.node.Pos().Offset()] + e.text)
		copied = e.node.End().Offset()
	}
	return opened.String() + text[copied:], nil
}

// quotingsIn gives the quoting of each placeholder, by its number.
func quotingsIn(file *syntax.File, count int) (quotings []quoting, err error) {
	quotings = make([]quoting, count)
	var path []syntax.Node
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			path = path[:len(path)-1]
			return true
		}
		path = append(path, node)
		for _, match := range mark.FindAllStringSubmatch(textOf(node), -1) {
			number, _ := strconv.Atoi(match[2])
			if quotings[number] = quotingAt(path); match[1] != "" && slices.ContainsFunc(path, isBackquoted) {
				err = errors.New("a placeholder cannot follow a backslash between backquotes")
			}
		}
		return true
	})
	if slices.Contains(quotings, 0) {
		return nil, errors.New("a placeholder stands where sh expects a name")
	}
	return quotings, err
}

func isBackquoted(node syntax.Node) bool {
	substitution, ok := node.(*syntax.CmdSubst)
	return ok && substitution.Backquotes
}

// quotingAt takes the path of nodes from the file down to a text. It returns zero where sh expands no variable.
func quotingAt(path []syntax.Node) (found quoting) {
	for i, node := range path {
		switch node := node.(type) {
		case *syntax.Stmt, *syntax.FuncDecl, *syntax.WordIter:
			found = 0
		case *syntax.ArithmExp:
			found = arithmetic
		case *syntax.Comment:
			return expanded
		case *syntax.DblQuoted:
			found = max(found, expanded)
		case *syntax.SglQuoted:
			if found != arithmetic {
				found = singleQuoted
			}
		case *syntax.Word:
			switch redirect, _ := path[i-1].(*syntax.Redirect); {
			case redirect != nil && redirect.Hdoc == node:
				found = expanded
			case redirect != nil && (redirect.Op == syntax.Hdoc || redirect.Op == syntax.DashHdoc):
				return 0
			case found != arithmetic:
				found = unquoted
			}
		}
	}
	return found
}

func replaceMarks(text string, placeholders []protocol.Part, quotings []quoting) Script {
	script := Script{Variables: map[string]protocol.Part{}}
	var distinct []protocol.Part
	var guards string
	text = mark.ReplaceAllStringFunc(text, func(written string) string {
		match := mark.FindStringSubmatch(written)
		number, _ := strconv.Atoi(match[2])
		part, backslashes := placeholders[number], match[1]
		index := slices.IndexFunc(distinct, func(other protocol.Part) bool { return reflect.DeepEqual(other, part) })
		if index < 0 {
			index, distinct = len(distinct), append(distinct, part)
		}
		name := VariablePrefix + strconv.Itoa(index+1)
		script.Variables[name] = part
		reference, odd := "${"+name+"}", len(backslashes)%2
		switch quotings[number] {
		case unquoted:
			return backslashes[odd:] + `"` + reference + `"`
		case singleQuoted:
			return backslashes + `'"` + reference + `"'`
		case arithmetic:
			guards += fmt.Sprintf(wholeNumberGuard, name)
		default:
		}
		return backslashes + backslashes[:odd] + reference
	})
	script.Text = guards + text
	return script
}

// wholeNumberGuard goes before a command that does arithmetic on a value, since sh reads that value as an expression.
const wholeNumberGuard = `case ${%[1]s#-} in ''|*[!0-9]*) printf 'not a whole number: %%s\n' "$%[1]s" >&2; exit 2;; esac; `

// textOf is empty for a node that has its text in other nodes.
func textOf(node syntax.Node) string {
	switch node := node.(type) {
	case *syntax.Lit:
		return node.Value
	case *syntax.SglQuoted:
		return node.Value
	case *syntax.Comment:
		return node.Text
	}
	return ""
}

func hasMark(node syntax.Node) bool {
	for inner := range syntax.Preorder(node) {
		if strings.Contains(textOf(inner), markStart) {
			return true
		}
	}
	return false
}

// literal gives a word's text without its quoting. It reports false if part of the word is only known at run time.
func literal(word *syntax.Word) (text string, isFixed bool) {
	isFixed = true
	for node := range syntax.Preorder(word) {
		switch node.(type) {
		case *syntax.ParamExp, *syntax.CmdSubst, *syntax.ArithmExp:
			isFixed = false
		}
		text += textOf(node)
	}
	return strings.ReplaceAll(text, `\`, ""), isFixed && !strings.Contains(text, markStart)
}
