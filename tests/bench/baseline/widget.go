package main

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

var widgetKind = schema.GroupVersionKind{Group: "test.windlass.dev", Version: "v2", Kind: "Widget"}

// Widget is the stored version of the kind that tests/plugins/widget defines.
type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec WidgetSpec `json:"spec"`
}

// WidgetSpec is what the hooks default and validate.
type WidgetSpec struct {
	Replicas *int32 `json:"replicas,omitempty"`
}

// DeepCopyObject implements runtime.Object.
func (w *Widget) DeepCopyObject() runtime.Object {
	out := &Widget{TypeMeta: w.TypeMeta}
	w.DeepCopyInto(&out.ObjectMeta)
	if w.Spec.Replicas != nil {
		out.Spec.Replicas = new(*w.Spec.Replicas)
	}
	return out
}

// WidgetHooks makes the same checks as the plugin.
type WidgetHooks struct {
	MaxReplicas int32
}

// SetupWithManager adds the hooks to the manager's webhook server, which then starts with the manager.
func (h *WidgetHooks) SetupWithManager(manager ctrl.Manager) error {
	manager.GetScheme().AddKnownTypeWithName(widgetKind, &Widget{})
	return ctrl.NewWebhookManagedBy(manager, &Widget{}).WithDefaulter(h).WithValidator(h).Complete()
}

// Default implements admission.Defaulter.
func (h *WidgetHooks) Default(_ context.Context, widget *Widget) error {
	if widget.Spec.Replicas == nil {
		widget.Spec.Replicas = new(int32(1))
	}
	return nil
}

// ValidateCreate implements admission.Validator.
func (h *WidgetHooks) ValidateCreate(_ context.Context, widget *Widget) (admission.Warnings, error) {
	return nil, h.validate(widget)
}

// ValidateUpdate implements admission.Validator.
func (h *WidgetHooks) ValidateUpdate(_ context.Context, _, widget *Widget) (admission.Warnings, error) {
	return nil, h.validate(widget)
}

// ValidateDelete implements admission.Validator.
func (h *WidgetHooks) ValidateDelete(context.Context, *Widget) (admission.Warnings, error) {
	return nil, nil
}

func (h *WidgetHooks) validate(widget *Widget) error {
	replicas := widget.Spec.Replicas
	if replicas == nil || *replicas <= h.MaxReplicas {
		return nil
	}
	fault := field.Invalid(field.NewPath("spec", "replicas"), *replicas, fmt.Sprintf("must be at most %d", h.MaxReplicas))
	return apierrors.NewInvalid(widgetKind.GroupKind(), widget.Name, field.ErrorList{fault})
}
