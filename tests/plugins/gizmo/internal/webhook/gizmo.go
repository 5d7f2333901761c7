// Package webhook defaults, validates and converts Gizmos.
package webhook

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "windlass.dev/gizmo/api/v1"
	"windlass.dev/gizmo/internal/controller"
)

type hooks struct{ client.Client }

// Setup registers the webhooks.
func Setup(manager ctrl.Manager) error {
	h := hooks{manager.GetClient()}
	return ctrl.NewWebhookManagedBy(manager, &v1.Gizmo{}).WithDefaulter(h).WithValidator(h).Complete()
}

func (hooks) Default(_ context.Context, gizmo *v1.Gizmo) error {
	if gizmo.Spec.Children == 0 {
		gizmo.Spec.Children = 1
	}
	return nil
}

func (h hooks) ValidateCreate(ctx context.Context, gizmo *v1.Gizmo) (admission.Warnings, error) {
	if gizmo.Spec.Children > 10 {
		return nil, fmt.Errorf("%d children are too many", gizmo.Spec.Children)
	}
	switch gizmo.Spec.Do {
	case "hook-writes":
		return nil, controller.Note(ctx, h, gizmo.Namespace, "from-hook")
	case "hook-counts":
		return nil, fmt.Errorf("this process has made %d passes", controller.Passes.Load())
	}
	err := h.Get(ctx, client.ObjectKey{Namespace: gizmo.Namespace, Name: "closed"}, &corev1.ConfigMap{})
	if err == nil {
		return nil, errors.New("the namespace is closed")
	}
	return nil, client.IgnoreNotFound(err)
}

func (h hooks) ValidateUpdate(ctx context.Context, _, gizmo *v1.Gizmo) (admission.Warnings, error) {
	return h.ValidateCreate(ctx, gizmo)
}

func (hooks) ValidateDelete(context.Context, *v1.Gizmo) (admission.Warnings, error) { return nil, nil }
