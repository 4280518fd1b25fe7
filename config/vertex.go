package config

import (
	"errors"
	"regexp"
	"strings"

	"agentfleet/protocol"
)

// vertexHost matches an address of Vertex up to its path.
var vertexHost = regexp.MustCompile(`(?i)^https?://([^/]+-)?aiplatform\.([^/]+\.)?googleapis\.com(:\d+)?`)

// afterLocation matches what an address has after its location.
var afterLocation = regexp.MustCompile(`/(publishers|endpoints)(/.*)?$`)

// vertexURL makes an address of Vertex end at the publisher's models, whether it was cut off after the location or
// names one model and its method. It leaves any other address as it is.
func vertexURL(base, publisher string) (string, error) {
	host := vertexHost.FindString(base)
	if (protocol.Provider{BaseURL: base}).Cloud() != protocol.CloudVertex {
		if host != "" {
			return "", errors.New("needs the project and the location at Vertex, as in https://aiplatform.googleapis.com/v1/projects/PROJECT/locations/global")
		}
		return base, nil
	}
	if path, unversioned := strings.CutPrefix(base, host+"/projects/"); unversioned {
		base = host + "/v1/projects/" + path
	}
	return afterLocation.ReplaceAllString(base, "") + "/publishers/" + publisher + "/models", nil
}
