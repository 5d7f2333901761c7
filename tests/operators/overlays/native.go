// This file is laid over the native build of llm-serving-pack, which would otherwise serve its webhooks on port 9443 of
// every interface.
package main

import (
	"net/netip"
	"os"

	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

func init() {
	ctrl.NewManager = func(config *rest.Config, options manager.Options) (manager.Manager, error) {
		address := netip.MustParseAddrPort(os.Getenv("NATIVE_WEBHOOK_ADDRESS"))
		server := options.WebhookServer.(*webhook.DefaultServer)
		server.Options.Host, server.Options.Port = address.Addr().String(), int(address.Port())
		return manager.New(config, options)
	}
}
