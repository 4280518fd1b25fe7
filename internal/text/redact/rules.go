package redact

import (
	"regexp"
	"strings"
	"unicode"
)

const (
	privateKey = "private-key"
	// longestKey is enough for an RSA key of 16,384 bits.
	longestKey = 16 << 10
	keyLabel   = `[ A-Z0-9]{0,40}(?:PRIVATE KEY(?: BLOCK)?|NKEY SEED) ?-{4,6}`
	// keyLine is a line of base64 with what comes before it: a line break, which may be escaped, and any quotes or markup.
	keyLine = `(?:\\[nr]|[^A-Za-z0-9]){1,40}[A-Za-z0-9+/]{20,}={0,2}`
	// keyHeaders come before the base64 of an encrypted key. Like plainKey, the pattern stops at four hyphens. Otherwise
	// the search from each BEGIN line could run through all the later keys.
	keyHeaders = `(?:\s+(?:Proc-Type|DEK-Info|Version|Comment): (?:-{0,3}[^\n-])*)*`
	// keyEnd includes the last line of base64, which may be short.
	keyEnd = `(?:(?:\\[nr]|[^A-Za-z0-9]){1,40}[A-Za-z0-9+/]{1,19}){0,2}(?:\\[nr]|[^A-Za-z0-9]){0,40}END` + keyLabel
	// plainKey matches everything up to the END line, however it is wrapped. It excludes quotes and brackets, which indicate code.
	plainKey = `(?:-{0,3}[\w\s+/=\\.:,]){16,}?-* ?END` + keyLabel

	assignment = `["'*\]\\]{0,2}(?:[ \t]*(?::=|=>|[:=])[ \t*]*|[ \t]+is:?[ \t]+)`
)

// quotedValue may have its quotes escaped, as JSON has inside a log line.
const quotedValue = `"([^\s"]{6,})"|'([^\s']{6,})'|\\"([^\s"\\]{6,})\\"`

// valueUpTo matches a value in quotes, or a word that does not start a call. Spaces, brackets and the given characters end the word.
func valueUpTo(characters string) string {
	end := `\s"'\x60,;&<>)}\]|\\` + characters
	return `(?:` + quotedValue + `|\x60([^\s\x60]{6,})\x60|(?:\{\{)?([^({\[` + end + `]{6,})(?:[` + end + `]|$))`
}

