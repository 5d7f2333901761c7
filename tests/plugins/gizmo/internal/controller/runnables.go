package controller

import (
	"context"
	"errors"
	"net/http"
	"os"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

var isUnready, isDead atomic.Bool

// Note makes sure that an empty ConfigMap of that name exists.
func Note(ctx context.Context, writer client.Writer, namespace, name string) error {
	note := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	return client.IgnoreAlreadyExists(writer.Create(ctx, note))
}

type everywhere struct{ manager.RunnableFunc }

func (everywhere) NeedLeaderElection() bool { return false }

// AddRunnables adds one for the leader and one for every replica, which only log, and the probes.
func AddRunnables(to ctrl.Manager) error {
	logging := func(what string) manager.RunnableFunc {
		return func(ctx context.Context) error {
			ctrl.Log.Info(what+" has started", "mark", os.Getenv("MARK"))
			<-ctx.Done()
			ctrl.Log.Info(what+" has stopped", "mark", os.Getenv("MARK"))
			return nil
		}
	}
	unless := func(fails *atomic.Bool) func(*http.Request) error {
		return func(*http.Request) error {
			if fails.Load() {
				return errors.New("as asked")
			}
			return nil
		}
	}
	return errors.Join(
		to.Add(logging("the leader's task")),
		to.Add(everywhere{logging("the replica's task")}),
		to.AddReadyzCheck("mood", unless(&isUnready)),
		to.AddHealthzCheck("pulse", unless(&isDead)),
	)
}
