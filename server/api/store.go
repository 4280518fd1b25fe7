package api

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"time"

	"agentfleet/protocol"
)

// backupFile is the reply that is a backup, and not JSON.
type backupFile struct{}

const (
	backupMedia = "application/gzip"
	storePaths  = "/v1/store/"
)

var getBackup = declareHandler[none, backupFile](route{
	id: "getBackup", pattern: "GET /v1/store/backup", summary: "Download a backup of the embedded store, while work goes on", role: protocol.Admin,
}, func(r request) error {
	out := &download{to: r.w}
	err := r.Service.Backup(r.ctx, r.who, out)
	if err != nil && out.begun {
		// Only a broken connection tells the client that the file is not whole.
		panic(http.ErrAbortHandler)
	}
	return err
})

// download gives up on a client that stops reading, since the store can reuse no page while a backup is open.
type download struct {
	to    http.ResponseWriter
	begun bool
}

func (d *download) Write(data []byte) (int, error) {
	if !d.begun {
		d.to.Header().Set("Content-Type", backupMedia)
	}
	d.begun = true
	if err := http.NewResponseController(d.to).SetWriteDeadline(time.Now().Add(time.Minute)); err != nil {
		return 0, err
	}
	return d.to.Write(data)
}

var compactStore = declare(route{
	id: "compactStore", pattern: "POST /v1/store/compact", summary: "Give the embedded store's free space back to the disk", role: protocol.Admin,
}, func(r request) (protocol.Compacted, error) { return r.Service.Compact(r.ctx, r.who) })

// Backup fills a file with a backup, and returns its size. It starts again if the fleet's host exits meanwhile.
func (c *Client) Backup(ctx context.Context, file *os.File) (int64, error) {
	return withRetries(ctx, c, func() (int64, error) {
		if err := file.Truncate(0); err != nil {
			return 0, err
		}
		reply, err := c.send(ctx, getBackup.method, getBackup.path, nil, nil)
		if err != nil {
			return 0, err
		}
		defer reply.Close()
		size, err := io.Copy(io.NewOffsetWriter(file, 0), reply)
		if _, fromDisk := errors.AsType[*fs.PathError](err); err != nil && !fromDisk {
			return 0, c.lost(err)
		}
		return size, err
	})
}

// Compact compacts the embedded store. Doing so twice does no harm, so the request is repeated if the fleet's host exits meanwhile.
func (c *Client) Compact(ctx context.Context) (protocol.Compacted, error) {
	return withRetries(ctx, c, func() (protocol.Compacted, error) { return post(ctx, c, compactStore, none{}) })
}
