package provider

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/sjson"

	"agentfleet/protocol"
)

const (
	messagesPath  = "/v1/messages"
	versionHeader = "Anthropic-Version"
)

// addressToVertex turns a request of the Messages API into Vertex's form, which has the model in the path and the
// version in the body. It leaves a request to any other provider as it is. The SDK's package for this would link
// Google's client libraries.
func addressToVertex(request *http.Request, to *protocol.Model) error {
	models, isMessage := strings.CutSuffix(request.URL.EscapedPath(), messagesPath)
	if !isMessage || !strings.HasSuffix(models, "/models") || to.Provider.Cloud() != protocol.CloudVertex {
		return nil
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return err
	}
	if body, err = sjson.DeleteBytes(body, "model"); err != nil {
		return err
	}
	if body, err = sjson.SetBytes(body, "anthropic_version", request.Header.Get(versionHeader)); err != nil {
		return err
	}
	request.Header.Del(versionHeader)
	// A caller may choose the model's id, which must not lead to another path.
	request.URL.RawPath = models + "/" + url.PathEscape(to.ID) + ":rawPredict"
	request.URL.Path = strings.TrimSuffix(request.URL.Path, messagesPath) + "/" + to.ID + ":rawPredict"
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return nil
}
