//go:build wasip1

package windlassshim

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// A controller is one of controller-runtime's, whose type is internal but whose fields are exported.
type controller struct {
	name     string
	runnable manager.Runnable
	fields   reflect.Value
	// reconciler is nil if the controller has a request type of its own.
	reconciler reconcile.Reconciler

	mutex sync.Mutex
	// owed holds the requests whose pass is under way, has failed, asked for another, or been put off.
	owed map[reconcile.Request]struct{}
}

var (
	controllers struct {
		sync.Mutex
		all []*controller
	}
	// puttingOff makes controllers collect their requests in place of reconciling them.
	puttingOff atomic.Bool
	// busy counts the passes and the webhook calls under way.
	busy atomic.Int32
	// inherited is what the instance before this one still owed, by controller.
	inherited map[string][]string
)

func isController(runnable manager.Runnable) bool {
	return isFrom(runnable, "controller-runtime/pkg/internal/controller")
}

func allControllers() []*controller {
	controllers.Lock()
	defer controllers.Unlock()
	return slices.Clone(controllers.all)
}

// adopt puts the shim between a controller and its reconciler. Other Runnables are left alone.
func adopt(runnable manager.Runnable) {
	if !isController(runnable) {
		return
	}
	c := &controller{runnable: runnable, fields: structOf(runnable), owed: map[reconcile.Request]struct{}{}}
	c.name = c.fields.FieldByName("Name").String()
	do := c.fields.FieldByName("Do")
	if watcher, ok := runnable.(interface{ Watch(source.Source) error }); ok {
		c.reconciler = do.Interface().(reconcile.Reconciler)
		do.Set(reflect.ValueOf(c))
		_ = watcher.Watch(source.Func(c.queueInherited))
	}
	controllers.Lock()
	defer controllers.Unlock()
	controllers.all = append(controllers.all, c)
}

func (c *controller) queueInherited(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	go func() {
		if leading.wait(ctx) {
			for _, key := range inherited[c.name] {
				queue.Add(requestOf(key))
			}
		}
	}()
	return nil
}

func (c *controller) Reconcile(ctx context.Context, request reconcile.Request) (result reconcile.Result, err error) {
	yield()
	c.setOwed(request, true)
	if puttingOff.Load() {
		return result, nil
	}
	busy.Add(1)
	defer busy.Add(-1)
	result, err = c.reconciler.Reconcile(ctx, request)
	c.setOwed(request, err != nil || !result.IsZero())
	return result, err
}

func (c *controller) setOwed(request reconcile.Request, isOwed bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if isOwed {
		c.owed[request] = struct{}{}
	} else {
		delete(c.owed, request)
	}
}

// drain takes the queued requests as one more worker would, since the others may all be in slow passes.
func (c *controller) drain() {
	queue, ok := c.fields.FieldByName("Queue").Interface().(workqueue.TypedInterface[reconcile.Request])
	for ok && c.isStarted() {
		request, hasShutDown := queue.Get()
		if hasShutDown {
			return
		}
		c.setOwed(request, true)
		queue.Done(request)
		yield()
	}
}

// owedKeys is sorted.
func (c *controller) owedKeys() []string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	keys := make([]string, 0, len(c.owed))
	for request := range c.owed {
		keys = append(keys, strings.TrimPrefix(request.String(), "/"))
	}
	slices.Sort(keys)
	return keys
}

func requestOf(key string) (request reconcile.Request) {
	var isNamespaced bool
	if request.Namespace, request.Name, isNamespaced = strings.Cut(key, "/"); !isNamespaced {
		request.Namespace, request.Name = "", key
	}
	return request
}

func (c *controller) isStarted() bool { return c.fields.FieldByName("Started").Bool() }

func (c *controller) hasQueued() bool {
	queue, ok := c.fields.FieldByName("Queue").Interface().(interface{ Len() int })
	return ok && c.isStarted() && queue.Len() > 0
}

// settle waits until every event has reached a queue and every queue is empty, and `also` holds.
func settle(ctx context.Context, also func() bool) bool {
	// A request is in neither place for a moment as it moves to a worker.
	const rounds, pause = 3, 10 * time.Millisecond
	for quiet := 0; quiet < rounds; quiet++ {
		time.Sleep(pause)
		if ctx.Err() != nil {
			return false
		}
		if behind.Load() > 0 || busy.Load() > 0 || slices.ContainsFunc(allControllers(), (*controller).hasQueued) || !also() {
			quiet = -1
		}
	}
	return true
}
