// Package v1 has the stored version of Gizmo.
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is that of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "test.windlass.dev", Version: "v1"}

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Gizmo{}, &GizmoList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// A Gizmo has ConfigMaps for children, and can ask its controller to try something.
type Gizmo struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              GizmoSpec   `json:"spec"`
	Status            GizmoStatus `json:"status,omitzero"`
}

// GizmoSpec is what is wanted.
type GizmoSpec struct {
	Children int `json:"children,omitempty"`
	// Do names an experiment, and With is its argument.
	Do   string `json:"do,omitempty"`
	With string `json:"with,omitempty"`
}

// GizmoStatus is what the last pass has found.
type GizmoStatus struct {
	ObservedGeneration int64  `json:"observedGeneration,omitempty"`
	Children           int    `json:"children,omitempty"`
	Result             string `json:"result,omitempty"`
}

// GizmoList is a list of Gizmos.
type GizmoList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Gizmo `json:"items"`
}

// Hub makes this the version that the others convert to.
func (*Gizmo) Hub() {}

// DeepCopyObject implements runtime.Object.
func (g *Gizmo) DeepCopyObject() runtime.Object {
	copied := *g
	g.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

// DeepCopyObject implements runtime.Object.
func (l *GizmoList) DeepCopyObject() runtime.Object {
	copied := &GizmoList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		copied.Items = append(copied.Items, *l.Items[i].DeepCopyObject().(*Gizmo))
	}
	return copied
}
