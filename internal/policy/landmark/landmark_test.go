//go:build unix

package landmark_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"agentfleet/internal/policy/landmark"
	"agentfleet/protocol"
)

const folders = `
commit() { git -C $1 add -A; git -C $1 commit -qm "$1" --allow-empty; }
git init -q service; mkdir service/src service/out; touch service/README.md service/go.mod service/src/main.go; commit service
git clone -q service behind; touch service/NEWS service/out/ignored; echo out > service/.git/info/exclude; commit service
git clone -q --depth 1 "file://$PWD/service" shallow; git clone -q --no-checkout service bare
cp -r service exported; rm -rf exported/.git
git init -q other; touch other/README.md other/go.mod; commit other
git init -q history; commit history
mkdir empty mounted mounted/lost+found notes; touch notes/README.md
`

func TestAWorkersFolderIsComparedWithTheDispatchers(t *testing.T) {
	t.Parallel()
	sh := exec.Command("sh", "-ec", folders)
	sh.Dir, sh.Env = t.TempDir(), []string{"PATH=" + os.Getenv("PATH"), "GIT_AUTHOR_NAME=a", "GIT_COMMITTER_NAME=a", "EMAIL=a@example.com"}
	if output, err := sh.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	const same = "<nil>"
	for _, c := range []struct {
		dispatcher, worker string
		writable           bool
		want               string
	}{
		{"service", "behind", false, same},
		{"service", "shallow", false, same},
		{"shallow", "behind", false, same},
		{"service", "exported", false, same},
		{"service/src", "exported/src", false, same},
		{"service/out", "notes", true, same},
		{"history", "history", false, same},
		{"empty", "empty", true, same},
		{"absent", "empty", true, same},
		{"absent", "notes", false, same},
		{"empty", "empty", false, "is empty"},
		{"notes", "mounted", true, "is empty"},
		{"service", "bare", false, "is empty"},
		{"service", "other", true, "holds another repository"},
		{"service", "notes", false, "it lacks NEWS, go.mod, src"},
		{"history", "empty", false, "it lacks .git"},
	} {
		err := landmark.Check(t.Context(), protocol.Resource{
			Path: filepath.Join(sh.Dir, c.worker), Writable: c.writable, Landmarks: landmark.Of(t.Context(), filepath.Join(sh.Dir, c.dispatcher)),
		})
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