// ownRules find what gitleaks has no rule for, or finds only as it is written in code.
func ownRules() []rule {
	return []rule{
		{
			kind: privateKey, keywords: []string{"private key-", "private key -", "private key block-", "nkey seed-"}, before: nearby, after: longestKey,
			pattern: lazily(`-{4,6} ?BEGIN` + keyLabel + `(?:` + plainKey + `|` + keyHeaders + `(?:` + keyLine + `)+(?:` + keyEnd + `)?)`),
		},
		{
			kind: privateKey, keywords: []string{"private-lines:"}, after: longestKey,
			pattern: lazily(`Private-Lines: \d+\s+((?:[A-Za-z0-9+/=]+\s+)*[A-Za-z0-9+/=]+)\s+Private-MAC`),
		},
		{
			// A kubeconfig or a Kubernetes secret holds a whole key in base64, which then starts with "-----BEGIN".
			kind: privateKey, keywords: []string{"ls0tls1crudjti"}, before: nearby,
			pattern: lazily(`(?i:key(?:-data)?)["']?: *["']?(LS0tLS1CRUdJTi[A-Za-z0-9+/]+=*)`),
		},
		{kind: "aws-access-token", keywords: []string{"akia"}, before: 1, after: nearby, pattern: lazily(`(?:\b|_)(AKIA[A-Z0-9]{16})(?:\b|_)`)},
		{
			// Editors that save Markdown put a backslash before each underscore.
			kind: "token", keywords: []string{`\_`}, before: len(" github"), after: nearby, random: true,
			pattern: lazily(`\b(?:gh[pousr]|github\\_pat|npm|[rs]k\\_live)\\_[A-Za-z0-9]{20,}(?:\\_[A-Za-z0-9]+)*`),
		},
		{
			kind: "aws-secret-key", keywords: []string{"akia", "asia", "aws", "secret"}, before: 4 * nearby, after: 4 * nearby, random: true,
			pattern: lazily(`(?:^|\\n|[^\w+/.-])([A-Za-z0-9+/]{40})(?:[^\w+/=-]|$)`), accept: isAWSSecret,
		},
		{
			// Model providers change the length of their keys often, and many gateways copy the prefix.
			kind: "api-key", keywords: []string{"sk-"}, before: 1, after: nearby, random: true,
			pattern: lazily(`\bsk-(?:[\w-]*[A-Za-z0-9]{20}|(?:ant|proj)-[\w-]{20})[\w-]*`),
		},
		{
			kind: "password", keywords: []string{"://"}, after: nearby,
			pattern: lazily(`://[^\s:/?#"'<>\[\]]*:(?:([^\s"<>?,]+)|([^\s"<>]+?))@[\w$%{\[/]`), accept: isURLPassword,
		},
		{
			// The addresses of Oracle's drivers and of Go's MySQL driver have no slashes before the user.
			kind: "password", keywords: []string{"jdbc:oracle:", "@tcp(", "@unix("}, before: 2 * nearby, after: nearby,
			pattern: lazily(`jdbc:oracle:\w+:\w+/([^\s@]+)@|\w:([^\s:/"'][^\s:"']*)@(?:tcp|unix)\(`), accept: isNoPlaceholder,
		},
		{
			kind: "password", keywords: []string{"mysql", "mariadb"}, after: 2 * nearby,
			pattern: lazily(`(?:mysql|mariadb)[\w-]*(?: +-[\w=.-]+(?: +[\w.][\w.-]*)?){1,8} +-p` + valueUpTo("")), accept: isNoPlaceholder,
		},
		{
			kind: "token", keywords: []string{"bearer ", "basic "}, before: nearby, after: nearby,
			pattern: lazily(`(?i:\bbearer|authorization\W{1,4}basic) +([\w.~+/-]{8,}=*)`),
			accept:  func(m match) bool { return looksRandom(m.secret) || strings.HasSuffix(m.secret, "=") },
		},
		{
			// Docker keeps a registry's password under "auth", and Azure signs a link with "sig".
			kind: "token", keywords: []string{`"auth"`, "sig="}, before: 1, after: nearby,
			pattern: lazily(`"auth": *"([A-Za-z0-9+/]{12,}=*)"|[?&;]sig=([\w%+/]{40,}=*)`),
		},
		{
			kind: "password", keywords: []string{"machine "}, after: 4 * nearby,
			pattern: lazily(`machine \S+\s+login \S+\s+password (\S+)`), accept: isNoPlaceholder,
		},
		{
			kind: "password", keywords: []string{"pass", "pwd"}, before: 1, after: nearby,
			pattern: lazily(`(?i)(?:pass(?:word|wd|phrase|wort)|pwd|_pass)` + assignment + valueUpTo("")), accept: isChosenSecret,
		},
		{
			// In a query, a connection string or a variable, even a plain word after the name is the password.
			kind: "password", keywords: []string{"password=", "pwd="}, before: 1, after: nearby,
			pattern: lazily(`(?:[?&;](?i:password|pwd)|PASSWORD)=` + valueUpTo("")),
			accept:  isNoPlaceholder,
		},
		{
			// A word in quotes is a password too, and so is a word that follows the equals sign with no space.
			kind: "password", keywords: []string{"passw", "passphrase"}, after: nearby,
			pattern: lazily(`(?i)pass(?:word|wd|phrase)(?:\\?["']?[ \t]*(?::=|=>|[:=])[ \t]*(?:` + quotedValue + `)|=` + valueUpTo("") + `)`),
			accept:  isPlainPassword,
		},
		{
			// A word that ends a line of YAML is a password too, if its name is indented or compound.
			kind: "password", keywords: []string{"password:"}, before: 2, after: nearby,
			pattern: lazily(`(?:  |_)(?:password|PASSWORD): ([a-z]{8,})(?:\r?\n|$)`), accept: isPlainPassword,
		},
		{
			// A table in Markdown or Jira's markup has a bar between the name and the value, and a form has a line break.
			kind: "password", keywords: []string{"password"}, after: nearby,
			pattern: lazily(`(?i)password\*{0,2} *\|{1,2} *([^\s|(]{6,}) *\||password:\*{0,2} *(?:\r?\n){1,2}([\w!@#$%^&*?.-]{6,}) *(?:\r?\n|$)`),
			accept:  isChosenSecret,
		},
		{
			kind: "token", keywords: []string{"secret", "token", "key", "_auth"}, before: len("subscription_"), after: nearby, random: true,
			follows: regexp.MustCompile(`^` + assignment),
			pattern: lazily(`(?i)(?:_auth|` + secretName + `)` + assignment + valueUpTo("@")),
			accept:  func(m match) bool { return len(m.secret) >= 16 && entropy(m.secret) > 3 && isChosenSecret(m) },
		},
	}
}

