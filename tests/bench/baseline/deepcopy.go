package main

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// DeepCopyInto makes out a copy that shares no memory with k.
func (k *KeaAPI) DeepCopyInto(out *KeaAPI) {
	*out = *k
	k.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	if k.Spec.Replicas != nil {
		out.Spec.Replicas = new(*k.Spec.Replicas)
	}
	out.Spec.Service.Annotations = maps.Clone(k.Spec.Service.Annotations)
	k.Spec.Resources.DeepCopyInto(&out.Spec.Resources)
	out.Spec.NodeSelector = maps.Clone(k.Spec.NodeSelector)
	out.Spec.Tolerations = deepCopyAll(k.Spec.Tolerations)
	out.Spec.Affinity = k.Spec.Affinity.DeepCopy()
	out.Status.Conditions = deepCopyAll(k.Status.Conditions)
}

// DeepCopyObject implements runtime.Object.
func (k *KeaAPI) DeepCopyObject() runtime.Object {
	out := &KeaAPI{}
	k.DeepCopyInto(out)
	return out
}

// DeepCopyObject implements runtime.Object.
func (l *KeaAPIList) DeepCopyObject() runtime.Object {
	return &KeaAPIList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: deepCopyAll(l.Items)}
}

func deepCopyAll[T any, P interface {
	*T
	DeepCopyInto(*T)
}](items []T) []T {
	out := slices.Clone(items)
	for i := range items {
		P(&items[i]).DeepCopyInto(&out[i])
	}
	return out
}
