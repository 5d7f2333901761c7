package main

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

const keaGroup = "kea.unkin.net"

func addKeaToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: keaGroup, Version: "v1alpha1"}
	scheme.AddKnownTypes(version, &KeaAPI{}, &KeaAPIList{})
	metav1.AddToGroupVersion(scheme, version)
}

// KeaAPI is the kind that crds/kea-api.yaml defines and validates.
type KeaAPI struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   KeaAPISpec   `json:"spec"`
	Status KeaAPIStatus `json:"status,omitzero"`
}

// KeaAPIList is a list of KeaAPIs.
type KeaAPIList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []KeaAPI `json:"items"`
}

// KeaAPISpec has only optional fields. The methods of KeaAPI apply the defaults.
type KeaAPISpec struct {
	Image           string                      `json:"image,omitempty"`
	Replicas        *int32                      `json:"replicas,omitempty"`
	TokenSecretName string                      `json:"tokenSecretName,omitempty"`
	Service         ServiceOptions              `json:"service,omitzero"`
	Resources       corev1.ResourceRequirements `json:"resources,omitzero"`
	NodeSelector    map[string]string           `json:"nodeSelector,omitempty"`
	Tolerations     []corev1.Toleration         `json:"tolerations,omitempty"`
	Affinity        *corev1.Affinity            `json:"affinity,omitempty"`
}

// ServiceOptions says how the API is exposed.
type ServiceOptions struct {
	Port        int32              `json:"port,omitempty"`
	Type        corev1.ServiceType `json:"type,omitempty"`
	Annotations map[string]string  `json:"annotations,omitempty"`
}

// KeaAPIStatus is what the controller reports.
type KeaAPIStatus struct {
	Phase              string             `json:"phase,omitempty"`
	ReadyReplicas      int32              `json:"readyReplicas"`
	Endpoint           string             `json:"endpoint,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
}

func (k *KeaAPI) replicas() int32 { return ptr.Deref(k.Spec.Replicas, 1) }

func (k *KeaAPI) port() int32 { return cmp.Or(k.Spec.Service.Port, 8080) }

func (k *KeaAPI) tokenSecret() string { return cmp.Or(k.Spec.TokenSecretName, k.Name+"-token") }
