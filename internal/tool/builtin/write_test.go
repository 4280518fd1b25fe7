//go:build unix

package builtin_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"agentfleet/internal/tool"
	"agentfleet/protocol"
)

func TestAgentsThatEditOneFileLoseNoEdit(t *testing.T) {
	t.Parallel()
	p := newProject(t, "mkdir sub; printf 0 > sub/count")
	var running sync.WaitGroup
	for i := range 10 {
		agent, name := p.agent(), "sub/count"
		// Half of them reach the file through a resource inside the other.
		if i%2 == 0 {
			agent, name = p.granting(protocol.Resource{Path: filepath.Join(p.dir, "sub"), Writable: true}).agent(), "count"
		}
		running.Go(func() {
			for range 100 {
				count, _ := strconv.Atoi(agent.text("files.read", `{"path":"`+name+`"}`))
				if _, err := agent.call("files.write", fmt.Sprintf(`{"path":%q,"content":"%d"}`, name, count+1)); err == nil {
					return
				}
			}
		})
	}
	running.Wait()
	p.equal(p.sh("find . -type f; cat sub/count"), "./sub/count\n10")
}

func TestAnAgentReplacesOnlyWhatItHasSeen(t *testing.T) {
	t.Parallel()
	const read, write = `{"path":"a"}`, `{"path":"./a","content":"mine"}`
	p := newProject(t, "echo old > a").agent()
	p.refuses("files.write", write, "you have not read it")
	p.text("files.read", read)
	p.sh("echo new > a")
	p.refuses("files.write", write, "read it again")
	p.equal(p.text("files.read", read), "new\n")
	p.text("files.write", write)
	p.text("files.write", write)
	p.sh("rm a")
	p.refuses("files.write", write, "someone else removed it")
	p.text("files.write", write)

	unable := p.agent()
	unable.scope.Grant.Tools, unable.scope.Submitted = []string{"files.write"}, time.Now().Add(-time.Hour)
	unable.refuses("files.write", write, "after this work started")
	p.sh("touch -t 202001010000 a")
	unable.text("files.write", write)
}

func TestAWriteThatIsMadeAgainFindsItsOwnContent(t *testing.T) {
	t.Parallel()
	p := newProject(t, "printf mine > a; printf theirs > b").agent()
	write := p.bind("files.write")
	for name, accepted := range map[string]bool{"a": true, "b": false} {
		_, err := write.Run(t.Context(), tool.Call{Arguments: json.RawMessage(`{"path":"` + name + `","content":"mine"}`), ByModel: true, Repeated: true})
		p.equal(err == nil, accepted)
	}
}

func TestAWriteWaitsForAnotherProcessUntilThatDies(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	holder := exec.Command("perl", "-e", `open F, ">", ".env.agentfleet-lock"; flock F, 2; $| = 1; print "locked"; sleep 600`)
	holder.Dir = p.dir
	said, err := holder.StdoutPipe()
	if err := errors.Join(err, holder.Start()); err != nil {
		t.Fatal(err)
	}
	_, _ = said.Read(make([]byte, 1))
	write := p.bind("files.write")
	brief, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	_, err = write.Run(brief, tool.Call{Arguments: json.RawMessage(`{"path":"a","content":""}`)})
	p.equal(errors.Is(err, context.DeadlineExceeded), true)
	p.equal(holder.Process.Kill(), nil)
	_ = holder.Wait()
	p.text("files.write", `{"path":"b","content":""}`)
	p.equal(p.sh("ls -A"), "b\n")
}
