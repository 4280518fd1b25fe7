// Package program runs the operator's own programs as tools, and keeps the secrets that they are given
// out of all that comes back.
package program

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"agentfleet/config"
	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

// shortestSecret keeps short values such as 1 and true from being redacted, since any output has them by chance.
const shortestSecret = 6

// Variables are the worker's environment variables that one tool is given.
type Variables struct {
	getenv func(string) string
	values map[string]string
	// spellings are the texts that secrets replaces, longest first.
	spellings []string
	secrets   *strings.Replacer
}

// ReadVariables reads a tool's variables. subject names the tool in errors. Its error is a *tool.MissingError.
func ReadVariables(subject string, names []string, getenv func(string) string) (Variables, error) {
	if err := config.CheckVariables(names, getenv); err != nil {
		return Variables{}, missing(subject, err)
	}
	v, marks := Variables{getenv: getenv, values: map[string]string{}}, map[string]string{}
	for _, name := range names {
		v.values[name] = getenv(name)
		if value := strings.TrimSpace(v.values[name]); len(value) >= shortestSecret {
			for _, spelling := range Spellings(value) {
				marks[spelling] = "[redacted " + name + "]"
			}
		}
	}
	var pairs []string
	// The longest secret is replaced first, since one secret may start with another.
	v.spellings = slices.SortedFunc(maps.Keys(marks), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, secret := range v.spellings {
		pairs = append(pairs, secret, marks[secret])
	}
	if pairs != nil {
		v.secrets = strings.NewReplacer(pairs...)
	}
	return v, nil
}

func missing(subject string, cause error) error {
	return &tool.MissingError{Message: fmt.Sprintf("this worker cannot run %s: %v", subject, cause)}
}

// Spellings are the forms in which a program's log or error is likely to repeat a value.
func Spellings(value string) []string {
	quoted := protocol.QuoteJSON(value)
	forms := []string{value, quoted[1 : len(quoted)-1], url.QueryEscape(value), base64.RawStdEncoding.EncodeToString([]byte(value))}
	// A value that follows a user's name, as in basic authentication, has one of three other forms in base64.
	for skipped := range 3 {
		if whole := (len(value) - skipped) / 3 * 3; whole >= shortestSecret {
			forms = append(forms, base64.RawStdEncoding.EncodeToString([]byte(value[skipped:skipped+whole])))
		}
	}
	// A package manager that is given a URL repeats the password in it with other paths.
	if address, err := url.Parse(value); err == nil {
		if password, _ := address.User.Password(); len(password) >= shortestSecret {
			forms = append(forms, password)
		}
	}
	return forms
}

// Spellings lists the texts that Redact replaces.
func (v Variables) Spellings() []string { return v.spellings }

// Assignments gives NAME=VALUE for each variable.
func (v Variables) Assignments() (assignments []string) {
	for name, value := range v.values {
		assignments = append(assignments, name+"="+value)
	}
	return assignments
}

// Fill replaces each ${NAME} in a header. A secret read from a file often ends in a line break, which is dropped.
func (v Variables) Fill(text string) string {
	var pairs []string
	for name, value := range v.values {
		pairs = append(pairs, "${"+name+"}", strings.TrimSpace(value))
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// Redact puts a marker in place of each variable's value. JSON stays JSON, however it escapes the value.
func (v Variables) Redact(text string) string {
	if v.secrets == nil {
		return text
	}
	if json.Valid([]byte(text)) {
		text = v.redactTokens(text)
	}
	return v.secrets.Replace(text)
}

func (v Variables) redactTokens(text string) string {
	var out strings.Builder
	decoder, copied := json.NewDecoder(strings.NewReader(text)), 0
	decoder.UseNumber()
	for {
		before := int(decoder.InputOffset())
		token, err := decoder.Token()
		if err != nil {
			return out.String() + text[copied:]
		}
		plain, _ := token.(string)
		if number, ok := token.(json.Number); ok {
			plain = number.String()
		}
		if redacted := v.secrets.Replace(plain); redacted != plain {
			start := len(text) - len(strings.TrimLeft(text[before:], " \t\r\n,:"))
			out.WriteString(text[copied:start] + protocol.QuoteJSON(redacted))
			copied = int(decoder.InputOffset())
		}
	}
}
