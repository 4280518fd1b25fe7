// Package format holds a store of each released format, as Redis and as the embedded engine wrote it,
// and tests that this release reads all of it and finishes its work.
//
// Run the tests with -write=NAME to add today's format under testdata/NAME. The copy of a released format never changes.
package format

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"agentfleet/e2e/rig"
	"agentfleet/internal/store/engine"
	"agentfleet/internal/store/engine/bolt"
	"agentfleet/internal/store/engine/redis"
)

var write = flag.String("write", "", "add today's format under testdata with this name")

// backend opens an engine on a copy of a stored file, or on nothing. save returns the file's current content.
type backend func(t *testing.T, stored []byte) (records engine.Engine, save func() []byte)

func openBolt(t *testing.T, stored []byte) (engine.Engine, func() []byte) {
	path := filepath.Join(t.TempDir(), "store.db")
	check(t, os.WriteFile(path, stored, 0o600))
	records, err := bolt.Open(path)
	check(t, err)
	t.Cleanup(func() { records.Close() })
	return records, func() []byte { return read(t, path) }
}

func openRedis(t *testing.T, stored []byte) (engine.Engine, func() []byte) {
	dir := rig.Dir(t)
	path := filepath.Join(dir, "dump.rdb")
	if stored != nil {
		check(t, os.WriteFile(path, stored, 0o600))
	}
	// Redis loads a dump only while its append-only file is off.
	server := rig.StartRedis(t, rig.RedisOptions{Config: []string{fmt.Sprintf("dir %q", dir), "appendonly no"}})
	server.Do("CONFIG", "SET", "appendonly", "yes")
	records, err := redis.Open(t.Context(), redis.Config{URL: server.URL(), Log: logTo(t)})
	check(t, err)
	t.Cleanup(func() { records.Close() })
	return records, func() []byte {
		rig.Eventually(t, "Redis to write a dump", func() bool { _, err := server.Try("SAVE"); return err == nil })
		return read(t, path)
	}
}

func TestReleasedFormatsOpenWhole(t *testing.T) {
	for name, open := range map[string]backend{"bolt": openBolt, "redis": openRedis} {
		if *write != "" {
			writeFixture(t, filepath.Join("testdata", *write, name), open)
		}
		files, err := filepath.Glob(filepath.Join("testdata", "*", name+".gz"))
		if err != nil || len(files) == 0 {
			t.Fatalf("no stored formats for %s: %v", name, err)
		}
		for _, file := range files {
			t.Run(file, func(t *testing.T) {
				t.Parallel()
				records, _ := open(t, unzip(t, file))
				f := newFleet(t, records)
				expectWithin(t, "", read(t, file[:len(file)-len(".gz")]+".json"), f.everything())
				f.finishAll()
			})
		}
	}
}

func writeFixture(t *testing.T, stem string, open backend) {
	t.Run("write "+stem, func(t *testing.T) {
		records, save := open(t, nil)
		f := newFleet(t, records)
		f.leaveWorkInEveryState()
		check(t, os.MkdirAll(filepath.Dir(stem), 0o755))
		check(t, os.WriteFile(stem+".json", f.everything(), 0o644))
		var zipped bytes.Buffer
		zipper := gzip.NewWriter(&zipped)
		_, err := zipper.Write(save())
		check(t, err)
		check(t, zipper.Close())
		check(t, os.WriteFile(stem+".gz", zipped.Bytes(), 0o644))
	})
}

// expectWithin checks that all of want is in got, which may have gained fields.
func expectWithin(t *testing.T, path string, want, got json.RawMessage) {
	t.Helper()
	var wantFields, gotFields map[string]json.RawMessage
	var wantItems, gotItems []json.RawMessage
	switch {
	case want[0] == '{' && json.Unmarshal(want, &wantFields) == nil && json.Unmarshal(got, &gotFields) == nil:
		for name, value := range wantFields {
			expectWithin(t, path+"."+name, value, gotFields[name])
		}
	case want[0] == '[' && json.Unmarshal(want, &wantItems) == nil && json.Unmarshal(got, &gotItems) == nil && len(wantItems) == len(gotItems):
		for i := range wantItems {
			expectWithin(t, fmt.Sprintf("%s[%d]", path, i), wantItems[i], gotItems[i])
		}
	case !bytes.Equal(want, got):
		t.Errorf("%s was stored as %.200s and reads as %.200s", path, want, got)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return data
}

func unzip(t *testing.T, path string) []byte {
	t.Helper()
	unzipped, err := gzip.NewReader(bytes.NewReader(read(t, path)))
	check(t, err)
	data, err := io.ReadAll(unzipped)
	check(t, err)
	return data
}
