//go:build unix

package shell_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"agentfleet/dispatcher/plan/shell"
	"agentfleet/protocol"
)

// bind reads each @ as a placeholder.
func bind(command string) (shell.Script, error) {
	var template protocol.Template
	for i, text := range strings.Split(command, "@") {
		if i > 0 {
			template = append(template, protocol.Part{Source: protocol.SourceInput})
		}
		template = append(template, protocol.Part{Text: text})
	}
	return shell.Bind(template)
}

// run returns what a command prints, and checks that the command leaves its folder empty.
func run(t *testing.T, command, value string) string {
	t.Helper()
	script, err := bind(command)
	if err != nil {
		t.Fatalf("%s: %v", command, err)
	}
	sh := exec.Command("sh", "-c", script.Text)
	sh.Dir, sh.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH"), "X=x"}
	for name := range script.Variables {
		sh.Env = append(sh.Env, name+"="+value)
	}
	output, _ := sh.CombinedOutput()
	if made, _ := os.ReadDir(sh.Dir); len(made) > 0 {
		t.Errorf("%s made the file %s", script.Text, made[0].Name())
	}
	return string(output)
}

func TestAValueStaysTextWhereverItStands(t *testing.T) {
	t.Parallel()
	const value = "a  /* '; touch one; ' \"; touch two; \" $(touch three) `touch four` \\\nEND\ntouch five # ${X} ü"
	for command, want := range map[string]string{
		`printf '[%s]' @ a@b @@`:                            "[@][a@b][@@]",
		`printf '[%s]' '@' 'a $X @ b' "@" "$X@'@'"`:         "[@][a $X @ b][@][x@'@']",
		`printf '[%s]' \@ \\@ "\@" "\\@" '\@'`:              `[@][\@][\@][\@][\@]`,
		`printf '[%s]' "$(printf %s @ '@' "@")"`:            "[@@@]",
		"printf '[%s]' \"`printf %s @ '@'`\"":               "[@@]",
		`printf '[%s]' ${Y:-@} "${Y:-@}" "${Y:-"@"}"`:       "[@][@][@]",
		`Y=@; export Z=@; printf '[%s]' "$Y" "$Z" # @`:      "[@][@]",
		"# @\nfor a in @; do printf %s \"$a\"; done":        "@",
		`case @ in @) printf same;; esac`:                   "same",
		`case other in @) printf same;; esac`:               "",
		"cat <<END\n$X '@' \"@\" \\@\nEND":                  "x '@' \"@\" \\@\n",
		"cat <<'END'\n$X `a` \\@ \\\n@\nEND\necho $X":       "$X `a` \\@ \\\n@\nx\n",
		"cat <<-\\END; cat <<\"B\"\n\t$X@\n\tEND\n@\nB":     "$X@\n@\n",
		"Y=$(cat <<'END'\né $X @\nEND\n); printf %s \"$Y\"": "é $X @",
		`sh -ec 'printf %s "$1"' sh @`:                      "@",
		`printf %s @ | env Y=@ cat`:                         "@",
		`echo $((@ + 1))`:                                   "not a whole number: @\n",
		`echo $(( $(printf %s @ | wc -l) + 1 ))`:            "3\n",
	} {
		if got, want := run(t, command, value), strings.ReplaceAll(want, "@", value); got != want {
			t.Errorf("%s\ngot  %q\nwant %q", command, got, want)
		}
	}
}

func TestArithmeticTakesOnlyWholeNumbers(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]string{"20": "41\n", "-3": "-5\n", "X=2": "not a whole number: X=2\n", "": "not a whole number: \n"} {
		if got := run(t, `echo "$((2*@ + 1))"`, value); got != want {
			t.Errorf("%q gave %q, want %q", value, got, want)
		}
	}
}

func TestWhatWouldRunAValueIsRefused(t *testing.T) {
	t.Parallel()
	for _, command := range []string{
		`@`, `"@" now`, `true && ./bin/@`, `echo $(@)`, `@=1`, `Y=@; $Y`, `A=1 timeout 5 env B=2 @`, `echo | xargs -I {} @`,
		`eval echo '@'`, `Y=@; command eval "$Y"`, `trap 'echo @' EXIT`, `. ./@`, `[[ @ -eq 1 ]]`,
		`sh -c 'echo @'`, `/bin/bash -euo pipefail -c "echo @"`, `Y=@; sh -c "echo $Y"`, `find . -exec sh -c 'echo @' \;`,
		`echo @ | sh`, `echo @ | cat | bash -s one`, "sh <<'END'\necho @\nEND",
		`python3 -c 'print("@")'`, "python3 - one <<END\nprint('@')\nEND", `perl -ne 'print "@"'`, `awk -F , '/@/' list`,
		`echo "echo '@'" > job; sh -e ./job`, "cat >> job <<END\necho @\nEND\nchmod +x job; ./job", `echo T=@ > vars; . ./vars`,
		`sed -i "s/a/@/" list`, `sed -n -e 1p -e '/@/p' list`,
		"cat <<@\ntext\n@", `for @ in a; do :; done`, `@() { :; }`, `echo ${@}`, `echo '@`, "echo `echo \\\\@`", "cat <<'A B'\n@\nA B",
	} {
		if script, err := bind(command); err == nil {
			t.Errorf("%s became %s", command, script.Text)
		}
	}
	for _, command := range []string{
		`echo @ > title; sh check.sh title`, `echo @ > sort; sort sort`, `./check @ > log; ./check log`,
		`sh check.sh @`, `echo @ | sh check.sh`, `python3 -c 'import sys; print(sys.argv[1])' @`, `awk -v key=@ '$1 == key' @`,
		`sed -ne 1p @`, `sed -i s/a/b/ @`, `grep -e sh @`, `trap 'rm -f a' EXIT; echo @ > @.md`, "python3 check.py <<END\n@\nEND", `"$HOME/check" @`,
	} {
		if _, err := bind(command); err != nil {
			t.Errorf("%s: %v", command, err)
		}
	}
}
