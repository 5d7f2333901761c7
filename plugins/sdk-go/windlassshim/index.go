//go:build wasip1

package windlassshim

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/selection"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An index maps a field's values to the keys of objects. It is the handler of its own follower, whose mutex guards it.
type index struct {
	extract client.IndexerFunc
	keys    map[string]map[client.ObjectKey]struct{}
	// follower starts it at the first call.
	follower func() *follower
}

func (i *informer) addIndex(field string, extract client.IndexerFunc) error {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if i.indexes[field] != nil {
		return fmt.Errorf("indexer conflict: %s has an index on %s already", i.kind.Kind, field)
	}
	x := &index{extract: extract, keys: map[string]map[client.ObjectKey]struct{}{}}
	x.follower = sync.OnceValue(func() *follower { return i.follow(x, 0) })
	i.indexes[field] = x
	// An instance that only converts need not decode every object.
	go func() {
		if standingBy.wait(i.ctx) {
			x.follower()
		}
	}()
	return nil
}

// AddIndexers has nothing to do: cache.Informer offers no way to read such an index.
func (i *informer) AddIndexers(toolscache.Indexers) error { return nil }

func (x *index) OnAdd(added any, _ bool) {
	object := added.(client.Object)
	for _, value := range x.extract(object) {
		if x.keys[value] == nil {
			x.keys[value] = map[client.ObjectKey]struct{}{}
		}
		x.keys[value][client.ObjectKeyFromObject(object)] = struct{}{}
	}
}

func (x *index) OnUpdate(old, updated any) {
	x.OnDelete(old)
	x.OnAdd(updated, false)
}

func (x *index) OnDelete(deleted any) {
	object := deleted.(client.Object)
	for _, value := range x.extract(object) {
		if delete(x.keys[value], client.ObjectKeyFromObject(object)); len(x.keys[value]) == 0 {
			delete(x.keys, value)
		}
	}
}

// lookUp first takes in what the host has, so that it shows the program's own writes.
func (x *index) lookUp(ctx context.Context, namespace, value string) ([]client.ObjectKey, error) {
	f := x.follower()
	if err := f.informer.await(ctx); err != nil {
		return nil, err
	}
	select {
	case <-f.synced:
	case <-f.ctx.Done():
		return nil, errRemoved
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	f.catchUp()
	f.mutex.Lock()
	defer f.mutex.Unlock()
	var keys []client.ObjectKey
	for key := range x.keys[value] {
		if namespace == "" || key.Namespace == namespace {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b client.ObjectKey) int {
		if a.Namespace != b.Namespace {
			return strings.Compare(a.Namespace, b.Namespace)
		}
		return strings.Compare(a.Name, b.Name)
	})
	return keys, nil
}

func (i *informer) indexesFor(requirements fields.Requirements) ([]*index, error) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	indexes := make([]*index, len(requirements))
	for n, requirement := range requirements {
		if requirement.Operator != selection.Equals && requirement.Operator != selection.DoubleEquals {
			return nil, fmt.Errorf("the cache can only match a field exactly, and %s is matched otherwise", requirement.Field)
		}
		if indexes[n] = i.indexes[requirement.Field]; indexes[n] == nil {
			return nil, fmt.Errorf("index with name field:%s does not exist", requirement.Field)
		}
	}
	return indexes, nil
}

// listByFields is `list` with a field selector that is not empty. `each` applies the labels.
func (i *informer) listByFields(ctx context.Context, options *client.ListOptions, each func(client.Object) bool) error {
	requirements := options.FieldSelector.Requirements()
	indexes, err := i.indexesFor(requirements)
	if err != nil {
		return err
	}
	matches := func(object client.Object) bool {
		for n, requirement := range requirements {
			if !slices.Contains(indexes[n].extract(object), requirement.Value) {
				return false
			}
		}
		return true
	}
	if wrote(ctx).Load() {
		return i.list(ctx, options.Namespace, "", func(object client.Object) bool { return !matches(object) || each(object) })
	}
	if options.Namespace != "" {
		// An empty list must not hide that the namespace is not cached.
		if _, err := i.get(ctx, client.ObjectKey{Namespace: options.Namespace}); err != nil {
			return err
		}
	}
	keys, err := indexes[0].lookUp(ctx, options.Namespace, requirements[0].Value)
	if err != nil {
		return err
	}
	for _, key := range keys {
		object, err := i.get(ctx, key)
		if err != nil {
			return err
		}
		// The first field is checked again, since the object may have changed just now.
		if object != nil && matches(object) && !each(object) {
			break
		}
		yield()
	}
	return nil
}
