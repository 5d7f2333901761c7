//go:build wasip1

package windlassshim

// A rehearsal gives each object one pass, for a preview. The host turns its writes into dry runs.

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// passesAtOnce is low, since real passes go on meanwhile.
const passesAtOnce = 4

var rehearsing atomic.Bool

type passKey struct{}

func passOf(ctx context.Context) uint64 {
	pass, _ := ctx.Value(passKey{}).(uint64)
	return pass
}

// rehearse takes the keys to limit it to, or nil. It returns the controllers whose passes it cannot run.
func rehearse(only []string) (skipped []string, err error) {
	rehearsing.Store(true)
	if err := collectRequests(); err != nil {
		return nil, err
	}
	slices.Sort(only)
	for _, c := range allControllers() {
		if c.reconciler == nil {
			skipped = append(skipped, c.name)
			continue
		}
		turns := make(chan struct{}, min(max(c.fields.FieldByName("MaxConcurrentReconciles").Int(), 1), passesAtOnce))
		var passes sync.WaitGroup
		for _, key := range c.owedKeys() {
			if _, isWanted := slices.BinarySearch(only, key); only != nil && !isWanted {
				continue
			}
			turns <- struct{}{}
			passes.Add(1)
			go func(c *controller, key string) {
				defer passes.Done()
				c.rehearse(key)
				<-turns
			}(c, key)
		}
		passes.Wait()
	}
	return skipped, nil
}

// collectRequests starts the controllers, whose own watches, predicates and map functions say what there is to reconcile.
func collectRequests() error {
	puttingOff.Store(true)
	ctx, fail := context.WithCancelCause(context.Background())
	started := map[*controller]bool{}
	settle(ctx, func() bool {
		all := true
		for _, c := range allControllers() {
			if c.reconciler != nil && !started[c] {
				started[c] = true
				go func(c *controller) { fail(c.runnable.Start(context.Background())) }(c)
			}
			all = all && (c.reconciler == nil || c.isStarted())
		}
		return all
	})
	defer fail(nil)
	return context.Cause(ctx)
}

func (c *controller) rehearse(key string) {
	request := requestOf(key)
	pass := hostBeginPass(c.name, key)
	log := logf.Log.WithValues("controller", c.name, "namespace", request.Namespace, "name", request.Name)
	ctx := logf.IntoContext(context.WithValue(context.Background(), passKey{}, pass), log)
	for again := true; again; yield() {
		outcome := map[string]any{}
		result, err := c.reconcileOrRecover(ctx, request)
		if err != nil {
			outcome["error"] = err.Error()
		} else if !result.IsZero() {
			outcome["requeueAfterMilliseconds"] = result.RequeueAfter.Milliseconds()
		}
		text, _ := json.Marshal(outcome)
		again = hostEndPass(pass, lent(text))
	}
}

func (c *controller) reconcileOrRecover(ctx context.Context, request reconcile.Request) (_ reconcile.Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return c.reconciler.Reconcile(ctx, request)
}
