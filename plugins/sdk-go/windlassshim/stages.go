//go:build wasip1

package windlassshim

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/tools/leaderelection/resourcelock"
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

// electByHost leaves it to the manager's own election to hold back what needs a leader.
func electByHost(options *manager.Options) {
	year := 365 * 24 * time.Hour
	lease, renewal := 3*year, 2*year
	options.LeaderElection = true
	options.LeaderElectionResourceLockInterface = &hostLock{}
	options.LeaderElectionReleaseOnCancel = false
	options.LeaseDuration, options.RenewDeadline, options.RetryPeriod = &lease, &renewal, &year
}

// hostLock is a lock that is free from the moment at which the host leads.
type hostLock struct{}

func (*hostLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	if !leading.wait(ctx) {
		// Any error would be logged at each shutdown.
		return &resourcelock.LeaderElectionRecord{HolderIdentity: "another", LeaseDurationSeconds: 3600}, []byte("held"), nil
	}
	return &resourcelock.LeaderElectionRecord{}, nil, nil
}

func (*hostLock) Create(context.Context, resourcelock.LeaderElectionRecord) error { return nil }
func (*hostLock) Update(context.Context, resourcelock.LeaderElectionRecord) error { return nil }
func (*hostLock) RecordEvent(string)                                              {}
func (*hostLock) Identity() string                                                { return "windlass" }
func (*hostLock) Describe() string                                                { return "windlass" }

// onEveryReplica holds back a Runnable that needs no leader until its revision has been accepted.
type onEveryReplica struct{ manager.Runnable }

func (onEveryReplica) NeedLeaderElection() bool { return false }

func (r onEveryReplica) Start(ctx context.Context) error {
	if !standingBy.wait(ctx) {
		return nil
	}
	return r.Runnable.Start(ctx)
}
