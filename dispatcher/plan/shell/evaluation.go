package shell

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	shells = []string{"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh"}
	// launchers run the program that follows their options.
	launchers = []string{"builtin", "busybox", "command", "env", "exec", "nice", "nohup", "setsid", "stdbuf", "time", "timeout", "xargs"}
	// launcherArgument matches an option, a number, a duration, xargs's {} or an assignment.
	launcherArgument = regexp.MustCompile(`^(-|\d|\{\}$|\w+=)`)
	// evaluators read their arguments as code, or as arithmetic where sh is bash.
	evaluators = []string{"eval", "trap", "alias", "let", "[[", "declare", "typeset"}
	// inlineCode matches the option after which an interpreter takes its program.
	inlineCode = map[string]*regexp.Regexp{
		"python": regexp.MustCompile(`^-[A-Za-z]*c`),
		"perl":   regexp.MustCompile(`^-[A-Za-z0-9]*[eE]`),
		"ruby":   regexp.MustCompile(`^-[A-Za-z]*e`),
		"node":   regexp.MustCompile(`^(-p?e|-p|--eval|--print)`),
		"php":    regexp.MustCompile(`^-r`),
	}
	// editors take a program as their first argument, and that program can start a shell.
	editors = []string{"awk", "gawk", "mawk", "sed"}
	// scriptOption matches the option after which an editor takes a program.
	scriptOption = regexp.MustCompile(`^(-[Enrsuz]*e|--expression)$`)
)

// checkEvaluation refuses a command that would run a value as code, which no quoting can prevent. It finds the usual
// ways to do so by accident. An author can still pass a value to a program that runs it.
func checkEvaluation(file *syntax.File) error {
	fed, assigned, written := map[*syntax.Stmt]bool{}, map[string]bool{}, map[string]bool{}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.BinaryCmd:
			fed[node.Y] = node.Op == syntax.Pipe
		case *syntax.Assign:
			assigned[node.Name.Value] = assigned[node.Name.Value] || hasMark(node)
		case *syntax.Stmt:
			for _, redirect := range node.Redirs {
				if (redirect.Op == syntax.RdrOut || redirect.Op == syntax.AppOut) && !varies(redirect.Word) && hasMark(node) {
					written[path.Clean(wordText(redirect.Word))] = true
				}
			}
			call, ok := node.Cmd.(*syntax.CallExpr)
			if !ok {
				continue
			}
			words := withoutLaunchers(call.Args)
			if len(words) == 0 {
				continue
			}
			if hasMark(words[0]) || varies(words[0]) && assigned[wordText(words[0])] {
				return errors.New("a placeholder cannot be the command or name the program to run")
			}
			if script := scriptOf(words); written[script] {
				return fmt.Errorf("a placeholder's value is written to %s, which is then run as code", script)
			}
			if err := checkCall(words, inputOf(node, fed[node])); err != nil {
				return err
			}
		}
	}
	return nil
}

// scriptOf returns the file that a call runs, or "" if the call runs a program on the PATH.
func scriptOf(words []*syntax.Word) string {
	name := programName(words[0])
	if name == "." || name == "source" || slices.Contains(shells, name) || inlineCode[name] != nil {
		if _, operand := splitOptions(words[1:]); operand != nil {
			return path.Clean(wordText(operand))
		}
	}
	if program := wordText(words[0]); strings.Contains(program, "/") {
		return path.Clean(program)
	}
	return ""
}

// input describes a command's standard input.
type input struct {
	// varies is set for text that is made at run time, and marked for a here-document with a placeholder.
	varies, marked bool
}

func inputOf(statement *syntax.Stmt, piped bool) input {
	in := input{varies: piped}
	for _, redirect := range statement.Redirs {
		if redirect.Hdoc != nil {
			in = input{varies: varies(redirect.Hdoc), marked: hasMark(redirect.Hdoc)}
		}
	}
	return in
}

func varies(word *syntax.Word) bool {
	_, isFixed := literal(word)
	return !isFixed
}

func wordText(word *syntax.Word) string {
	text, _ := literal(word)
	return text
}

