package redact

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/zricethezav/gitleaks/v8/config"
)

// Only the rule file of gitleaks is used. Its detector compiles every rule at the start, runs each over the
// whole text, and links the readers of archives and repositories.
type (
	gitleaksRule struct {
		ID, Regex   string
		Keywords    []string
		SecretGroup int
		Entropy     float64
		Allowlists  []allowlist
	}
	allowlist struct {
		RegexTarget        string
		Regexes, StopWords []string
	}
)

// The rules are written for source code, and these pieces of their patterns are changed to suit prose.
const (
	// anyName starts the rules that match by a setting's name. It does not affect the secret, and makes a search ten times slower.
	anyName = `[\w.-]{0,50}?`
	// endInCode is what may follow a secret in code. In prose, any punctuation may follow.
	endInCode  = `(?:[\x60'"\s;]|\\[nr]|$)`
	endInProse = `(?:\W|$)`
	// endOfValue keeps the generic rule from mistaking the start of a function call or a path for a value.
	endOfValue = `(?:[^\w(\[./=:+@-]|$)`
)

// gitleaksRules gives the rules that know a vendor's tokens, and the one that guesses from a setting's name.
func gitleaksRules() (specific, generic []rule) {
	var file struct{ Rules []gitleaksRule }
	if err := toml.Unmarshal([]byte(config.DefaultConfig), &file); err != nil {
		panic("the rules that are built in cannot be read: " + err.Error())
	}
	for _, g := range file.Rules {
		switch {
		case g.Regex == "": // The rule matches only by a file's name.
		case g.ID == privateKey, g.ID == "hashicorp-tf-password": // ownRules has broader rules for these.
		case g.ID == "generic-api-key":
			generic = append(generic, g.generic())
		default:
			specific = append(specific, g.specific())
		}
	}
	return specific, generic
}

func (g gitleaksRule) rule(end string) rule {
	return rule{
		kind: g.ID, keywords: g.Keywords, before: nearby, after: nearby, random: true, group: g.SecretGroup,
		pattern: lazily(strings.NewReplacer(anyName, "", endInCode, end).Replace(g.Regex)),
	}
}

// specific ignores a rule's allowlists. They exempt sample keys, and replacing a sample key does no harm.
func (g gitleaksRule) specific() rule {
	if g.ID == "microsoft-teams-webhook" || g.ID == "jwt-base64" {
		// The capture groups of these rules are only parts of the secret.
		g.Regex = "(" + g.Regex + ")"
	}
	r, matchesByName := g.rule(endInProse), strings.Contains(g.Regex, anyName) || g.ID == "sourcegraph-access-token"
	r.accept = func(m match) bool {
		// Vault's older tokens start with "s.", and so do many method calls.
		isMethod := strings.HasPrefix(m.secret, "s.") && !isGenerated(m.secret)
		return entropy(m.secret) > g.Entropy && !isPlaceholder(m.secret) && !isMethod && !inBase64.MatchString(m.lead) &&
			(!matchesByName || !m.isIdentifier())
	}
	if strings.HasPrefix(g.ID, "curl-") || strings.HasPrefix(g.ID, "kubernetes-") {
		// These rules span several lines, and find passwords that people chose.
		r.after, r.random = 8*nearby, false
	}
	return r
}

func (g gitleaksRule) generic() rule {
	var stopWords []string
	var ofSecret, ofMatch []func() *regexp.Regexp
	for _, list := range g.Allowlists {
		stopWords = append(stopWords, list.StopWords...)
		switch pattern := lazily(strings.Join(list.Regexes, "|")); {
		case len(list.Regexes) == 0:
		case list.RegexTarget == "":
			ofSecret = append(ofSecret, pattern)
		case list.RegexTarget == "match":
			ofMatch = append(ofMatch, pattern)
		}
	}
	anyMatches := func(patterns []func() *regexp.Regexp, text string) bool {
		return slices.ContainsFunc(patterns, func(pattern func() *regexp.Regexp) bool { return pattern().MatchString(text) })
	}
	r := g.rule(endOfValue)
	// The pattern has the keyword, the rest of a name, a sign of assignment, and a value of ten characters or more.
	r.before, r.follows = 0, regexp.MustCompile(`^[\s\w.'"-]*[=>:|?,]+[\x60'"\s=]*[\w.=+/-]{10}`)
	r.accept = func(m match) bool {
		lower := strings.ToLower(m.secret)
		return entropy(m.secret) > g.Entropy && !m.isIdentifier() && isGenerated(m.secret) &&
			!slices.ContainsFunc(stopWords, func(word string) bool { return strings.Contains(lower, word) }) &&
			!anyMatches(ofSecret, m.secret) && !anyMatches(ofMatch, lastName.FindString(m.lead)+m.secret)
	}
	return r
}

// lastName matches the name of the setting that a text ends with, and what follows the name.
var lastName = regexp.MustCompile(`(?:\w+ )?[\w.-]+\W*$`)
