//go:build wasip1

package windlassshim

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// apiHost is the server in the kubeconfig and the in-cluster configuration that the host supplies.
const apiHost = "kubernetes.windlass"

// awaitedAnswers counts the requests that the API server has not begun to answer.
var awaitedAnswers atomic.Int32

// harmless carries the requests of a rehearsal that have no side effects.
var harmless *http.Transport

// Without TLS settings client-go uses http.DefaultTransport, so this catches nearly every client. The others dial.
func init() {
	standard := http.DefaultTransport.(*http.Transport)
	// HTTP/2 would register itself for https too.
	standard.TLSNextProto = map[string]func(string, *tls.Conn) http.RoundTripper{}
	standard.ForceAttemptHTTP2 = false
	harmless = standard.Clone()
	harmless.DisableKeepAlives = true
	standard.RegisterProtocol("http", defaultRoute{})
	standard.RegisterProtocol("https", defaultRoute{})
}

type defaultRoute struct{}

func (defaultRoute) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Hostname() == apiHost {
		return askAPIServer(request)
	}
	isSafe := request.Method == http.MethodGet || request.Method == http.MethodHead || request.Method == http.MethodOptions
	if isSafe && rehearsing.Load() {
		return harmless.RoundTrip(request.WithContext(context.WithValue(request.Context(), noSideEffects{}, true)))
	}
	return nil, http.ErrSkipAltProtocol
}

func askAPIServer(request *http.Request) (*http.Response, error) {
	header := request.Header.Clone()
	body, err := bodyAsJSON(request, header)
	if err != nil {
		return nil, err
	}
	var headers []string
	for name, values := range header {
		for _, value := range values {
			headers = append(headers, name, value)
		}
	}
	ctx := request.Context()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if request.Method != http.MethodGet && rehearsing.Load() {
		wrote(ctx).Store(true)
	}
	awaitedAnswers.Add(1)
	defer awaitedAnswers.Add(-1)
	answer := openChannel(func(token uint64) uint32 {
		return startRequest(token, passOf(ctx), request.Method, request.URL.RequestURI(), headers, body)
	})
	var head struct {
		Status  int
		Headers [][2]string
	}
	message, err := answer.receive(ctx)
	if err == nil {
		err = json.Unmarshal(message, &head)
	}
	if err != nil {
		answer.close()
		return nil, err
	}
	response := &http.Response{
		Status:        fmt.Sprintf("%d %s", head.Status, http.StatusText(head.Status)),
		StatusCode:    head.Status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        http.Header{},
		Body:          &channelReader{ctx: ctx, channel: answer},
		ContentLength: -1,
		Request:       request,
	}
	for _, pair := range head.Headers {
		response.Header.Add(pair[0], pair[1])
	}
	return response, nil
}

// bodyAsJSON undoes the protobuf that clientsets prefer, since the host checks each write.
func bodyAsJSON(request *http.Request, header http.Header) ([]byte, error) {
	if request.Body == nil {
		return nil, nil
	}
	body, err := io.ReadAll(request.Body)
	_ = request.Body.Close()
	if err != nil || len(body) == 0 || !strings.HasPrefix(header.Get("Content-Type"), runtime.ContentTypeProtobuf) {
		return body, err
	}
	object, kind, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if err != nil {
		return nil, fmt.Errorf("only built-in kinds can be sent as protobuf; set ContentType to JSON: %w", err)
	}
	object.GetObjectKind().SetGroupVersionKind(*kind)
	header.Set("Content-Type", runtime.ContentTypeJSON)
	return json.Marshal(object)
}

// serveAPI answers a client that has a transport of its own.
func serveAPI(writer http.ResponseWriter, request *http.Request) {
	response, err := askAPIServer(request)
	if err != nil {
		http.Error(writer, err.Error(), http.StatusBadGateway)
		return
	}
	defer func() { _ = response.Body.Close() }()
	maps.Copy(writer.Header(), response.Header)
	writer.WriteHeader(response.StatusCode)
	flusher := http.NewResponseController(writer)
	buffer := make([]byte, 16<<10)
	for err == nil {
		// A watch's client waits for the head, and then for each event.
		_ = flusher.Flush()
		var n int
		n, err = response.Body.Read(buffer)
		_, _ = writer.Write(buffer[:n])
	}
	if err != io.EOF {
		panic(http.ErrAbortHandler)
	}
}
