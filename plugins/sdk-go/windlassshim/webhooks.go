//go:build wasip1

package windlassshim

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// lateRegistration is how long after its start a program may still be setting up its webhooks.
const lateRegistration = 3 * time.Second

// servers holds each webhook.Server, by its type and address. None is started, since the host ends TLS.
var servers sync.Map

func addServer(server webhook.Server) { servers.Store(fmt.Sprintf("%T %p", server, server), server) }

func localRequest(ctx context.Context, method, path string, body []byte) *http.Request {
	request := &http.Request{
		Method:        method,
		URL:           &url.URL{Path: path},
		Host:          "localhost",
		Header:        http.Header{"Content-Type": {"application/json"}},
		Body:          io.NopCloser(bytes.NewReader(body)),
		ContentLength: int64(len(body)),
	}
	return request.WithContext(ctx)
}

func handlerOf(request *http.Request) (found http.Handler) {
	servers.Range(func(_, server any) bool {
		if mux := server.(webhook.Server).WebhookMux(); mux != nil {
			if handler, pattern := mux.Handler(request); pattern != "" {
				found = handler
			}
		}
		return found == nil
	})
	return found
}

func serveWebhook(ctx context.Context, path string, review []byte) (status int, body []byte) {
	request := localRequest(ctx, http.MethodPost, path, review)
	handler := handlerOf(request)
	for handler == nil && time.Since(servingSince) < lateRegistration {
		time.Sleep(20 * time.Millisecond)
		handler = handlerOf(request)
	}
	if handler == nil {
		return http.StatusNotFound, fmt.Appendf(nil, "the program has registered no webhook at %s; check its settings", path)
	}
	// As net/http would.
	defer func() {
		if cause := recover(); cause != nil {
			status, body = http.StatusInternalServerError, fmt.Appendf(nil, "the webhook at %s panicked: %v", path, cause)
		}
	}()
	answer := &recorder{header: http.Header{}, status: http.StatusOK}
	handler.ServeHTTP(answer, request)
	return answer.status, answer.Bytes()
}

type recorder struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *recorder) Header() http.Header    { return r.header }
func (r *recorder) WriteHeader(status int) { r.status = status }
