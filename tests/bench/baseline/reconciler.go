package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// cacheLag is how long to wait after a write has shown that a cache is behind.
const cacheLag = 20 * time.Millisecond

// Reconciler keeps the children and the status of each KeaAPI.
type Reconciler struct {
	client.Client
	live   client.Reader
	tokens tokenChecks

	DefaultImage string
	RequeueShort time.Duration
	RequeueLong  time.Duration
}

// observed is what the status depends on.
type observed struct {
	hasToken      bool
	readyReplicas int32
}

// Reconcile makes one pass.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	kea := &KeaAPI{}
	if err := r.Get(ctx, request.NamespacedName, kea); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if !kea.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, nil
	}

	seen, failure := r.writeChildren(ctx, kea)
	if apierrors.IsConflict(failure) || apierrors.IsAlreadyExists(failure) {
		return ctrl.Result{RequeueAfter: cacheLag}, nil
	}
	if failure != nil {
		seen.readyReplicas = r.lastReadyReplicas(ctx, kea)
	}

	status, requeue := r.statusOf(kea, seen, failure)
	if !equality.Semantic.DeepEqual(status, kea.Status) {
		kea.Status = status
		err := r.Status().Update(ctx, kea)
		if apierrors.IsConflict(err) {
			return ctrl.Result{RequeueAfter: cacheLag}, nil
		}
		if err != nil {
			return ctrl.Result{}, errors.Join(failure, client.IgnoreNotFound(err))
		}
		ctrl.LoggerFrom(ctx).Info("reconciled", "phase", status.Phase)
	}
	return ctrl.Result{RequeueAfter: requeue}, failure
}

// writeChildren goes in order and stops at the first failure.
func (r *Reconciler) writeChildren(ctx context.Context, kea *KeaAPI) (seen observed, err error) {
	if err := r.own(ctx, kea, "ServiceAccount", &corev1.ServiceAccount{}, func() {}); err != nil {
		return seen, err
	}
	role := &rbacv1.Role{}
	if err := r.own(ctx, kea, "Role", role, func() { shapeRole(role) }); err != nil {
		return seen, err
	}
	binding := &rbacv1.RoleBinding{}
	if err := r.own(ctx, kea, "RoleBinding", binding, func() { shapeBinding(binding, kea) }); err != nil {
		return seen, err
	}
	if seen.hasToken, err = r.ensureToken(ctx, kea); err != nil {
		return seen, fmt.Errorf("%s %s: %w", "Secret", kea.tokenSecret(), err)
	}
	deployment := &appsv1.Deployment{}
	if err := r.own(ctx, kea, "Deployment", deployment, func() { shapeDeployment(deployment, kea, r.DefaultImage) }); err != nil {
		return seen, err
	}
	seen.readyReplicas = deployment.Status.ReadyReplicas
	service := &corev1.Service{}
	return seen, r.own(ctx, kea, "Service", service, func() { shapeService(service, kea) })
}

// own creates or updates the child that has the KeaAPI's name. It never takes over someone else's.
func (r *Reconciler) own(ctx context.Context, kea *KeaAPI, kind string, child client.Object, shape func()) error {
	child.SetNamespace(kea.Namespace)
	child.SetName(kea.Name)
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, child, func() error {
		if child.GetUID() == "" {
			if err := ctrl.SetControllerReference(kea, child, r.Scheme()); err != nil {
				return err
			}
		} else if !metav1.IsControlledBy(child, kea) {
			return errors.New("it exists and does not belong to this KeaAPI")
		}
		child.SetLabels(merged(child.GetLabels(), labelsOf(kea)))
		shape()
		return nil
	})
	if err != nil {
		return fmt.Errorf("%s %s: %w", kind, kea.Name, err)
	}
	return nil
}

// lastReadyReplicas is for a pass that may have failed before it came to the Deployment.
func (r *Reconciler) lastReadyReplicas(ctx context.Context, kea *KeaAPI) int32 {
	deployment := &appsv1.Deployment{}
	if err := r.Get(ctx, client.ObjectKeyFromObject(kea), deployment); client.IgnoreNotFound(err) != nil {
		return kea.Status.ReadyReplicas
	}
	return deployment.Status.ReadyReplicas
}

// statusOf also says when the next pass is due. After a failure that is left to the queue's backoff.
func (r *Reconciler) statusOf(kea *KeaAPI, seen observed, failure error) (KeaAPIStatus, time.Duration) {
	status := KeaAPIStatus{
		ReadyReplicas:      seen.readyReplicas,
		Endpoint:           fmt.Sprintf("http://%s.%s.svc:%d", kea.Name, kea.Namespace, kea.port()),
		Conditions:         deepCopyAll(kea.Status.Conditions),
		ObservedGeneration: kea.Generation,
	}
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, ObservedGeneration: kea.Generation}
	requeue := r.RequeueLong
	switch {
	case failure != nil:
		status.Phase, ready.Reason, ready.Message = "Error", "ReconcileError", failure.Error()
		requeue = 0
	case !seen.hasToken:
		status.Phase, ready.Reason = "Error", "TokenSecretInvalid"
		ready.Message = fmt.Sprintf("Secret %s has no key %s", kea.tokenSecret(), tokenKey)
	case seen.readyReplicas > 0:
		status.Phase, ready.Reason, ready.Message = "Ready", "Ready", "the API is serving"
		ready.Status = metav1.ConditionTrue
	case kea.replicas() == 0:
		status.Phase, ready.Reason, ready.Message = "Progressing", "ScaledToZero", "spec.replicas is 0"
	default:
		status.Phase, ready.Reason, ready.Message = "Progressing", "Progressing", "waiting for pods to become ready"
		requeue = r.RequeueShort
	}
	meta.SetStatusCondition(&status.Conditions, ready)
	return status, requeue
}
