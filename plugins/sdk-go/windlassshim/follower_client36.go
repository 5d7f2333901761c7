//go:build wasip1

package windlassshim

import toolscache "k8s.io/client-go/tools/cache"

type syncChecker struct {
	name string
	done <-chan struct{}
}

func (c syncChecker) Name() string          { return c.name }
func (c syncChecker) Done() <-chan struct{} { return c.done }

func (f *follower) HasSyncedChecker() toolscache.DoneChecker {
	return syncChecker{f.informer.kind.String(), f.synced}
}

func (i *informer) HasSyncedChecker() toolscache.DoneChecker {
	done := make(chan struct{})
	go func() {
		for !i.IsStopped() {
			rung := i.bell.next()
			if i.HasSynced() {
				close(done)
				return
			}
			select {
			case <-rung:
			case <-i.ctx.Done():
			}
		}
	}()
	return syncChecker{i.kind.String(), done}
}
