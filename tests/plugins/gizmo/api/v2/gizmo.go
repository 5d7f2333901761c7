// Package v2 has a version of Gizmo that calls `children` `count`.
package v2

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/conversion"

	v1 "windlass.dev/gizmo/api/v1"
)

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(schema.GroupVersion{Group: v1.GroupVersion.Group, Version: "v2"}, &Gizmo{})
	return nil
}

// Gizmo is v1.Gizmo with another spec.
type Gizmo struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              GizmoSpec      `json:"spec"`
	Status            v1.GizmoStatus `json:"status,omitzero"`
}

// GizmoSpec is what is wanted.
type GizmoSpec struct {
	Count int    `json:"count,omitempty"`
	Do    string `json:"do,omitempty"`
	With  string `json:"with,omitempty"`
}

// ConvertTo implements conversion.Convertible.
func (g *Gizmo) ConvertTo(hub conversion.Hub) error {
	to := hub.(*v1.Gizmo)
	to.ObjectMeta, to.Status = g.ObjectMeta, g.Status
	to.Spec = v1.GizmoSpec{Children: g.Spec.Count, Do: g.Spec.Do, With: g.Spec.With}
	return nil
}

// ConvertFrom implements conversion.Convertible.
func (g *Gizmo) ConvertFrom(hub conversion.Hub) error {
	from := hub.(*v1.Gizmo)
	g.ObjectMeta, g.Status = from.ObjectMeta, from.Status
	g.Spec = GizmoSpec{Count: from.Spec.Children, Do: from.Spec.Do, With: from.Spec.With}
	return nil
}

// DeepCopyObject implements runtime.Object.
func (g *Gizmo) DeepCopyObject() runtime.Object {
	copied := *g
	g.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}
