//go:build wasip1

package windlassshim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var errRemoved = errors.New("the informer has been removed")

// An informer is one kind in one Go type, read from a collection of the host's. It holds no objects of its own.
type informer struct {
	kind       schema.GroupVersionKind
	namespaced bool
	goType     reflect.Type
	configs    map[string]cache.Config
	resync     time.Duration

	bell       bell
	collection uint32
	// ctx ends when the informer is removed, which happens under `abi`.
	ctx    context.Context
	cancel context.CancelFunc
	// followers counts the handlers and indexes.
	followers atomic.Int32

	mutex   sync.Mutex
	indexes map[string]*index
	// replaced counts, for each state that a change has replaced, the followers that have seen that change.
	replaced map[uint64]int32
}

func newInformer(options cache.Options, mapping *meta.RESTMapping, goType reflect.Type) *informer {
	kind := mapping.GroupVersionKind
	i := &informer{
		kind:       kind,
		namespaced: mapping.Scope.Name() != meta.RESTScopeNameRoot,
		goType:     goType,
		resync:     resyncOf(options, kind),
		bell:       newBell(),
		indexes:    map[string]*index{},
		replaced:   map[uint64]int32{},
	}
	i.ctx, i.cancel = context.WithCancel(context.Background())
	i.configs = configsOf(options, kind, i.namespaced)
	var parts []any
	for namespace, config := range i.configs {
		parts = append(parts, partOf(namespace, config))
	}
	selection, _ := json.Marshal(map[string]any{
		"kind": map[string]any{
			"apiVersion": kind.GroupVersion().String(), "kind": kind.Kind,
			"plural": mapping.Resource.Resource, "namespaced": i.namespaced,
		},
		"metadataOnly": goType == reflect.TypeFor[metav1.PartialObjectMetadata](),
		"parts":        parts,
	})
	i.collection = hostOpenCollection(i.bell.token, lent(selection))
	return i
}

func (i *informer) remove() {
	abi.Lock()
	defer abi.Unlock()
	i.cancel()
	hostDropCollection(i.collection)
	i.bell.remove()
}

// ask makes a call on the collection that returns a result, whose payload is in that word. `take` reads a success.
func (i *informer) ask(word int, call, take func()) error {
	abi.Lock()
	defer abi.Unlock()
	if i.IsStopped() {
		return errRemoved
	}
	if call(); tag() != 0 {
		return returnedError(word)
	}
	take()
	return nil
}

func (i *informer) status() (loaded bool, err error) {
	err = i.ask(1, func() { hostStatus(i.collection, result()) }, func() { loaded = uint8(returned.words[1]) != 0 })
	return loaded, err
}

// await returns once the collection has loaded, or is known to be unreadable.
func (i *informer) await(ctx context.Context) error {
	for {
		rung := i.bell.next()
		if loaded, err := i.status(); loaded || err != nil {
			return err
		}
		select {
		case <-rung:
		case <-ctx.Done():
			return fmt.Errorf("the cache of %s has not loaded: %w", i.kind.Kind, ctx.Err())
		}
	}
}

// read is `ask` for a call that needs the collection to have loaded.
func (i *informer) read(ctx context.Context, word int, call, take func()) error {
	if i.ask(word, call, take) == nil {
		return nil
	}
	if err := i.await(ctx); err != nil {
		return err
	}
	return i.ask(word, call, take)
}

// get returns the shared object, or nil if there is none.
func (i *informer) get(ctx context.Context, key client.ObjectKey) (client.Object, error) {
	var found held
	pass := passOf(ctx)
	call := func() { hostGet(i.collection, pass, key.Namespace, key.Name, result()) }
	if err := i.read(ctx, 2, call, func() { found = i.hold(returnedState(2)) }); err != nil {
		return nil, err
	}
	return i.decode(found)
}

// list hands over the shared objects for as long as `each` returns true.
func (i *informer) list(ctx context.Context, namespace, labels string, each func(client.Object) bool) error {
	var changes uint32
	pass := passOf(ctx)
	call := func() { hostList(i.collection, pass, namespace, labels, result()) }
	if err := i.read(ctx, 1, call, func() { changes = returned.words[1] }); err != nil {
		return err
	}
	defer hostDropChanges(changes)
	for {
		_, next, ok := i.nextChange(changes)
		if !ok {
			return nil
		}
		if object, err := i.decode(next); err != nil || !each(object) {
			return err
		}
		yield()
	}
}

// held is a state with its object, or else with its text.
type held struct {
	state
	object client.Object
	text   []byte
}

// hold must follow the call that returned the state, with `abi` still locked.
func (i *informer) hold(s state) held {
	if s.stamp == 0 {
		return held{}
	}
	if object := memo.get(memoKey{i, s.stamp}); object != nil {
		return held{state: s, object: object}
	}
	return held{state: s, text: fetch(s.bytes, func() { hostText(s.stamp, result()) })}
}

func (i *informer) nextChange(changes uint32) (old, next held, ok bool) {
	abi.Lock()
	defer abi.Unlock()
	if hostNext(changes, result()); tag() == 0 {
		return held{}, held{}, false
	}
	before, after := returnedState(2), returnedState(6)
	return i.hold(before), i.hold(after), true
}

func (i *informer) configIn(namespace string) cache.Config {
	if config, ok := i.configs[namespace]; ok {
		return config
	}
	return i.configs[""]
}

func (i *informer) decode(h held) (client.Object, error) {
	if h.text == nil {
		return h.object, nil
	}
	object := reflect.New(i.goType).Interface().(client.Object)
	if err := decodeJSON(h.text, object); err != nil {
		return nil, fmt.Errorf("cannot decode a %s: %w", i.kind.Kind, err)
	}
	if transform := i.configIn(object.GetNamespace()).Transform; transform != nil {
		transformed, err := transform(object)
		if err != nil {
			return nil, fmt.Errorf("cannot transform a %s: %w", i.kind.Kind, err)
		}
		var ok bool
		if object, ok = transformed.(client.Object); !ok {
			return nil, fmt.Errorf("the transform of %s has returned a %T, which is no object", i.kind.Kind, transformed)
		}
	}
	memo.put(memoKey{i, h.stamp}, object, len(h.text))
	return object, nil
}

// passed notes that one follower is done with a replaced state. After the last, nobody will ask for it again.
func (i *informer) passed(old held) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	// A follower that came or went in between leaves a count behind.
	if len(i.replaced) > 4096 {
		clear(i.replaced)
	}
	if i.replaced[old.stamp]++; i.replaced[old.stamp] >= i.followers.Load() {
		delete(i.replaced, old.stamp)
		memo.forget(memoKey{i, old.stamp})
	}
}

func (i *informer) HasSynced() bool {
	loaded, _ := i.status()
	return loaded
}

func (i *informer) IsStopped() bool { return i.ctx.Err() != nil }
