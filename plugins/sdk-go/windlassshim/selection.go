//go:build wasip1

package windlassshim

import (
	"reflect"
	goruntime "runtime"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// defaultResync is controller-runtime's.
const defaultResync = 10 * time.Hour

// configsOf says how a kind is cached in each namespace, in the order of precedence that cache.Options documents. The
// empty name stands for all other namespaces.
func configsOf(options cache.Options, kind schema.GroupVersionKind, namespaced bool) map[string]cache.Config {
	defaults := cache.Config{
		LabelSelector:         options.DefaultLabelSelector,
		FieldSelector:         options.DefaultFieldSelector,
		Transform:             options.DefaultTransform,
		UnsafeDisableDeepCopy: options.DefaultUnsafeDisableDeepCopy,
	}
	own := byObject(options, kind)
	ofKind := cache.Config{
		LabelSelector:         own.Label,
		FieldSelector:         own.Field,
		Transform:             own.Transform,
		UnsafeDisableDeepCopy: own.UnsafeDisableDeepCopy,
	}
	namespaces := own.Namespaces
	if namespaces == nil {
		namespaces = options.DefaultNamespaces
	}
	if !namespaced || len(namespaces) == 0 {
		return map[string]cache.Config{"": firstSet(ofKind, defaults)}
	}
	configs := map[string]cache.Config{}
	for name, config := range namespaces {
		configs[name] = firstSet(config, ofKind, options.DefaultNamespaces[name], defaults)
	}
	return configs
}

func byObject(options cache.Options, kind schema.GroupVersionKind) cache.ByObject {
	for object, own := range options.ByObject {
		if its, err := apiutil.GVKForObject(object, options.Scheme); err == nil && its == kind {
			return own
		}
	}
	return cache.ByObject{}
}

func firstSet(configs ...cache.Config) (merged cache.Config) {
	into := reflect.ValueOf(&merged).Elem()
	for _, config := range configs {
		for i := 0; i < into.NumField(); i++ {
			if into.Field(i).IsNil() {
				into.Field(i).Set(reflect.ValueOf(config).Field(i))
			}
		}
	}
	return merged
}

func resyncOf(options cache.Options, kind schema.GroupVersionKind) time.Duration {
	// Older versions of ByObject lack the field.
	if own := reflect.ValueOf(byObject(options, kind)).FieldByName("SyncPeriod"); own.IsValid() && !own.IsNil() {
		return time.Duration(own.Elem().Int())
	}
	if options.SyncPeriod != nil {
		return *options.SyncPeriod
	}
	return defaultResync
}

// partOf is an entry of a selection's `parts`.
func partOf(namespace string, config cache.Config) map[string]any {
	part := map[string]any{"namespace": namespace, "managedFields": !stripsManagedFields(config)}
	if config.LabelSelector != nil {
		part["labels"] = config.LabelSelector.String()
	}
	if config.FieldSelector != nil {
		part["fields"] = config.FieldSelector.String()
	}
	return part
}

// stripsManagedFields recognises the usual transform, so that the host need neither keep nor send them.
func stripsManagedFields(config cache.Config) bool {
	if config.Transform == nil {
		return false
	}
	name := goruntime.FuncForPC(reflect.ValueOf(config.Transform).Pointer()).Name()
	return strings.Contains(name, ".TransformStripManagedFields.func")
}