// programName leaves out a folder and a version, as in /usr/bin/python3.12.
func programName(word *syntax.Word) string {
	if name := path.Base(wordText(word)); name != "." {
		return strings.TrimRight(name, "0123456789.")
	}
	return wordText(word)
}

func withoutLaunchers(words []*syntax.Word) []*syntax.Word {
	for len(words) > 0 && slices.Contains(launchers, programName(words[0])) {
		for words = words[1:]; len(words) > 0 && launcherArgument.MatchString(wordText(words[0])); {
			words = words[1:]
		}
	}
	return words
}

func checkCall(words []*syntax.Word, in input) error {
	name, arguments := programName(words[0]), words[1:]
	if runsValue(name, arguments, in) {
		return fmt.Errorf("%s could run a placeholder's value as code", name)
	}
	// Any program may start a shell, as find does with -exec.
	for i := 0; i+1 < len(arguments); i++ {
		if slices.Contains(shells, programName(arguments[i])) && strings.HasPrefix(wordText(arguments[i+1]), "-") {
			if err := checkCall(arguments[i:], input{}); err != nil {
				return err
			}
		}
	}
	return nil
}

// runsValue treats all run-time text that a shell reads as code as unsafe, because a variable may carry a value into it.
func runsValue(name string, arguments []*syntax.Word, in input) bool {
	switch {
	case slices.Contains(evaluators, name):
		return slices.ContainsFunc(arguments, varies)
	case name == "." || name == "source" || slices.Contains(shells, name):
		options, operand := splitOptions(arguments, "-o", "+o", "-eo", "-euo", "-euxo")
		switch {
		case slices.ContainsFunc(options, varies):
			return true
		case hasOption(options, "c"):
			return operand != nil && varies(operand)
		case operand == nil || hasOption(options, "s") || wordText(operand) == "/dev/stdin":
			return in.varies
		}
		return hasMark(operand)
	case slices.Contains(editors, name):
		return slices.ContainsFunc(editorPrograms(arguments), func(program *syntax.Word) bool { return hasMark(program) })
	case inlineCode[name] != nil:
		options, operand := splitOptions(arguments)
		if i := slices.IndexFunc(options, func(option *syntax.Word) bool { return inlineCode[name].MatchString(wordText(option)) }); i >= 0 {
			return hasMark(options[i]) || operand != nil && hasMark(operand)
		}
		return in.marked && (operand == nil || slices.ContainsFunc(options, func(option *syntax.Word) bool { return wordText(option) == "-" }))
	}
	return false
}

// editorPrograms gives the arguments of awk or sed that hold program text.
func editorPrograms(arguments []*syntax.Word) (programs []*syntax.Word) {
	for i, argument := range arguments {
		switch text := wordText(argument); {
		case scriptOption.MatchString(text):
			programs = append(programs, arguments[i:min(i+2, len(arguments))]...)
		case strings.HasPrefix(text, "-e"), strings.HasPrefix(text, "--expression="):
			programs = append(programs, argument)
		}
	}
	options, first := splitOptions(arguments, "-v", "-F", "-f")
	if programs == nil && first != nil && !slices.ContainsFunc(options, func(option *syntax.Word) bool { return wordText(option) == "-f" }) {
		return []*syntax.Word{first}
	}
	return programs
}

// splitOptions gives the leading options, and the first other argument or nil. Each of withValue takes the next word too.
func splitOptions(arguments []*syntax.Word, withValue ...string) (options []*syntax.Word, operand *syntax.Word) {
	for i, argument := range arguments {
		isValue := i > 0 && slices.Contains(withValue, wordText(arguments[i-1]))
		if text := wordText(argument); !isValue && !strings.HasPrefix(text, "-") && !strings.HasPrefix(text, "+") {
			return arguments[:i], argument
		}
	}
	return arguments, nil
}

// hasOption finds a letter alone or in a group, as c is in -ec.
func hasOption(options []*syntax.Word, letter string) bool {
	return slices.ContainsFunc(options, func(option *syntax.Word) bool {
		letters, isOption := strings.CutPrefix(wordText(option), "-")
		return isOption && !strings.HasPrefix(letters, "-") && strings.Contains(letters, letter)
	})
}
