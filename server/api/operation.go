package api

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"agentfleet/protocol"
	"agentfleet/server/service"
)

// route describes an operation, for the server and for the OpenAPI document.
type route struct {
	id, pattern, summary string
	query                []parameter
	// role is set where the service needs more than a viewer for a GET, or more than a member for a POST.
	role protocol.Role
	// creates makes the status of a success 201 instead of 200.
	creates bool
	// idempotent makes the operation take an Idempotency-Key header.
	idempotent bool
	// maxBody limits the request's body. Zero means maxValueBytes.
	maxBody int64

	// declareHandler fills in the remaining fields.
	body, reply reflect.Type
	serve       func(request) error
}

// leastRole is checked before the body is read, so that a caller learns of a missing role first.
func (rt route) leastRole() protocol.Role {
	if strings.HasPrefix(rt.pattern, http.MethodGet) {
		return cmp.Or(rt.role, protocol.Viewer)
	}
	return cmp.Or(rt.role, protocol.Member)
}

func (rt route) status() int {
	if rt.creates {
		return http.StatusCreated
	}
	return http.StatusOK
}

// parameter is a query parameter. Its schema is JSON Schema text.
type parameter struct{ name, schema, description string }

// none is the body of an operation that takes no body.
type none struct{}

// request is an authenticated HTTP request, with what is needed to answer it.
type request struct {
	*http.Request
	Config
	w   http.ResponseWriter
	ctx context.Context
	who service.Principal
	// id is the {id} of the path.
	id string
	// idempotencyKey is set by declareWithBody, for an idempotent route.
	idempotencyKey string
}

func (r request) query(p parameter) string { return r.URL.Query().Get(p.name) }

// routes has every declared operation. Only the initialization of package variables adds to it.
var routes []route

// declareHandler declares an operation that reads its own body and writes its own reply.
// serve must not return an error after it has written anything.
func declareHandler[Body, Reply any](rt route, serve func(request) error) operation[Body, Reply] {
	rt.body, rt.reply, rt.serve = reflect.TypeFor[Body](), reflect.TypeFor[Reply](), serve
	routes = append(routes, rt)
	method, path, _ := strings.Cut(rt.pattern, " ")
	return operation[Body, Reply]{method: method, path: path}
}

// declare declares an operation that takes no body.
func declare[Reply any](rt route, call func(request) (Reply, error)) operation[none, Reply] {
	return declareHandler[none, Reply](rt, func(r request) error {
		value, err := call(r)
		if err != nil {
			return err
		}
		return reply(r.w, rt.status(), value)
	})
}

// declareWithBody declares an operation that takes one JSON object.
func declareWithBody[Body, Reply any](rt route, call func(request, Body) (Reply, error)) operation[Body, Reply] {
	return declareHandler[Body, Reply](rt, func(r request) error {
		body, err := decode[Body](r, cmp.Or(rt.maxBody, maxValueBytes))
		if err == nil && rt.idempotent {
			r.idempotencyKey, err = readIdempotencyKey(r)
		}
		if err != nil {
			return err
		}
		value, err := call(r, body)
		if err != nil {
			return err
		}
		return reply(r.w, rt.status(), value)
	})
}

// declareList declares a list that the service reads a page at a time.
func declareList[Item any](rt route, call func(request, protocol.Page) ([]Item, error)) operation[none, []Item] {
	return declareHandler[none, []Item](rt, func(r request) error {
		return replyPage(r, func(page protocol.Page) ([]Item, error) { return call(r, page) })
	})
}

// declareWholeList declares a list that the service reads whole. The API cuts the page out of it.
func declareWholeList[Item any](rt route, call func(request) ([]Item, error)) operation[none, []Item] {
	return declareHandler[none, []Item](rt, func(r request) error {
		items, err := call(r)
		if err != nil {
			return err
		}
		return replyPage(r, func(page protocol.Page) ([]Item, error) {
			rest := items[min(page.Offset, len(items)):]
			return rest[:min(page.Limit, len(rest))], nil
		})
	})
}

// operation is what the client needs to call a route. The type parameters make the compiler check that the
// client uses the server's types.
type operation[Body, Reply any] struct{ method, path string }

// at fills in the wildcards of the path, in order.
func (o operation[Body, Reply]) at(values ...string) operation[Body, Reply] {
	for _, value := range values {
		before, rest, _ := strings.Cut(o.path, "{")
		_, after, _ := strings.Cut(rest, "}")
		o.path = before + url.PathEscape(value) + after
	}
	return o
}

// with adds a query parameter.
func (o operation[Body, Reply]) with(p parameter, value string) operation[Body, Reply] {
	separator := "?"
	if strings.Contains(o.path, "?") {
		separator = "&"
	}
	o.path += separator + p.name + "=" + url.QueryEscape(value)
	return o
}

func (o operation[Body, Reply]) page(offset, limit int) operation[Body, Reply] {
	return o.with(limitParameter, strconv.Itoa(limit)).with(offsetParameter, strconv.Itoa(offset))
}