func isAWSSecret(m match) bool {
	capitals := 0
	for i := range len(m.secret) {
		if isUpper(m.secret[i]) {
			capitals++
		}
	}
	// A path or a class name of this length has fewer capitals, and repeats its letters more.
	return capitals >= 8 && capitals < 36 && entropy(m.secret) > 4.3
}

// placeholder matches text that is written instead of a secret: a variable, a format verb, a mask or a hint.
var placeholder = regexp.MustCompile(`(?i)(?:^|:)["']?(?:\$(?-i:[a-z_]+|[A-Z][A-Z\d_]*)|\$\d|\$[{(].*|\{.*\}|\{\{.*` +
	`|%\(.*|%[a-z]|%\w+%|<.*>|\[.*\]|#\{.*|[x*.•…_#-]+|pass|password|pwd)["']?$`)

func isPlaceholder(secret string) bool { return placeholder.MatchString(secret) }

func isNoPlaceholder(m match) bool { return !isPlaceholder(m.secret) }

// portAndPath matches what follows the colon of an address that has no password, and an @ further on.
var portAndPath = regexp.MustCompile(`^\d+[/?#,]|^/|://`)

func isURLPassword(m match) bool {
	return !isPlaceholder(m.secret) && !portAndPath.MatchString(m.secret)
}

// expression matches code and paths: request.args2, newPassword1, uint64, /run/secrets/db1, https://host. A variable that
// ends in a digit must not be capitalised, since Password1 and MySecret9 are what people choose.
var expression = regexp.MustCompile(`(?i)^[*&!]?[a-z_]\w*(?:(?:\.|->|::)[a-z_]\w*)+$|^\w*` + variableStem + `[a-z_]*$` +
	`|^(?:(?-i:[a-z_]|[A-Z][A-Z\d_])\w*` + variableStem + `|(?-i:pass|PASS|token|TOKEN|key|KEY|_secret))[a-z_]*\d$` +
	`|^[a-z_.]*(?:int|float|sha|base|utf|md|rsa|aes|hs|rs)-?\d+[a-z_]*$|^(?:[.~]*/|\w+:/|[A-Z][A-Z0-9]+-\d+$|\d+[a-z]{1,7}$|0x)`)

// variableStem is the part of a variable's name that says what it holds.
const variableStem = `(?:pass|(?-i:_secret|Secret)|token|key)`

// isChosenSecret requires a digit or a symbol among letters, since "password: required" is ordinary text.
func isChosenSecret(m match) bool {
	word := strings.TrimRight(m.secret, "!?*:")
	isPIN := word != "" && strings.Trim(word, "0123456789") == ""
	return isPIN || strings.ContainsFunc(word, unicode.IsLetter) && strings.ContainsAny(word, "0123456789!@#$^") &&
		!isPlaceholder(word) && !expression.MatchString(word)
}

var (
	// aboutPassword matches what schemas, forms and logs say about a password, instead of the password itself.
	aboutPassword = regexp.MustCompile(`(?i)^(?:required|optional|missing|invalid|incorrect|expired|changed|unchanged|hidden|masked|redacted|filtered` +
		`|string|boolean|undefined|(?:new|old|current|confirm|your)?[_-]?passw(?:or[dt])?:?)$`)
	// inCall matches the start of an argument whose value has no quotes, and so is a variable.
	inCall = regexp.MustCompile(`\w\([^)]*=$`)
)

func isPlainPassword(m match) bool {
	inQuotes := strings.HasSuffix(m.lead, `"`) || strings.HasSuffix(m.lead, "'")
	return !isPlaceholder(m.secret) && !aboutPassword.MatchString(m.secret) &&
		(inQuotes && !strings.HasPrefix(m.secret, "/") || !expression.MatchString(m.secret) && !inCall.MatchString(m.lead))
}
