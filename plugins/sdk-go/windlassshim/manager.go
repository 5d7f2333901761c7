//go:build wasip1

package windlassshim

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

var (
	// lastAdded is when a manager was last started, or given a Runnable.
	lastAdded      atomic.Int64
	awaitsElection atomic.Bool
)

func init() { ctrl.NewManager = NewManager }

// NewManager makes controller-runtime's own manager, on the host's caches, leadership and ports.
func NewManager(config *rest.Config, options manager.Options) (manager.Manager, error) {
	if config == nil {
		return manager.New(config, options)
	}
	config = rest.CopyConfig(config)
	config.ContentType = runtime.ContentTypeJSON
	if config.RateLimiter == nil {
		// The host paces the requests of all its plugins.
		config.QPS = -1
	}
	options.LeaderElection, options.LeaderElectionConfig = false, nil
	if options.NewCache == nil && os.Getenv("WINDLASS_CACHE") != "own" && strings.Contains(config.Host, apiHost) {
		options.NewCache = newHostCache
	}
	options.Metrics.BindAddress, options.HealthProbeBindAddress, options.PprofBindAddress = "0", "0", "0"
	if options.WebhookServer == nil {
		options.WebhookServer = webhook.NewServer(webhook.Options{})
	}
	m := &hostedManager{webhooks: options.WebhookServer}
	addServer(m.webhooks)
	var err error
	if m.Manager, err = manager.New(config, options); err != nil {
		return nil, err
	}
	return m, nil
}

type hostedManager struct {
	manager.Manager
	webhooks webhook.Server
	// A program may first run a manager that only makes certificates, and may add its controllers after Start.
	hasWork atomic.Bool
}

// GetWebhookServer differs from the manager's own in that it does not have the server started.
func (m *hostedManager) GetWebhookServer() webhook.Server { return m.webhooks }

func (m *hostedManager) Start(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	go func() {
		// A manager that is cancelled while it starts waits for its Runnables in a loop that never blocks.
		select {
		case <-m.Manager.Elected():
			terminating.wait(ctx)
		case <-running.Done():
		}
		stop()
	}()
	lastAdded.Store(nanotime())
	go func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if m.hasWork.Load() || m.webhooks.WebhookMux() != nil {
				serving.reach()
				return
			}
		}
	}()
	return m.Manager.Start(running)
}

func (m *hostedManager) Add(runnable manager.Runnable) error {
	if rotatesCertificates(runnable) {
		return nil
	}
	m.hasWork.Store(true)
	lastAdded.Store(nanotime())
	switch typed := runnable.(type) {
	case webhook.Server:
		addServer(typed)
		return nil
	case cache.Cache, interface{ GetCache() cache.Cache }:
		return m.Manager.Add(runnable)
	}
	adopt(runnable)
	return m.Manager.Add(gate(runnable))
}

func (*hostedManager) Elected() <-chan struct{} {
	awaitsElection.Store(true)
	return leading.reached
}

// structOf is the struct behind a value, which is invalid if there is none.
func structOf(value any) reflect.Value {
	if fields := reflect.Indirect(reflect.ValueOf(value)); fields.Kind() == reflect.Struct {
		return fields
	}
	return reflect.Value{}
}

func isFrom(value any, packageSuffix string) bool {
	fields := structOf(value)
	return fields.IsValid() && strings.HasSuffix(fields.Type().PkgPath(), packageSuffix)
}

// rotatesCertificates recognises the parts of the usual library for that. The host owns the certificates, so the
// program is told that they are ready.
func rotatesCertificates(runnable manager.Runnable) bool {
	const rotator = "open-policy-agent/cert-controller/pkg/rotator"
	if isController(runnable) {
		return isFrom(structOf(runnable).FieldByName("Do").Interface(), rotator)
	}
	if !isFrom(runnable, rotator) {
		return false
	}
	if ready := structOf(runnable).FieldByName("IsReady"); ready.IsValid() && !ready.IsNil() {
		ready.Close()
	}
	return true
}

var liveChecks, readyChecks sync.Map

func (m *hostedManager) AddHealthzCheck(name string, check healthz.Checker) error {
	liveChecks.Store(name, check)
	return m.Manager.AddHealthzCheck(name, check)
}

func (m *hostedManager) AddReadyzCheck(name string, check healthz.Checker) error {
	readyChecks.Store(name, check)
	return m.Manager.AddReadyzCheck(name, check)
}

// failedCheck names a check that fails, or is empty.
func failedCheck(ctx context.Context, checks *sync.Map, path string) (failure string) {
	checks.Range(func(name, check any) bool {
		err := check.(healthz.Checker)(localRequest(ctx, "GET", path, nil))
		// That is the StartedChecker of a server whose place the host has taken.
		if err != nil && !strings.Contains(err.Error(), "webhook server has not been started yet") {
			// The first by name, so that the status does not flap.
			if this := fmt.Sprintf("%s: %v", name, err); failure == "" || this < failure {
				failure = this
			}
		}
		return true
	})
	return failure
}
