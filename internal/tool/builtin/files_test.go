//go:build unix

package builtin_test

import "testing"

// withSecrets has each kind of hidden file, and links to them.
const withSecrets = `mkdir -p src keys .agentfleet
	printf 'keys/\n*.pem\n' > .gitignore; echo code > src/main.go; echo KEY= > .env.example
	for f in .env .env.local src/prod.env src/.ENV .envrc keys/id src/tls.pem .agentfleet/state; do echo $S > $f; done
	ln -s .env to-env; ln -s keys to-keys; ln -s src/tls.pem to-pem; ln -s ../outside.txt to-outside; ln -s .. up; ln -s src/main.go to-code
`

func TestHiddenFilesAreHiddenFromEveryFileTool(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{"no repository": "", "untracked": "git init -q", "committed": "git init -q; commit first"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, withSecrets+script)
			p.gives("files.list", `{}`, `{"files":[".env.example",".gitignore","src/main.go"],"total":3,"truncated":false}`)
			p.gives("files.search", `{"pattern":"made-up"}`, `{"matches":[],"truncated":false}`)
			p.gives("files.search", `{"pattern":".","path":"to-keys"}`, `{"matches":[],"truncated":false}`)
			for _, path := range []string{"src/main.go", "./src/../src/main.go", "to-code", p.dir + "/src/main.go"} {
				p.gives("files.read", `{"path":"`+path+`"}`, "code\n")
			}
			for why, paths := range map[string][]string{
				"hidden":  {".env", ".env.local", "src/prod.env", "src/.ENV", ".envrc", "keys/id", "src/tls.pem", ".agentfleet/state", ".git/config", "to-env", "to-pem", "to-keys/id"},
				"outside": {"../outside.txt", "src/../../outside.txt", p.dir + "/../outside.txt", "to-outside", "up/outside.txt"},
			} {
				for _, path := range paths {
					p.refuses("files.read", `{"path":"`+path+`"}`, why)
					p.refuses("files.write", `{"path":"`+path+`","content":""}`, `"`)
				}
			}
			p.equal(p.sh(`grep -L $S .env keys/id src/tls.pem .agentfleet/state ../outside.txt || true`), "")
		})
	}
}

func TestReadingOddFiles(t *testing.T) {
	t.Parallel()
	p := newProject(t, `printf 'a\r\nb\nc' > lines; : > empty; printf 'a\0b' > binary; mkfifo pipe; mkdir dir
		printf '\377\376h\0i\0' > utf16; printf '\357\273\277caf\351' > marked
		yes "$(printf '%01023d' 0)" | head -n 4100 > long; head -c 5000000 /dev/zero | tr '\0' x > wide`)
	p.gives("files.read", `{"path":"lines"}`, "a\r\nb\nc")
	p.gives("files.read", `{"path":"lines","start_line":2,"end_line":2,"line_numbers":true}`, "2\tb\n")
	p.gives("files.read", `{"path":"lines","start_line":3,"end_line":99}`, "c")
	p.gives("files.read", `{"path":"empty"}`, "")
	p.gives("files.read", `{"path":"utf16"}`, "hi")
	p.gives("files.read", `{"path":"marked"}`, "caf\uFFFD")
	p.shows("files.read", `{"path":"long"}`, "start_line 4097]")
	p.refuses("files.read", `{"path":"lines","start_line":4}`, "last line is 3")
	p.refuses("files.read", `{"path":"lines","start_line":3,"end_line":2}`, "before start_line")
	for path, why := range map[string]string{"binary": "binary", "pipe": "a pipe", "dir": "a folder", "none": "no such file", "wide": "longer than 4 MiB"} {
		p.refuses("files.read", `{"path":"`+path+`"}`, why)
	}
	p.refuses("files.write", `{"path":"pipe","content":""}`, "a pipe")
	p.refuses("files.write", `{"path":"dir","content":""}`, "a folder")
	p.shows("files.search", `{"pattern":"^a"}`, `[{"path":"lines","line":1,"text":"a"}]`, `wide\" is longer`, "!binary")
}

func TestListingAndSearching(t *testing.T) {
	t.Parallel()
	p := newProject(t, `git init -q; mkdir -p src/deep; echo 'x < Sum(1)' > src/a.go; printf 'one\nsum(1)\n' > src/deep/b.ts; echo > ':odd *.md'`)
	for arguments, want := range map[string]string{
		`{"depth":1}`:                      `[":odd *.md","src/"],"total":2`,
		`{"path":"src/","depth":1}`:        `["src/a.go","src/deep/"]`,
		`{"glob":"*.{go,ts}","limit":1}`:   `["src/a.go"],"total":2,"truncated":true`,
		`{"glob":"src/**/[a-b].ts"}`:       `["src/deep/b.ts"]`,
		`{"path":"src","glob":"deep/*.*"}`: `["src/deep/b.ts"]`,
		`{"path":":odd *.md"}`:             `[":odd *.md"]`,
	} {
		p.shows("files.list", arguments, want)
	}
	p.refuses("files.list", `{"glob":"*.{go"}`, "not a glob")
	p.gives("files.search", `{"pattern":"sum(","literal":true,"ignore_case":true,"limit":1}`,
		`{"matches":[{"path":"src/a.go","line":1,"text":"x < Sum(1)"}],"truncated":true}`)
	p.gives("files.search", `{"pattern":"^s.m","limit":1}`, `{"matches":[{"path":"src/deep/b.ts","line":2,"text":"sum(1)"}],"truncated":false}`)
	p.refuses("files.search", `{"pattern":"sum("}`, "set literal")
}

func TestWritingKeepsTheModeAndLeavesNothingElse(t *testing.T) {
	t.Parallel()
	p := newProject(t, `echo old > run.sh; chmod 750 run.sh; ln run.sh ../same-file`)
	for range 2 {
		p.gives("files.write", `{"path":"a/b/c.txt","content":"é\n"}`, `{"path":"a/b/c.txt","bytes":3}`)
		p.shows("files.write", `{"path":"run.sh","content":"new\n"}`)
	}
	p.equal(p.sh(`cat a/b/c.txt run.sh ../same-file; find . -type f | sort; find . -type f -perm 750`), "é\nnew\nold\n./a/b/c.txt\n./run.sh\n./run.sh\n")
}
