package controller

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "windlass.dev/gizmo/api/v1"
)

var hoard [][]byte

func (r *Reconciler) try(ctx context.Context, gizmo *v1.Gizmo, what, with string) (string, error) {
	key := client.ObjectKey{Namespace: gizmo.Namespace, Name: with}
	switch what {
	case "env":
		return os.Getenv(with), nil
	case "log-env":
		ctrl.Log.Info("the variable is " + os.Getenv(with))
	case "read":
		content, err := os.ReadFile(with)
		return string(content), err
	case "scratch":
		return scratch(with)
	case "zone":
		zone, err := time.LoadLocation(with)
		return fmt.Sprint(zone), err
	case "get", "post":
		return call(ctx, strings.ToUpper(what), with)
	case "tcp":
		return talk(ctx, with)
	case "look-up":
		addresses, err := net.LookupHost(with)
		return strings.Join(addresses, " "), err
	case "clear":
		err := r.DeleteAllOf(ctx, &corev1.ConfigMap{}, client.InNamespace(key.Namespace), client.MatchingLabels{"clear": "true"})
		return fmt.Sprint(r.Get(ctx, key, &corev1.ConfigMap{})), err
	case "wait":
		<-ctx.Done()
	case "secret":
		secret := &corev1.Secret{}
		err := r.Get(ctx, key, secret)
		return fmt.Sprint(slices.Sorted(maps.Keys(secret.Data))), err
	case "quote-secret":
		secret := &corev1.Secret{}
		return "", errors.Join(r.Get(ctx, key, secret), fmt.Errorf("cannot log in with %s", secret.Data["password"]))
	case "metadata":
		partial := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}}
		err := r.Get(ctx, key, partial)
		return fmt.Sprint(partial.Labels, len(partial.ManagedFields)), err
	case "elsewhere":
		return "", r.Get(ctx, client.ObjectKey{Namespace: with, Name: "any"}, &corev1.ConfigMap{})
	case "pods":
		return "", r.List(ctx, &corev1.PodList{})
	case "apply":
		return "", r.Apply(ctx, applycorev1.ConfigMap(with, key.Namespace).WithData(map[string]string{"a": "b"}), client.FieldOwner("gizmo"))
	case "event":
		r.manager.GetEventRecorder("gizmo").Eventf(gizmo, nil, corev1.EventTypeNormal, "Asked", "Report", "%s", with)
	case "in-cluster", "own-transport", "impersonate", "exec":
		return r.byClientset(ctx, what, key)
	case "unready":
		isUnready.Store(true)
	case "dead":
		isDead.Store(true)
	case "fail":
		return "", errors.New(with)
	case "panic":
		go panic(with)
		<-ctx.Done()
	case "spin":
		for ctx.Err() == nil {
			hoard = nil
		}
	case "grow":
		for ctx.Err() == nil {
			hoard = append(hoard, make([]byte, 8<<20))
		}
	}
	return "done", nil
}

func scratch(text string) (string, error) {
	folder, err := os.MkdirTemp("", "gizmo")
	if err != nil {
		return "", err
	}
	draft, final := filepath.Join(folder, "draft"), filepath.Join(folder, "final")
	err = errors.Join(os.WriteFile(draft, []byte(text), 0o600), os.Rename(draft, final))
	entries, listing := os.ReadDir(folder)
	content, reading := os.ReadFile(final)
	return fmt.Sprintf("%v %s", entries, content), errors.Join(err, listing, reading, os.RemoveAll(folder))
}

func call(ctx context.Context, method, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	return fmt.Sprintf("%d bytes: %.20s", len(body), body), errors.Join(err, response.Body.Close())
}

// talk sends a megabyte, ends its sending, and reads a line.
func talk(ctx context.Context, address string) (string, error) {
	connection, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
	if err != nil {
		return "", err
	}
	_, writing := connection.Write(make([]byte, 1<<20))
	ending := connection.(*net.TCPConn).CloseWrite()
	line, err := bufio.NewReader(connection).ReadString('\n')
	return strings.TrimSpace(line), errors.Join(writing, ending, err, connection.Close())
}

// byClientset creates a ConfigMap, sees it in a watch and deletes it, past the manager's client.
func (r *Reconciler) byClientset(ctx context.Context, how string, key client.ObjectKey) (string, error) {
	config, err := ctrl.GetConfig()
	if how == "in-cluster" {
		config, err = rest.InClusterConfig()
	}
	if err != nil {
		return "", err
	}
	switch how {
	case "own-transport":
		config.Dial = (&net.Dialer{}).DialContext
	case "impersonate":
		config.Impersonate.UserName = "someone"
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return "", err
	}
	if how == "exec" {
		return "", core.RESTClient().Post().Namespace(key.Namespace).Resource("pods").Name(key.Name).SubResource("exec").Do(ctx).Error()
	}
	configMaps := core.ConfigMaps(key.Namespace)
	// With no version the API server waits for its cache to reach etcd's revision, and fails after 3 s if etcd is too old
	// to report progress and no ConfigMap is written meanwhile.
	watch, err := configMaps.Watch(ctx, metav1.SingleObject(metav1.ObjectMeta{Name: key.Name, ResourceVersion: "0"}))
	if err != nil {
		return "", err
	}
	defer watch.Stop()
	if _, err := configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: key.Name}}, metav1.CreateOptions{}); err != nil {
		return "", err
	}
	return string((<-watch.ResultChan()).Type), configMaps.Delete(ctx, key.Name, metav1.DeleteOptions{})
}
