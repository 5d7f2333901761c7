// This file is laid over each of JobSet's envtest suites, under that suite's package name. It uses their variables
// k8sClient, testEnv and cancel. SUITE_SERVED_BY says who does the operator's work: "native", "plugin" or "nobody".
package suite

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/featuregate"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"sigs.k8s.io/jobset/pkg/features"
)

// The first start may have to compile the plugin, at a low priority.
const hostPatience = 30 * time.Minute

var (
	servedBy      = os.Getenv("SUITE_SERVED_BY")
	followedGates = []featuregate.Feature{features.InPlaceRestart, features.RestartJob, features.ElasticJobSet}
	theHost       *pluginHost
)

func init() {
	ctrl.NewManager = func(config *rest.Config, options manager.Options) (manager.Manager, error) {
		// The default is a fixed port on every interface.
		options.Metrics.BindAddress = "0"
		own, err := manager.New(config, options)
		if err != nil || servedBy == "native" {
			return own, err
		}
		hasWebhooks := options.WebhookServer != nil
		if hasWebhooks {
			removeSuitesWebhooks()
		}
		if servedBy == "plugin" {
			theHost = startHost(hasWebhooks)
			config = rest.CopyConfig(config)
			config.Wrap(func(next http.RoundTripper) http.RoundTripper { return gateFollower{next} })
			k8sClient, err = client.New(config, client.Options{Scheme: options.Scheme})
		}
		return idleManager{own}, err
	}
}

// idleManager runs no controller and handles no webhook.
type idleManager struct{ manager.Manager }

func (idleManager) Add(manager.Runnable) error { return nil }

func (m idleManager) GetWebhookServer() webhook.Server {
	return deafServer{m.Manager.GetWebhookServer()}
}

// deafServer still listens, because the suite waits for its port.
type deafServer struct{ webhook.Server }

func (deafServer) Register(string, http.Handler) {}

// removeSuitesWebhooks leaves admission to the configurations that the host registers.
func removeSuitesWebhooks() {
	gomega.Expect(k8sClient.DeleteAllOf(context.Background(), &admissionv1.MutatingWebhookConfiguration{})).To(gomega.Succeed())
	gomega.Expect(k8sClient.DeleteAllOf(context.Background(), &admissionv1.ValidatingWebhookConfiguration{})).To(gomega.Succeed())
}

// gateFollower holds a request of the suite until the plugin has the suite's gates. Specs flip them between any two
// requests, so no Ginkgo node would be in time.
type gateFollower struct{ next http.RoundTripper }

func (f gateFollower) RoundTrip(request *http.Request) (*http.Response, error) {
	theHost.followGates()
	return f.next.RoundTrip(request)
}

// A new instance counts from zero, so each one's metrics are kept.
var _ = ginkgo.AfterEach(func() {
	if theHost != nil {
		theHost.saveMetrics()
	}
})

type pluginHost struct {
	mutex sync.Mutex
	ended chan struct{}
	gates string
	loads int
}

func inFolder(name string) string { return filepath.Join(os.Getenv("SUITE_FOLDER"), name) }

func must[T any](value T, err error) T {
	gomega.ExpectWithOffset(1, err).NotTo(gomega.HaveOccurred())
	return value
}

func replaceFile(name string, content []byte) {
	gomega.Expect(os.WriteFile(inFolder(name+".new"), content, 0o600)).To(gomega.Succeed())
	gomega.Expect(os.Rename(inFolder(name+".new"), inFolder(name))).To(gomega.Succeed())
}

