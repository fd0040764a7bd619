package nhsp

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/legacy"
)

// Every answer must be one that the file describes, and every answer that it describes must be seen.
func TestOpenAPIFileDescribesTheServer(t *testing.T) {
	t.Parallel()
	spec, err := openapi3.NewLoader().LoadFromFile("../../../../../docs/reference/nhsp.openapi.yaml")
	must(t, err)
	router, err := legacy.NewRouter(spec) // validates the file too
	must(t, err)
	unseen := map[string]bool{}
	for _, path := range spec.Paths.Map() {
		for _, operation := range path.Operations() {
			for status := range operation.Responses.Map() {
				unseen[operation.OperationID+" "+status] = true
			}
		}
	}
	observe := func(request *http.Request, r reply) {
		route, parameters, err := router.FindRoute(request)
		must(t, err)
		options := &openapi3filter.Options{IncludeResponseStatus: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}
		input := &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: route, Options: options}
		if request.GetBody != nil {
			request.Body, _ = request.GetBody()
		}
		if err := openapi3filter.ValidateRequest(t.Context(), input); r.status == 200 && err != nil || r.status == 400 && err == nil {
			t.Errorf("%s %s got %d, but the file says: %v", request.Method, request.URL, r.status, err)
		}
		must(t, openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: input, Status: r.status, Header: r.header, Body: io.NopCloser(bytes.NewReader(r.body)), Options: options,
		}))
		delete(unseen, fmt.Sprint(route.Operation.OperationID, " ", r.status))
	}

	f := newFixture(t, func(s *setup) { s.timeouts.queue = time.Millisecond })
	open := newFixture(t, func(s *setup) { s.node.TokenFile = "" })
	f.observe, open.observe = observe, observe
	each := func(f *fixture, status int, headers ...string) {
		for _, request := range [][2]string{
			{"POST /record", postBody(1, 10)},
			{"GET /sync/snapshot?since=1"},
			{"GET /sync/events?since=0&limit=5&types=create,delete"},
			{"DELETE /record/" + hexID(1)},
		} {
			if r := f.do(request[0], request[1], headers...); r.status != status {
				t.Errorf("%s gave %d %s, want %d", request[0], r.status, r.body, status)
			}
		}
	}
	each(f, 200)
	each(f, 401, "Authorization", "")
	each(open, 200, "Authorization", "")
	each(open, 403, "Origin", "https://page.example")
	f.do("GET /sync/snapshot?since=x", "")
	f.do("GET /sync/events?limit=0", "")
	f.do("POST /record", postBody(1, 0))
	f.do("DELETE /record/xyz", "")
	f.do("POST /record", postBody(1, 256<<10+1))
	var late reply
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, overPipes, func(s *setup) { s.timeouts.stall = time.Second })
		late = f.want(f.read(nil, f.response(f.dial("POST /record", 10))), 408, "timeout")
	})
	observe(httptest.NewRequest("POST", "/record", nil), late)
	f.stopHub()
	must(t, f.readers.Acquire(t.Context(), readersMax))
	each(f, 503)

	if len(unseen) > 0 {
		t.Errorf("the server never gave %v", unseen)
	}
}
