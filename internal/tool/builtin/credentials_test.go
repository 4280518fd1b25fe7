//go:build unix

package builtin_test

import (
	"strings"
	"testing"
)

func TestCredentialFilesAreHiddenByName(t *testing.T) {
	t.Parallel()
	hidden := []string{
		"agentfleet.yaml", "fleet/AgentFleet.yml", "agentfleet.yaml.bak", ".ssh/config", "me/.AWS/credentials", ".netrc", "web/.npmrc", ".git-credentials",
		".kube/config", ".docker/config.json", ".config/gh/hosts.yml", "deploy/id_ed25519_ci", "tls/site.KEY", "store.p12", ".pgpass~", "terraform.tfstate.backup",
	}
	visible := []string{".docker/Dockerfile", "config.json", "credentials/credentials.go", "id_rsa.pub", "keys.go"}
	p := newProject(t, `git init -q; put() { mkdir -p $(dirname $1); echo $2 > $1; }
		for f in `+strings.Join(hidden, " ")+`; do put $f $S; done; for f in `+strings.Join(visible, " ")+`; do put $f code; done; commit first`)
	p.gives("files.list", `{}`, `{"files":["`+strings.Join(visible, `","`)+`"],"total":5,"truncated":false}`)
	p.gives("files.search", `{"pattern":"made-up"}`, `{"matches":[],"truncated":false}`)
	p.shows("git.diff", `{"last":1}`, "+code", "agentfleet.yaml")
	for _, path := range hidden {
		p.refuses("files.read", `{"path":"`+path+`"}`, "hidden")
		p.refuses("files.write", `{"path":"`+path+`","content":""}`, "hidden")
	}
}

// withCredentials has a private key under an innocent name, and a source file with a token. Each line of both holds Zq7x.
const withCredentials = `key() { echo '-----BEGIN PRIVATE KEY-----'; for n in 1 2 3 4 5 $1 7 8; do echo "MIIEv${n}Zq7xIBADANBgkqhkiG9w0BAQEFAASC"; done; echo '-----END PRIVATE KEY-----'; }
	T=glpat-; T=${T}Zq7x2Lm9Rt4Vb8Nc1Kd5; key 6 > notes.txt; printf 'import os\nTOKEN = "%s"\nrun()\n' $T > app.py
`

func TestFilesHaveCredentialsReplaced(t *testing.T) {
	t.Parallel()
	p := newProject(t, withCredentials+`{ printf '\377\376'; iconv -t UTF-16LE app.py; } > wide.txt`)
	for _, path := range []string{"app.py", "wide.txt"} {
		p.gives("files.read", `{"path":"`+path+`"}`, "import os\nTOKEN = \"[REDACTED:gitlab-pat]\"\nrun()\n")
	}
	p.gives("files.read", `{"path":"notes.txt","start_line":3,"end_line":4,"line_numbers":true}`, "3\t\n4\t\n")
	p.gives("files.search", `{"pattern":"Zq7x"}`, `{"matches":[],"truncated":false}`)
	p.shows("files.search", `{"pattern":"TOKEN|MII|BEGIN"}`, `"line":2,"text":"TOKEN = \"[REDACTED:gitlab-pat]\""`, "!Zq7x")
}

func TestAMarkerIsNeverWrittenOverTheRealValue(t *testing.T) {
	t.Parallel()
	p := newProject(t, withCredentials).agent()
	want := strings.Replace(p.sh("cat app.py"), "run()", "run(fast)", 1)
	p.shows("files.read", `{"path":"app.py"}`)
	p.refuses("files.write", `{"path":"app.py","content":"OTHER = \"[REDACTED:gitlab-pat]\"\n"}`, "would lose or reveal")
	for _, call := range []string{"run(slow)", "run(fast)"} {
		p.shows("files.write", `{"path":"app.py","content":"import os\nTOKEN = \"[REDACTED:gitlab-pat]\"\n`+call+`\n"}`)
	}
	p.equal(p.sh("cat app.py"), want)
}
