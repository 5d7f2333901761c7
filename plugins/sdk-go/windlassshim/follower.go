//go:build wasip1

package windlassshim

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// behind counts the followers that have not reached the end of their changes.
var behind atomic.Int32

// A follower gives one handler every object of an informer, and then every change. The host keeps the queue.
type follower struct {
	informer *informer
	handler  toolscache.ResourceEventHandler
	bell     bell
	synced   chan struct{}
	ctx      context.Context
	cancel   context.CancelFunc

	// mutex keeps the events in order when a reader catches up by itself.
	mutex   sync.Mutex
	changes uint32
}

func (i *informer) follow(handler toolscache.ResourceEventHandler, resync time.Duration) *follower {
	f := &follower{informer: i, handler: handler, bell: newBell(), synced: make(chan struct{})}
	f.ctx, f.cancel = context.WithCancel(i.ctx)
	behind.Add(1)
	go f.run(resync)
	return f
}

func (f *follower) run(resync time.Duration) {
	defer behind.Add(-1)
	defer f.bell.remove()
	if !f.open() {
		return
	}
	defer f.close()
	var due <-chan time.Time
	for f.ctx.Err() == nil {
		if due == nil && resync > 0 {
			due = time.After(wait.Jitter(resync, 0.1))
		}
		rung := f.bell.next()
		f.catchUp()
		behind.Add(-1)
		select {
		case <-rung:
		case <-f.ctx.Done():
		case <-due:
			due = nil
			_ = f.informer.list(f.ctx, "", "", func(object client.Object) bool {
				f.handler.OnUpdate(object, object)
				return true
			})
		}
		behind.Add(1)
	}
}

// open waits for as long as the kind cannot be read, as an informer does. The host reports why.
func (f *follower) open() bool {
	i := f.informer
	call := func() { hostFollow(i.collection, f.bell.token, result()) }
	for {
		rung := i.bell.next()
		if i.ask(1, call, func() { f.changes = returned.words[1] }) == nil {
			i.followers.Add(1)
			return true
		}
		select {
		case <-rung:
		case <-f.ctx.Done():
			return false
		}
	}
}

func (f *follower) close() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	hostDropChanges(f.changes)
	f.informer.followers.Add(-1)
}

// catchUp delivers all that the host has.
func (f *follower) catchUp() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for f.ctx.Err() == nil {
		initial := !f.HasSynced()
		if initial && hostInitial(f.changes) == 0 {
			close(f.synced)
			initial = false
		}
		old, next, ok := f.informer.nextChange(f.changes)
		if !ok {
			return
		}
		if err := f.deliver(old, next, initial); err != nil {
			utilruntime.HandleError(err)
		}
		yield()
	}
}

// deliver lets an object that does not fit its Go type cost only its own events.
func (f *follower) deliver(old, next held, initial bool) error {
	before, _ := f.informer.decode(old)
	after, err := f.informer.decode(next)
	switch {
	case err != nil:
	case before != nil && after != nil && before.GetUID() != after.GetUID():
		// The program has made it again before the watch told of its deletion.
		f.handler.OnDelete(before)
		f.handler.OnAdd(after, false)
	case before != nil && after != nil:
		f.handler.OnUpdate(before, after)
	case after != nil:
		f.handler.OnAdd(after, initial)
	case before != nil:
		f.handler.OnDelete(before)
	}
	if before != nil && old.stamp != next.stamp {
		f.informer.passed(old)
	}
	return err
}

func (f *follower) HasSynced() bool {
	select {
	case <-f.synced:
		return true
	default:
		return false
	}
}

func (i *informer) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.follow(handler, i.resync), nil
}

func (i *informer) AddEventHandlerWithResyncPeriod(handler toolscache.ResourceEventHandler, period time.Duration) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.follow(handler, period), nil
}

func (i *informer) RemoveEventHandler(registration toolscache.ResourceEventHandlerRegistration) error {
	if f, ok := registration.(*follower); ok {
		f.cancel()
	}
	return nil
}
