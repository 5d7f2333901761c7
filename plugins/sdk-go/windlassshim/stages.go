//go:build wasip1

package windlassshim

import (
	"context"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// A stage is reached once and never left. To step down, the host starts another instance.
type stage struct {
	once    sync.Once
	reached chan struct{}
}

func newStage() *stage { return &stage{reached: make(chan struct{})} }

var (
	// serving: a manager that has work to do has been started.
	serving    = newStage()
	standingBy = newStage()
	leading    = newStage()
	// terminating: the passes have ended, and the managers are to return.
	terminating = newStage()
)

func (s *stage) reach() { s.once.Do(func() { close(s.reached) }) }

// wait returns false if the context ends first.
func (s *stage) wait(ctx context.Context) bool {
	select {
	case <-s.reached:
		return true
	case <-ctx.Done():
		return false
	}
}

// gated holds a Runnable back until the host gives the instance a role in which it may run.
type gated struct {
	manager.Runnable
	from *stage
}

func gate(runnable manager.Runnable) gated {
	if elected, ok := runnable.(manager.LeaderElectionRunnable); ok && !elected.NeedLeaderElection() {
		return gated{runnable, standingBy}
	}
	return gated{runnable, leading}
}

// NeedLeaderElection keeps the order in which the manager stops its Runnables.
func (g gated) NeedLeaderElection() bool { return g.from == leading }

func (g gated) Start(ctx context.Context) error {
	if !g.from.wait(ctx) {
		return nil
	}
	return g.Runnable.Start(ctx)
}
