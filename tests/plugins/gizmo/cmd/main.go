// Command gizmo is an operator in kubebuilder's layout, which knows nothing of Windlass. The tests run it as a plugin.
package main

import (
	"context"
	"errors"
	"flag"
	"os"
	"os/signal"
	"syscall"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	v1 "windlass.dev/gizmo/api/v1"
	v2 "windlass.dev/gizmo/api/v2"
	"windlass.dev/gizmo/internal/controller"
	"windlass.dev/gizmo/internal/webhook"
)

func main() {
	if err := run(); err != nil {
		ctrl.Log.Error(err, "cannot run")
		os.Exit(1)
	}
}

func run() error {
	var reconciler controller.Reconciler
	flag.IntVar(&reconciler.Most, "most", 100, "the most children that a Gizmo gets")
	flag.StringVar(&reconciler.Finalizer, "finalizer", "", "a finalizer that a Gizmo gets in a pass of its own")
	flag.StringVar(&reconciler.Do, "do", "", "an experiment to make in every pass")
	flag.StringVar(&reconciler.With, "with", "", "its argument")
	flag.BoolVar(&reconciler.Tombstones, "tombstones", false, "leave a ConfigMap for each Gizmo that has gone")
	announces := flag.Bool("announce", false, "create a ConfigMap before the manager starts")
	elects := flag.Bool("leader-elect", false, "elect a leader")
	metrics := flag.String("metrics-bind-address", "0", "where to serve /metrics")
	flag.Parse()
	ctrl.SetLogger(zap.New())
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	if err := bootstrap(ctx); err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1.AddToScheme(scheme), v2.AddToScheme(scheme)); err != nil {
		return err
	}
	secrets := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{"gizmo": "true"}), Transform: withoutBulk}
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Scheme:           scheme,
		Cache:            cache.Options{ByObject: map[client.Object]cache.ByObject{&corev1.Secret{}: secrets}},
		Metrics:          metricsserver.Options{BindAddress: *metrics, FilterProvider: filters.WithAuthenticationAndAuthorization},
		LeaderElection:   *elects,
		LeaderElectionID: "gizmo.test.windlass.dev",
	})
	if err != nil {
		return err
	}
	if *announces {
		if err := controller.Note(ctx, manager.GetClient(), os.Getenv("POD_NAMESPACE"), "announced"); err != nil {
			return err
		}
	}
	if err := errors.Join(reconciler.SetupWithManager(ctx, manager), webhook.Setup(manager), controller.AddRunnables(manager)); err != nil {
		return err
	}
	return manager.Start(ctx)
}

// bootstrap runs a first manager and stops it at once, as operators do that make their own certificates.
func bootstrap(ctx context.Context) error {
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return manager.Start(ctx)
}

func withoutBulk(object any) (any, error) {
	if secret, ok := object.(*corev1.Secret); ok {
		delete(secret.Data, "bulk")
	}
	return object, nil
}
