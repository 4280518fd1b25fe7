package config

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
)

var errPort = errors.New("needs a port from 1 to 65535 after the colon, or no colon")

// badPort also catches an empty one, as an unset variable leaves it in a generated file. Go would send
// the request, key and all, to whatever listens on the scheme's usual port.
func badPort(address *url.URL) bool {
	if address.Port() == "" {
		return strings.HasSuffix(address.Host, ":")
	}
	port, err := strconv.ParseUint(address.Port(), 10, 16)
	return err != nil || port == 0
}
