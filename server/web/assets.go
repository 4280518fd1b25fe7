package web

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"agentfleet/internal/output/report"
)

//go:embed templates static
var files embed.FS

// joined gives the static files that match a pattern as one text, in the order of their names.
func joined(pattern string) string {
	var all strings.Builder
	names, _ := fs.Glob(files, "static/"+pattern) // Neither listing nor reading embedded files can fail.
	for _, name := range names {
		text, _ := files.ReadFile(name)
		all.Write(text)
	}
	return all.String()
}

// The pages load one stylesheet and one script. The stylesheet ends with the rules that a batch's page shares with the HTML report.
var (
	stylesheet = sync.OnceValue(func() string { return joined("*.css") + report.BriefingCSS })
	script     = sync.OnceValue(func() string { return joined("*.js") })
)

// assetVersion lets browsers keep the stylesheet and the script until they change.
var assetVersion = sync.OnceValue(func() string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(script()+stylesheet()))) })

func (v *visit) asset() error {
	v.w.Header().Set("Cache-Control", "no-cache")
	// During an upgrade, an older dispatcher may be asked for a newer one's version.
	if v.FormValue("v") == assetVersion() {
		v.w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	switch name := v.PathValue("name"); name {
	case "app.css":
		http.ServeContent(v.w, v.Request, name, time.Time{}, strings.NewReader(stylesheet()))
	case "app.js":
		http.ServeContent(v.w, v.Request, name, time.Time{}, strings.NewReader(script()))
	default:
		http.ServeFileFS(v.w, v.Request, files, "static/"+url.PathEscape(name))
	}
	return nil
}
