//go:build wasip1

// Package filters takes the place of controller-runtime's pkg/metrics/filters, which would link 45 MB of k8s.io/apiserver.
// The host serves the metrics, so the program's own server never starts and has nobody to authenticate.
package filters

import (
	"errors"
	"net/http"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// WithAuthenticationAndAuthorization is never called by a manager here, and admits nobody.
func WithAuthenticationAndAuthorization(*rest.Config, *http.Client) (server.Filter, error) {
	return nil, errors.New("a Windlass plugin serves no metrics of its own; the host does")
}
