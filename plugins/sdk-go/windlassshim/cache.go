//go:build wasip1

package windlassshim

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// hostCache is controller-runtime's cache.Cache on the host's shared caches.
type hostCache struct {
	options   cache.Options
	mutex     sync.Mutex
	informers map[informerKey]*informer
}

type informerKey struct {
	kind   schema.GroupVersionKind
	goType reflect.Type
}

func newHostCache(_ *rest.Config, options cache.Options) (cache.Cache, error) {
	return &hostCache{options: options, informers: map[informerKey]*informer{}}, nil
}

// keyOf takes an object or a list.
func (c *hostCache) keyOf(like runtime.Object, isList bool) (informerKey, error) {
	kind, err := apiutil.GVKForObject(like, c.options.Scheme)
	if err != nil || !isList {
		return informerKey{kind, reflect.TypeOf(like).Elem()}, err
	}
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	switch like.(type) {
	case runtime.Unstructured:
		return informerKey{kind, reflect.TypeFor[unstructured.Unstructured]()}, nil
	case *metav1.PartialObjectMetadataList:
		return informerKey{kind, reflect.TypeFor[metav1.PartialObjectMetadata]()}, nil
	}
	return c.typedKey(kind)
}

func (c *hostCache) typedKey(kind schema.GroupVersionKind) (informerKey, error) {
	item, err := c.options.Scheme.New(kind)
	if err != nil {
		return informerKey{}, err
	}
	return informerKey{kind, reflect.TypeOf(item).Elem()}, nil
}

func (c *hostCache) known(key informerKey) *informer {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.informers[key]
}

func (c *hostCache) open(key informerKey) (*informer, error) {
	if known := c.known(key); known != nil {
		return known, nil
	}
	mapping, err := c.options.Mapper.RESTMapping(key.kind.GroupKind(), key.kind.Version)
	if err != nil {
		return nil, err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.informers[key] == nil {
		c.informers[key] = newInformer(c.options, mapping, key.goType)
	}
	return c.informers[key], nil
}

func (c *hostCache) reader(like runtime.Object, isList bool) (*informer, error) {
	key, err := c.keyOf(like, isList)
	if err != nil {
		return nil, err
	}
	if c.options.ReaderFailOnMissingInformer && c.known(key) == nil {
		return nil, &cache.ErrResourceNotCached{GVK: key.kind}
	}
	return c.open(key)
}

// own is the object for a caller who may change it.
func (i *informer) own(shared client.Object, unsafeToCopy *bool) runtime.Object {
	if unsafeToCopy == nil {
		unsafeToCopy = i.configIn(shared.GetNamespace()).UnsafeDisableDeepCopy
	}
	if unsafeToCopy != nil && *unsafeToCopy {
		return shared
	}
	copied := shared.DeepCopyObject()
	copied.GetObjectKind().SetGroupVersionKind(i.kind)
	return copied
}

func (c *hostCache) Get(ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	i, err := c.reader(into, false)
	if err != nil {
		return err
	}
	if !i.namespaced {
		key.Namespace = ""
	}
	shared, err := i.get(ctx, key)
	if err != nil {
		return err
	}
	if shared == nil {
		return apierrors.NewNotFound(schema.GroupResource{Group: i.kind.Group, Resource: i.kind.Kind}, key.Name)
	}
	if reflect.TypeOf(shared) != reflect.TypeOf(into) {
		return fmt.Errorf("the cache's transform has made a %T of a %T", shared, into)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(i.own(shared, nil)).Elem())
	return nil
}

func (c *hostCache) List(ctx context.Context, into client.ObjectList, given ...client.ListOption) error {
	i, err := c.reader(into, true)
	if err != nil {
		return err
	}
	options := (&client.ListOptions{}).ApplyOptions(given)
	if options.Continue != "" {
		return errors.New("a list from the cache cannot be continued")
	}
	if !i.namespaced {
		options.Namespace = ""
	}
	selector := options.LabelSelector
	if selector == nil {
		selector = labels.Everything()
	}
	items := []runtime.Object{}
	each := func(shared client.Object) bool {
		// The host knows neither labels.Nothing nor the operators > and <.
		if selector.Matches(labels.Set(shared.GetLabels())) {
			items = append(items, i.own(shared, options.UnsafeDisableDeepCopy))
		}
		return options.Limit <= 0 || int64(len(items)) < options.Limit
	}
	if options.FieldSelector != nil && !options.FieldSelector.Empty() {
		err = i.listByFields(ctx, options, each)
	} else {
		err = i.list(ctx, options.Namespace, selector.String(), each)
	}
	if err != nil {
		return err
	}
	return meta.SetList(into, items)
}

func (c *hostCache) informerFor(ctx context.Context, key informerKey, given []cache.InformerGetOption) (cache.Informer, error) {
	i, err := c.open(key)
	if err != nil {
		return nil, err
	}
	var options cache.InformerGetOptions
	for _, option := range given {
		option(&options)
	}
	if options.BlockUntilSynced == nil || *options.BlockUntilSynced {
		if err := i.await(ctx); err != nil {
			return nil, err
		}
	}
	return i, nil
}

func (c *hostCache) GetInformer(ctx context.Context, like client.Object, options ...cache.InformerGetOption) (cache.Informer, error) {
	key, err := c.keyOf(like, false)
	if err != nil {
		return nil, err
	}
	return c.informerFor(ctx, key, options)
}

func (c *hostCache) GetInformerForKind(ctx context.Context, kind schema.GroupVersionKind, options ...cache.InformerGetOption) (cache.Informer, error) {
	key, err := c.typedKey(kind)
	if err != nil {
		return nil, err
	}
	return c.informerFor(ctx, key, options)
}

func (c *hostCache) RemoveInformer(_ context.Context, like client.Object) error {
	key, err := c.keyOf(like, false)
	if err != nil {
		return err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if i := c.informers[key]; i != nil {
		delete(c.informers, key)
		i.remove()
	}
	return nil
}

func (c *hostCache) IndexField(_ context.Context, like client.Object, field string, extract client.IndexerFunc) error {
	key, err := c.keyOf(like, false)
	if err != nil {
		return err
	}
	i, err := c.open(key)
	if err != nil {
		return err
	}
	return i.addIndex(field, extract)
}

func (c *hostCache) Start(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

// WaitForCacheSync does not wait for a kind that cannot be read. Each read of it fails, and says why.
func (c *hostCache) WaitForCacheSync(ctx context.Context) bool {
	c.mutex.Lock()
	informers := make([]*informer, 0, len(c.informers))
	for _, i := range c.informers {
		informers = append(informers, i)
	}
	c.mutex.Unlock()
	for _, i := range informers {
		_ = i.await(ctx)
	}
	return ctx.Err() == nil
}
