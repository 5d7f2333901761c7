//go:build wasip1

package windlassshim

import toolscache "k8s.io/client-go/tools/cache"

func (i *informer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, options toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	if options.ResyncPeriod != nil {
		return i.follow(handler, *options.ResyncPeriod), nil
	}
	return i.follow(handler, i.resync), nil
}
