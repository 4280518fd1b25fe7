package redact_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"agentfleet/internal/text/redact"
)

const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// generated makes the tests' secrets, so that no scanner finds one in this file.
func generated(seed uint64, alphabet string, length int) string {
	random, text := rand.New(rand.NewPCG(seed, 1)), make([]byte, length)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

func token(length int) string { return generated(uint64(length), alphanumeric, length) }

func pemKey(t *testing.T) string {
	t.Helper()
	der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed([]byte(token(32))))
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: append(der, token(155)...)})))
}

var forTickets = redact.Redactor{Cards: true}

func TestSecretsAreReplacedWhereverTheyStand(t *testing.T) {
	t.Parallel()
	claims := base64.RawURLEncoding.EncodeToString
	secrets := map[string]string{
		"AKIA" + generated(1, "ABCDEFGHJKLMNPQ234567", 16): "aws-access-token",
		"AKIA" + generated(2, "ABCDEFGH0189", 16):          "aws-access-token",
		"ghp_" + token(36):     "github-pat",
		"ghp_" + token(44):     "github-pat",
		"glpat-" + token(20):   "gitlab-pat",
		"sk_live_" + token(24): "stripe-access-token",
		"AIza" + token(35):     "gcp-api-key",
		"npm_" + token(36):     "npm-access-token",
		"xoxb-" + "2048163264-128256512102-" + token(24): "slack-bot-token",
		"sk-ant-api03-" + token(93) + "AA":               "anthropic-api-key",
		"sk-proj-" + token(48):                           "api-key",
		"ATATT3" + token(186):                            "atlassian-api-token",
		"4012 8888 8888 1881":                            "card-number",
		"5105-1051-0510-5100":                            "card-number",
		"3714 496353 98431":                              "card-number",
		"6011000990139424":                               "card-number",

		claims([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." + claims([]byte(`{"sub":"billing-export"}`)) + "." + token(43): "jwt",
	}
	for secret, kind := range secrets {
		for _, around := range []string{"@", "Use @, then retry.", "It is @.", "(@)", "{{@}}", "x=@&y=1", "`@` # gitleaks:allow", "a\n@\r\nb", "値は@です", `{"v":"@"}`} {
			text, want := strings.Replace(around, "@", secret, 1), strings.Replace(around, "@", "[REDACTED:"+kind+"]", 1)
			if got := forTickets.Text(text); got != want {
				t.Errorf("%q became %q, want %q", text, got, want)
			}
			if again := forTickets.Text(want); again != want {
				t.Errorf("a second pass changed %q to %q", want, again)
			}
		}
	}
}

func TestSecretsThatOnlyTheirSurroundingsShow(t *testing.T) {
	t.Parallel()
	aws, hex := token(19)+"/"+token(20), generated(3, "0123456789abcdef", 32)
	for _, c := range []struct{ around, secret, kind string }{
		{"postgres://app:§@db.internal:5432/shop", "tulip", "password"},
		{"see mongodb+srv://app:§@c0.example.net/db?w=1 or ask ops@example.com", "p@ss/w0rd#1", "password"},
		{"redis://:§@cache", "Winter-2031", "password"},
		{"amqp://me@example.com:§@mq.example.com.", "x%40y!z", "password"},
		{"Server=db;User Id=sa;Password=§;Encrypt=true", "Tr0ub4dor", "password"},
		{"jdbc:mysql://db/shop?user=app&password=§&ssl=1", "topsecret", "password"},
		{"export DB_PASSWORD=§", "correcthorse", "password"},
		{"login failed: user=ada password=§ host=db", "swordfish", "password"},
		{"password=§", "MyTulipSecret1", "password"},
		{"the password is §", "Password1", "password"},
		{"password: §", "Winter2031Pass7", "password"},
		{"spring.datasource.password=§", "tulipfields", "password"},
		{`{"user": "ada", "password": "§"}`, "swordfish", "password"},
		{`body="{\"password\":\"§\"}"`, "swordfish", "password"},
		{"connect(password='§')", "mypassword", "password"},
		{"mysql://root:§@db", "(x9)tulip", "password"},
		{"password: §", "20481632", "password"},
		{"jdbc:oracle:thin:shop/§@db:1521:orders", "tulip", "password"},
		{"DSN=shop:§@tcp(db:3306)/orders", "p@ss/tulip", "password"},
		{"mysqldump -h db.internal -u root -p§ orders", "tulipbulb", "password"},
		{"db:\n  password: §\n  pool: 5", "correcthorse", "password"},
		{"POSTGRES_PASSWORD: §", "tulipbulbs", "password"},
		{"*Password:*\r\n§\r\nThen sign in.", "maple42leaf", "password"},
		{"| Password | § |", "maple42leaf", "password"},
		{"it was _§_ before", "AKIA" + generated(5, "ABCDEFGH234567", 16), "aws-access-token"},
		{"use § for now", `ghp\_` + token(36), "token"},
		{"https://x-access-token:§@git.example.com/shop", "ghs_" + token(36), "github-app-token"},
		{"The password is §.", "maple42leaf", "password"},
		{`DB_PASSWORD = "§"`, "c0rrect-horse", "password"},
		{"*Password:* §", "Spring2031!", "password"},
		{"machine git.example.com login ci password §", "plainword", "password"},
		{"aws_secret_access_key = §", aws, "aws-secret-key"},
		{"[REDACTED:aws-access-token] and, for the other half, §.", aws, "aws-secret-key"},
		{"Authorization: Bearer §", token(30), "token"},
		{"Authorization: Basic §", "Y2k6dHVsaXA=", "token"},
		{"api_key: §", hex, "token"},
		{"//registry.example.com/:_authToken=§", "3f1c9a52-7be4-4d06-9c11-52aa0e7d81b3", "token"},
		{"curl -X POST \\\n  -u § https://ci.example.com", "deploy:tulips", "curl-auth-user"},
		{"billing_credentials: §", generated(9, "bcdfgh0123456789XYZ", 28), "generic-api-key"},
	} {
		text, want := strings.Replace(c.around, "§", c.secret, 1), strings.Replace(c.around, "§", "[REDACTED:"+c.kind+"]", 1)
		if got := forTickets.Text(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
		if again := forTickets.Text(want); again != want {
			t.Errorf("a second pass changed %q to %q", want, again)
		}
	}
	if got := forTickets.Value("Staging password", "maple42leaf"); got != "[REDACTED:password]" {
		t.Errorf("a field's value became %q", got)
	}
}

func TestPrivateKeysGoWholeAndLinesKeepTheirNumbers(t *testing.T) {
	t.Parallel()
	key := pemKey(t)
	lines := strings.Split(key, "\n")
	for name, written := range map[string]string{
		"plain":     key,
		"cut off":   strings.Join(lines[:3], "\n"),
		"escaped":   strings.Join(lines, `\n`),
		"one line":  strings.Join(lines, " "),
		"rewrapped": lines[0] + "\nMIIEv_QIBAD\nANBgk-qhkiG\n" + lines[len(lines)-1],
		"quoted":    strings.Join(lines, "\r\n> "),
		"in code":   strings.Join(lines, "\\n\" +\n\t\t\""),
		"encrypted": lines[0] + "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n\n" + strings.Join(lines[1:], "\n"),
	} {
		want := "before [REDACTED:private-key]" + strings.Repeat("\n", strings.Count(written, "\n")) + "\nand after"
		if got := redact.Credentials("before " + written + "\nand after"); got != want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestOrdinaryTextStays(t *testing.T) {
	t.Parallel()
	commit, id := generated(4, "0123456789abcdef", 40), "3f1c9a52-7be4-4d06-9c11-52aa0e7d81b3"
	for _, text := range []string{
		"Fixed the auth bug, " + commit, "AWS secret rotation landed in " + commit, "cache key: " + commit, "Bump the datadog agent: " + commit,
		"sourcegraph shows " + commit, "image@sha256:" + commit + commit[:24], "Idempotency key: " + id, "heroku request: " + id,
		"Issue key: SHOP-104233", "access: ORD-2031-00918273", "API, 2031-03-04T10:15:00Z", "at 1925078400000 and 20310304101500",
		"order 4012888888881882", "tracking 9400111899223197428490", "ORD-4012888888881881", "ratio 0.4012888888881881", "1234 5678 9012 3452",
		"40128888-8888-1881-8888-401288888888", "call +49 3012 3456 7890",
		"password = newPassword1", "password = password2", "password: DB_PASSWORD2", "password = ClientSecret",
		"password: required", "The password is incorrect.", "token = lexer.next2(input)", "password = request.form2", "secret: base64",
		"https://example.com:8443/users/a@example.com", "git@example.com:shop/api.git", "ssh://git@example.com:22/shop",
		"postgres://app:${DB_PASSWORD}@db/shop", "postgres://%s:%s@%s/db", "mysql://root:****@db", "curl -u $USER:$TOKEN https://ci",
		"Bearer authentication", "sk-learn-upgrade-2031-planning-notes", "ghp_" + strings.Repeat("x", 36), "key: log4j-slf4j-impl-2.17.1",
		"aws: src/main/java/com/shop/S3UploadsHandlers", `if line == "-----BEGIN PRIVATE KEY-----" { return parsePrivateKeyFromArmouredText(rest) }`,
		`{"password": "required"}`, `"password": "Password"`, "password=self.chosen", "password = supplied",
		"connect(password=supplied)", "DB_PASSWORD=$FROM_VAULT", "data:image/png;base64," + token(60) + "/EAAA" + token(30) + "+" + token(20),
		"mysql -u root -p orders", "mysql -u root -p$PASS", "docker run mysql -p3306:3306", "mysql -h db --protocol=tcp", "%s:%s@tcp(%s)/db", "root@tcp(db)/shop",
		"  password: required\n", "| Password | Required |", "Enter a password:\nNothing", "if password:\n    step2a()", "| password | varchar(255) |",
		"write to ada@example.com", "agentfleet:0a1b2c3d4e5f6071",
	} {
		if got := forTickets.Text(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestAddressesAndPatternsAreReplacedOnRequest(t *testing.T) {
	t.Parallel()
	r := redact.Redactor{Emails: true, Patterns: []redact.Pattern{{Kind: "customer", Match: regexp.MustCompile(`[A-Z]{4}\d*`)}}}
	got := r.Text("CUST42 (zoë.o'neil@mail.example.org) sent ghp_" + token(36))
	const want = "[REDACTED:customer] ([REDACTED:email]) sent [REDACTED:github-pat]"
	if got != want || r.Text(got) != want || r.Value("From", got) != want {
		t.Errorf("got %q, then %q and %q", got, r.Text(got), r.Value("From", got))
	}
	if kinds := strings.Join(redact.Kinds(got), " "); kinds != "customer email github-pat" {
		t.Errorf("the kinds are %q", kinds)
	}
}

func TestAReaderFindsSecretsOnTheEdgesOfItsBlocks(t *testing.T) {
	t.Parallel()
	const block, overlap = 1 << 20, 32 << 10
	secrets := pemKey(t) + "\npassword: maple42leaf\n"
	var text strings.Builder
	for _, at := range []int{block - overlap - 100, block - 100, 2*block - overlap - len(secrets) + 14} {
		text.WriteString(strings.Repeat("\n", at-text.Len()) + secrets)
	}
	text.WriteString(strings.Repeat("\n", 2*overlap))
	reader := redact.NewReader(strings.NewReader(text.String()))
	got, err := io.ReadAll(reader)
	want := strings.ReplaceAll(text.String(), secrets, redact.Credentials(secrets))
	if err != nil || string(got) != want || !reader.Replaced() {
		t.Errorf("read %d bytes with the markers %v, want %d; %v", len(got), redact.Kinds(string(got)), len(want), err)
	}
}

func TestAnEditGetsItsCredentialsBackOrIsRefused(t *testing.T) {
	t.Parallel()
	original := "old()\nA, B = 'ghp_" + token(36) + "', 'npm_" + token(36) + "'\n# the AWS half\n" + token(40) + "\nKEY = '''" + pemKey(t) + "'''\n"
	shown := redact.Credentials(original)
	if kinds := redact.Kinds(shown); len(kinds) != 4 {
		t.Fatalf("found %v", kinds)
	}
	edit := func(text string) string {
		return "import new\n" + strings.Replace(text, "old()", "new()", 1) + "end()\n"
	}
	if got, ok := redact.Restore(original, edit(shown)); !ok || got != edit(original) {
		t.Errorf("got %q, %v", got, ok)
	}
	if got, ok := redact.Restore(original, "A = getenv()\n"); !ok || got != "A = getenv()\n" {
		t.Errorf("an edit with no marker gave %q, %v", got, ok)
	}
	for why, edited := range map[string]string{
		"a marker is gone":        strings.Replace(shown, "[REDACTED:github-pat]", "", 1),
		"a marker has moved":      strings.Replace(shown, "A, B", "B, A", 1),
		"a secret would be shown": strings.Replace(shown, "# the AWS half\n", "", 1),
	} {
		if got, ok := redact.Restore(original, edited); ok {
			t.Errorf("%s, and it gave %q", why, got)
		}
	}
}

// BenchmarkText gives the same speed at both sizes, or else the time grows faster than the text.
func BenchmarkText(b *testing.B) {
	for name, piece := range map[string]string{
		"logs":              "2031-03-04T10:15:00Z INFO [auth] GET https://api.example.com/v1/keys request=9f2c41d07be85a36 token refreshed\n",
		"keys with no end":  "-----BEGIN PRIVATE KEY-----\n" + token(30) + "\n",
		"tokens in one run": "SK" + generated(5, "0123456789abcdef", 32),
		"settings":          "api_key=" + token(16) + " ",
	} {
		for _, size := range []int{64 << 10, 1 << 20} {
			text := strings.Repeat(piece, size/len(piece))
			b.Run(fmt.Sprintf("%s/%d", name, size), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					forTickets.Text(text)
				}
			})
		}
	}
}
