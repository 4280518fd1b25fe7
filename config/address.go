package config

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
)

var (
	errNotWeb = errors.New("must be an address that starts with https:// or http://")
	errPort   = errors.New("needs a port from 1 to 65535 after the colon, or no colon")
)

// webAddress parses an http or https URL. Its errors are worded to follow the key's name in a message. They never
// quote the text, which may contain a password.
func webAddress(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return nil, errNotWeb
	}
	// An unset variable leaves an empty port in a generated file. Go would send the request, with its API key, to whatever
	// listens on the scheme's default port.
	if address.Port() != "" || strings.HasSuffix(address.Host, ":") {
		if port, err := strconv.ParseUint(address.Port(), 10, 16); err != nil || port == 0 {
			return nil, errPort
		}
	}
	return address, nil
}

// webOrigin parses an address that has only a scheme and a host, and normalises it as a browser does.
func webOrigin(text string) (origin string, ok bool) {
	origin = strings.ToLower(strings.TrimRight(text, "/"))
	address, err := webAddress(origin)
	return origin, err == nil && origin == address.Scheme+"://"+address.Host
}
