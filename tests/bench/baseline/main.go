// Command baseline is the KeaAPI controller on controller-runtime, against which the benchmark measures Windlass.
// It can serve the admission hooks of Widgets too.
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run() error {
	var reconciler Reconciler
	flag.StringVar(&reconciler.DefaultImage, "default-image", "kea-api:latest", "the image of a KeaAPI that names none")
	flag.DurationVar(&reconciler.RequeueShort, "requeue-short", 10*time.Second, "the time between passes while pods are awaited")
	flag.DurationVar(&reconciler.RequeueLong, "requeue-long", 5*time.Minute, "the time between passes otherwise")
	workers := flag.Int("workers", 16, "how many KeaAPIs are reconciled at once")
	metrics := flag.String("metrics-bind-address", ":8080", "where to serve /metrics")
	probes := flag.String("health-probe-bind-address", ":8081", "where to serve /healthz and /readyz")
	hooks := webhook.Options{Host: "127.0.0.1"}
	flag.IntVar(&hooks.Port, "webhook-port", 0, "the loopback port for the hooks of Widgets, or 0 for no hooks")
	flag.StringVar(&hooks.CertDir, "webhook-cert-dir", "", "the folder with tls.crt and tls.key")
	maxReplicas := flag.Int("max-replicas", 10, "the most replicas that a Widget may have")
	version := flag.Bool("version", false, "print the versions of controller-runtime and Go")
	flag.Parse()
	if *version {
		printVersions()
		return nil
	}
	ctrl.SetLogger(zap.New())

	scheme := runtime.NewScheme()
	if err := clientgoscheme.AddToScheme(scheme); err != nil {
		return err
	}
	addKeaToScheme(scheme)

	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	config.QPS = -1 // No client-side rate limit.
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:                 scheme,
		Cache:                  cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Metrics:                metricsserver.Options{BindAddress: *metrics},
		HealthProbeBindAddress: *probes,
		WebhookServer:          webhook.NewServer(hooks),
	})
	if err != nil {
		return err
	}
	if err := manager.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	if err := manager.AddReadyzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	if hooks.Port != 0 {
		widgets := WidgetHooks{MaxReplicas: int32(*maxReplicas)}
		if err := widgets.SetupWithManager(manager); err != nil {
			return err
		}
	}

	ctx := ctrl.SetupSignalHandler()
	if err := reconciler.SetupWithManager(ctx, manager, *workers); err != nil {
		return err
	}
	return manager.Start(ctx)
}

func printVersions() {
	build, _ := debug.ReadBuildInfo()
	for _, module := range build.Deps {
		if module.Path == "sigs.k8s.io/controller-runtime" {
			fmt.Printf("controller-runtime %s, %s\n", module.Version, build.GoVersion)
		}
	}
}
