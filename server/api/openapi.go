package api

import (
	_ "embed"
	"net/http"
)

// document is written by this package's tests, from the routes and the types that they take and give.
//
//go:embed openapi.json
var document []byte

func serveDocument(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "application/json")
	w.Write(document)
	return nil
}
