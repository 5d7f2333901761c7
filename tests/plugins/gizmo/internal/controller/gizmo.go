// Package controller keeps each Gizmo's children, and makes the experiments that a Gizmo asks for.
package controller

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	v1 "windlass.dev/gizmo/api/v1"
)

const byOwner = "owner"

// Passes is memory that the controller shares with the webhooks.
var Passes atomic.Int64

// Reconciler writes carelessly: it updates every child and the status in every pass.
type Reconciler struct {
	client.Client
	manager ctrl.Manager

	Most       int
	Finalizer  string
	Do, With   string
	Tombstones bool
}

// SetupWithManager registers the controller, its index and its metric.
func (r *Reconciler) SetupWithManager(ctx context.Context, manager ctrl.Manager) error {
	r.Client, r.manager = manager.GetClient(), manager
	count := func() float64 { return float64(Passes.Load()) }
	metrics.Registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: "gizmo_passes_total", Help: "Passes"}, count))
	ownerOf := func(child client.Object) []string {
		if owner := metav1.GetControllerOf(child); owner != nil {
			return []string{owner.Name}
		}
		return nil
	}
	if err := manager.GetFieldIndexer().IndexField(ctx, &corev1.ConfigMap{}, byOwner, ownerOf); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(manager).For(&v1.Gizmo{}).Owns(&corev1.ConfigMap{}).Complete(r)
}

// Reconcile makes one pass.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	Passes.Add(1)
	gizmo := &v1.Gizmo{}
	if err := r.Get(ctx, request.NamespacedName, gizmo); err != nil {
		if apierrors.IsNotFound(err) && r.Tombstones {
			return ctrl.Result{}, Note(ctx, r, request.Namespace, "gone-"+request.Name)
		}
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !gizmo.DeletionTimestamp.IsZero() {
		controllerutil.RemoveFinalizer(gizmo, r.Finalizer)
		return ctrl.Result{}, r.Update(ctx, gizmo)
	}
	if r.Finalizer != "" && controllerutil.AddFinalizer(gizmo, r.Finalizer) {
		return ctrl.Result{}, r.Update(ctx, gizmo)
	}
	if r.Do != "" {
		if _, err := r.try(ctx, gizmo, r.Do, r.With); err != nil {
			return ctrl.Result{}, err
		}
	}
	children, err := r.keepChildren(ctx, gizmo)
	if err != nil {
		return ctrl.Result{}, err
	}
	var result ctrl.Result
	if gizmo.Spec.Do == "tick" {
		result.RequeueAfter = 100 * time.Millisecond
	} else if gizmo.Spec.Do != "" && gizmo.Status.ObservedGeneration != gizmo.Generation {
		if gizmo.Status.Result, err = r.try(ctx, gizmo, gizmo.Spec.Do, gizmo.Spec.With); err != nil {
			gizmo.Status.Result = "error: " + err.Error()
		}
	}
	gizmo.Status.ObservedGeneration, gizmo.Status.Children = gizmo.Generation, children
	return result, r.Status().Update(ctx, gizmo)
}

// keepChildren counts them by the index, straight after its writes.
func (r *Reconciler) keepChildren(ctx context.Context, gizmo *v1.Gizmo) (int, error) {
	wanted := map[string]bool{}
	for number := range min(gizmo.Spec.Children, r.Most) {
		child := &corev1.ConfigMap{}
		key := client.ObjectKey{Namespace: gizmo.Namespace, Name: fmt.Sprintf("%s-%d", gizmo.Name, number)}
		wanted[key.Name] = true
		missing := r.Get(ctx, key, child)
		if client.IgnoreNotFound(missing) != nil {
			return 0, missing
		}
		child.Namespace, child.Name, child.Data = key.Namespace, key.Name, map[string]string{"number": strconv.Itoa(number)}
		err := ctrl.SetControllerReference(gizmo, child, r.Scheme())
		if err == nil && missing != nil {
			err = r.Create(ctx, child)
		} else if err == nil {
			err = r.Update(ctx, child)
		}
		if err != nil {
			return 0, err
		}
	}
	var children corev1.ConfigMapList
	owned := []client.ListOption{client.InNamespace(gizmo.Namespace), client.MatchingFields{byOwner: gizmo.Name}}
	if err := r.List(ctx, &children, owned...); err != nil {
		return 0, err
	}
	for i := range children.Items {
		if !wanted[children.Items[i].Name] {
			if err := r.Delete(ctx, &children.Items[i]); err != nil {
				return 0, err
			}
		}
	}
	err := r.List(ctx, &children, owned...)
	return len(children.Items), err
}
