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
	"time"

	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// passesAtOnce is low, since real passes go on meanwhile.
	passesAtOnce = 4
	// loneStarts is how many passes of a controller run alone, to see whether it passes their contexts on.
	loneStarts = 8
	// passDeadline ends a pass that waits for the effect of a write that was only pretended.
	passDeadline = 20 * time.Second
	// After this many of those, the rest of the controller's passes are left out.
	unfinishedPasses = 3
	// setUpTime is how long a program must have added nothing before its controllers are taken to be all there.
	setUpTime = time.Second
)

var (
	rehearsing atomic.Bool
	// dropsContexts: there has been a read or a write outside any pass's context. The host can tell whose it is only
	// while one pass runs at a time.
	dropsContexts atomic.Bool
	// wroteOutsidePass stands for `wrote` in such a program.
	wroteOutsidePass atomic.Bool
)

type passKey struct{}

type pass struct {
	number uint64
	wrote  atomic.Bool
}

// passOf is 0 outside a rehearsed pass.
func passOf(ctx context.Context) uint64 {
	if !rehearsing.Load() {
		return 0
	}
	if p, ok := ctx.Value(passKey{}).(*pass); ok {
		return p.number
	}
	dropsContexts.Store(true)
	return 0
}

// wrote says whether the pass may have pretended a write, which no index knows of.
func wrote(ctx context.Context) *atomic.Bool {
	if p, ok := ctx.Value(passKey{}).(*pass); ok {
		return &p.wrote
	}
	return &wroteOutsidePass
}

// rehearse takes the keys to limit it to, or nil. It returns what it could not run, in words.
func rehearse(only []string) (skipped []string, err error) {
	rehearsing.Store(true)
	puttingOff.Store(true)
	slices.Sort(only)
	started := map[*controller]bool{}
	for done := 0; done == 0 || done < len(allControllers()); done++ {
		if err := collectRequests(started); err != nil {
			return nil, err
		}
		all := allControllers()
		if len(all) == 0 && awaitsElection.Load() {
			return []string{"the controllers that are set up after the election"}, nil
		} else if len(all) == 0 {
			break
		}
		if why := all[done].rehearseAll(only); why != "" {
			skipped = append(skipped, fmt.Sprintf("controller %s, %s", all[done].name, why))
		}
	}
	return skipped, nil
}

// collectRequests starts the controllers, whose own watches, predicates and map functions say what there is to reconcile.
func collectRequests(started map[*controller]bool) error {
	ctx, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	settle(ctx, func() bool {
		// Its set-up may be waiting for discovery, but a request may also be one of many in the background.
		quiet := time.Duration(nanotime() - lastAdded.Load())
		all := quiet > setUpTime && (awaitedAnswers.Load() == 0 || quiet > passDeadline)
		for _, c := range allControllers() {
			if c.reconciler != nil && !started[c] {
				started[c] = true
				go func(c *controller) { fail(c.runnable.Start(context.Background())) }(c)
			}
			all = all && (c.reconciler == nil || c.isStarted())
		}
		return all
	})
	return context.Cause(ctx)
}

// rehearseAll returns why it has left passes out, if it has.
func (c *controller) rehearseAll(only []string) string {
	if c.reconciler == nil {
		return "whose requests are of a type of its own"
	}
	turns := make(chan struct{}, min(max(c.fields.FieldByName("MaxConcurrentReconciles").Int(), 1), passesAtOnce))
	var passes sync.WaitGroup
	defer passes.Wait()
	var unfinished atomic.Int32
	dropsContexts.Store(false)
	begun := 0
	for _, key := range c.owedKeys() {
		if _, isWanted := slices.BinarySearch(only, key); only != nil && !isWanted {
			continue
		}
		if begun++; begun <= loneStarts+1 || dropsContexts.Load() {
			passes.Wait()
		}
		if unfinished.Load() >= unfinishedPasses {
			return fmt.Sprintf("whose passes do not end within %v", passDeadline)
		}
		turns <- struct{}{}
		passes.Add(1)
		go func(key string) {
			defer passes.Done()
			if !c.rehearse(key) {
				unfinished.Add(1)
			}
			<-turns
		}(key)
	}
	return ""
}

// rehearse returns false if the pass has not ended in time.
func (c *controller) rehearse(key string) (ended bool) {
	request := requestOf(key)
	p := &pass{number: hostBeginPass(c.name, key)}
	wroteOutsidePass.Store(false)
	log := logf.Log.WithValues("controller", c.name, "namespace", request.Namespace, "name", request.Name)
	for again := true; again; yield() {
		ctx, cancel := context.WithCancel(logf.IntoContext(context.WithValue(context.Background(), passKey{}, p), log))
		outcomes := make(chan map[string]any, 1)
		go func() { outcomes <- c.outcomeOf(ctx, request) }()
		deadline := time.NewTimer(passDeadline)
		var outcome map[string]any
		select {
		case outcome, ended = <-outcomes:
		case <-deadline.C:
			outcome, ended = map[string]any{"unfinished": true}, false
		}
		deadline.Stop()
		cancel()
		text, _ := json.Marshal(outcome)
		again = hostEndPass(p.number, lent(text))
	}
	return ended
}

func (c *controller) outcomeOf(ctx context.Context, request reconcile.Request) (outcome map[string]any) {
	defer func() {
		if cause := recover(); cause != nil {
			outcome = map[string]any{"error": fmt.Sprint("panic: ", cause)}
		}
	}()
	result, err := c.reconciler.Reconcile(ctx, request)
	if err != nil {
		return map[string]any{"error": err.Error()}
	}
	if !result.IsZero() {
		return map[string]any{"requeueAfterMilliseconds": result.RequeueAfter.Milliseconds()}
	}
	return map[string]any{}
}
