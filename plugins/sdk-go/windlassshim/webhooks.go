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

	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// lateRegistration is how long after its start a program may still be setting up its webhooks.
const lateRegistration = 3 * time.Second

var servers sync.Map

// hostedServer is a webhook server that does not listen, since the host ends TLS.
type hostedServer struct {
	webhook.Server
	registered func()
}

func hostServer(server webhook.Server, registered func()) webhook.Server {
	if hosted, ok := server.(*hostedServer); ok {
		return hosted
	}
	hosted := &hostedServer{server, registered}
	servers.Store(hosted, nil)
	return hosted
}

func (s *hostedServer) Register(path string, hook http.Handler) {
	s.Server.Register(path, hook)
	s.registered()
}

func (*hostedServer) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

func (*hostedServer) StartedChecker() healthz.Checker { return healthz.Ping }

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
	servers.Range(func(server, _ any) bool {
		if mux := server.(*hostedServer).WebhookMux(); mux != nil {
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