// hostUser is an administrator, as the suite's manager is. But the webhook suite has no controllers, and a plugin
// always runs its own, so there the user can change nothing that a spec looks at.
func hostUser(hasWebhooks bool) *envtest.AuthenticatedUser {
	user := envtest.User{Name: "windlass"}
	if !hasWebhooks {
		user.Groups = []string{"system:masters"}
		return must(testEnv.AddUser(user, nil))
	}
	all, name := []string{"*"}, metav1.ObjectMeta{Name: user.Name}
	role := &rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
		{APIGroups: all, Resources: all, Verbs: []string{"get", "list", "watch"}},
		{APIGroups: []string{"admissionregistration.k8s.io", "apiextensions.k8s.io"}, Resources: all, Verbs: all},
		// The host tries its webhook address with a dry run.
		{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"create"}},
	}}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: name,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user.Name}},
	}
	gomega.Expect(k8sClient.Create(context.Background(), role)).To(gomega.Succeed())
	gomega.Expect(k8sClient.Create(context.Background(), binding)).To(gomega.Succeed())
	return must(testEnv.AddUser(user, nil))
}

func startHost(hasWebhooks bool) *pluginHost {
	host := &pluginHost{ended: make(chan struct{})}
	host.writeSettings(currentGates())
	replaceFile("kubeconfig", must(hostUser(hasWebhooks).KubeConfig()))
	command := exec.Command(os.Getenv("SUITE_WINDLASS"), "run", os.Getenv("SUITE_PLUGIN"),
		"--kubeconfig", inFolder("kubeconfig"), "--settings", "jobset="+inFolder("settings.json"),
		"--metrics-bind-address", os.Getenv("SUITE_METRICS"))
	if !hasWebhooks {
		command.Args = append(command.Args, "--webhook-bind-address", "0")
	}
	command.Stderr = must(os.Create(inFolder("windlass.log")))
	gomega.Expect(command.Start()).To(gomega.Succeed())
	go func() {
		_ = command.Wait()
		close(host.ended)
	}()
	// The API server does not stop in time while the host watches it.
	cancelSuite := cancel
	cancel = func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		<-host.ended
		cancelSuite()
	}
	host.awaitLoad()
	return host
}

func currentGates() string {
	gates := map[featuregate.Feature]bool{}
	for _, gate := range followedGates {
		gates[gate] = utilfeature.DefaultFeatureGate.Enabled(gate)
	}
	return string(must(json.Marshal(gates)))
}

// writeSettings adds the gates to the configuration that the project ships.
func (h *pluginHost) writeSettings(gates string) {
	const name = "controller_manager_config.yaml"
	shipped := must(os.ReadFile(filepath.Join("..", "..", "..", "config", "components", "manager", name)))
	files := map[string]string{"/" + name: fmt.Sprintf("%s\nfeatureGates: %s\n", shipped, gates)}
	replaceFile("settings.json", must(json.Marshal(map[string]any{"files": files})))
	h.gates = gates
}

func (h *pluginHost) followGates() {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if gates := currentGates(); gates != h.gates {
		h.writeSettings(gates)
		h.awaitLoad()
	}
}

// awaitLoad returns once the newest instance has filled its caches, which grow with every spec, and has begun to work.
// The specs' own time-outs assume an operator that is already running.
func (h *pluginHost) awaitLoad() {
	const instanceStarts, instanceWorks = "Initializing", `Starting workers  {"controller": "jobset"`
	h.loads++
	gomega.Eventually(func() bool {
		log := string(must(os.ReadFile(inFolder("windlass.log"))))
		for _, trouble := range []string{"plugin not loaded", "plugin failed", "its hooks are not called"} {
			if strings.Contains(log, trouble) {
				gomega.StopTrying(trouble + "; see windlass.log").Now()
			}
		}
		select {
		case <-h.ended:
			gomega.StopTrying("the host has ended; see windlass.log").Now()
		default:
		}
		return strings.Count(log, "plugin running") == h.loads &&
			strings.LastIndex(log, instanceWorks) > strings.LastIndex(log, instanceStarts)
	}, hostPatience, 50*time.Millisecond).Should(gomega.BeTrue(), "the plugin has not started; see windlass.log")
}

func (h *pluginHost) saveMetrics() {
	answer := must(http.Get("http://" + os.Getenv("SUITE_METRICS") + "/metrics"))
	defer answer.Body.Close()
	replaceFile(fmt.Sprintf("instance-%03d.metrics", h.loads), must(io.ReadAll(answer.Body)))
}
