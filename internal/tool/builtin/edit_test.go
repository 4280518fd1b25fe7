package builtin_test

import (
	"testing"
)

func TestAnEditNeedsNoReadAndKeepsTheFilesMode(t *testing.T) {
	t.Parallel()
	p := newProject(t, `printf '\357\273\277one\r\ntwo\r\n' > run.bat; chmod 750 run.bat`).agent()
	p.gives("files.edit", `{"path":"run.bat","old_string":"two\n","new_string":"2\n3\n"}`, `{"path":"run.bat","replaced":1,"line":2}`)
	p.equal(p.sh("cat run.bat; find run.bat -perm 750"), "\ufeffone\r\n2\r\n3\r\nrun.bat\n")
}

func TestAnEditCountsAsAReadOnlyOfWhatWasRead(t *testing.T) {
	t.Parallel()
	p := newProject(t, "echo one > read.txt; echo one > unread.txt").agent()
	p.text("files.read", `{"path":"read.txt"}`)
	for _, name := range []string{"read.txt", "unread.txt"} {
		p.text("files.edit", `{"path":"`+name+`","old_string":"one","new_string":"two"}`)
	}
	p.text("files.write", `{"path":"read.txt","content":"three"}`)
	p.refuses("files.write", `{"path":"unread.txt","content":"three"}`, "you have not read it")
}

func TestAnEditReachesOnlyWhatAWriteDoes(t *testing.T) {
	t.Parallel()
	p := newProject(t, `git init -q; echo one $S > .env; echo one > .gitignore; echo one $S > one; ln -s ../outside.txt link; printf 'one\0' > binary`).agent()
	for name, why := range map[string]string{
		".env": "is hidden", "one": "is hidden", "link": "leads outside", "../outside.txt": "outside the folder",
		".gitignore": "may not be changed", "binary": "binary or UTF-16", "absent": "no such file",
	} {
		p.refuses("files.edit", `{"path":"`+name+`","old_string":"one","new_string":"two"}`, why)
	}
}
