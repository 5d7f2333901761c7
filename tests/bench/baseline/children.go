package main

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Each shape function sets the controller's own fields in place, so that defaults and others' additions survive and an
// object that is already right compares equal.

const (
	tokenKey       = "token"
	portName       = "http"
	containerName  = "kea-api"
	managedByLabel = "app.kubernetes.io/managed-by"
	managedBy      = "kea-operator"
	// ownAnnotations lists the keys that came from the spec, so that one removed there can be removed from the Service.
	ownAnnotations = keaGroup + "/annotations"
)

func labelsOf(kea *KeaAPI) map[string]string {
	return map[string]string{
		"app.kubernetes.io/name":     "kea-api",
		"app.kubernetes.io/instance": kea.Name,
		managedByLabel:               managedBy,
	}
}

func merged(into, from map[string]string) map[string]string {
	if into == nil {
		return maps.Clone(from)
	}
	maps.Copy(into, from)
	return into
}

// entry finds the item that matches, or appends an empty one.
func entry[T any](items *[]T, matches func(T) bool) *T {
	index := slices.IndexFunc(*items, matches)
	if index < 0 {
		index = len(*items)
		*items = append(*items, *new(T))
	}
	return &(*items)[index]
}

// present allocates an optional struct if it is absent.
func present[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}

func shapeRole(role *rbacv1.Role) {
	role.Rules = []rbacv1.PolicyRule{{
		APIGroups: []string{keaGroup},
		Resources: []string{"keasubnets", "keaclientclasses"},
		Verbs:     []string{"get", "list", "watch", "create", "update", "patch", "delete"},
	}, {
		APIGroups: []string{keaGroup},
		Resources: []string{"keasubnets/status", "keaclientclasses/status"},
		Verbs:     []string{"get"},
	}}
}

func shapeBinding(binding *rbacv1.RoleBinding, kea *KeaAPI) {
	binding.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: kea.Name}
	binding.Subjects = []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: kea.Name, Namespace: kea.Namespace}}
}

func newTokenSecret(kea *KeaAPI) *corev1.Secret {
	var token [32]byte
	rand.Read(token[:])
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: kea.Namespace, Name: kea.tokenSecret(), Labels: labelsOf(kea)},
		Type:       corev1.SecretTypeOpaque,
		Data:       map[string][]byte{tokenKey: hex.AppendEncode(nil, token[:])},
	}
}

func shapeDeployment(deployment *appsv1.Deployment, kea *KeaAPI, defaultImage string) {
	deployment.Spec.Replicas = new(kea.replicas())
	present(&deployment.Spec.Selector).MatchLabels = labelsOf(kea)
	template := &deployment.Spec.Template
	template.Labels = merged(template.Labels, labelsOf(kea))

	pod := &template.Spec
	pod.ServiceAccountName = kea.Name
	pod.NodeSelector = maps.Clone(kea.Spec.NodeSelector)
	pod.Tolerations = deepCopyAll(kea.Spec.Tolerations)
	pod.Affinity = kea.Spec.Affinity.DeepCopy()
	shapeContainer(entry(&pod.Containers, func(c corev1.Container) bool { return c.Name == containerName }), kea, defaultImage)
}

func shapeContainer(container *corev1.Container, kea *KeaAPI, defaultImage string) {
	container.Name = containerName
	container.Command = []string{"kea-api"}
	container.Image = cmp.Or(kea.Spec.Image, defaultImage)
	container.Resources = *kea.Spec.Resources.DeepCopy()

	port := entry(&container.Ports, func(p corev1.ContainerPort) bool { return p.Name == portName })
	port.Name, port.ContainerPort = portName, kea.port()

	token := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: kea.tokenSecret()}, Key: tokenKey}
	for _, variable := range []corev1.EnvVar{
		{Name: "LISTEN_ADDR", Value: fmt.Sprintf(":%d", kea.port())},
		{Name: "TARGET_NAMESPACE", Value: kea.Namespace},
		{Name: "KEA_API_TOKEN", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: token}},
	} {
		*entry(&container.Env, func(v corev1.EnvVar) bool { return v.Name == variable.Name }) = variable
	}

	probe := present(&container.ReadinessProbe)
	probe.InitialDelaySeconds, probe.PeriodSeconds = 3, 10
	get := present(&probe.HTTPGet)
	get.Path, get.Port = "/healthz", intstr.FromInt32(kea.port())
	probe.ProbeHandler = corev1.ProbeHandler{HTTPGet: get}

	security := present(&container.SecurityContext)
	security.RunAsNonRoot = new(true)
	security.AllowPrivilegeEscalation = new(false)
	security.ReadOnlyRootFilesystem = new(true)
	present(&security.Capabilities).Drop = []corev1.Capability{"ALL"}
}

func shapeService(service *corev1.Service, kea *KeaAPI) {
	for key := range strings.SplitSeq(service.Annotations[ownAnnotations], ",") {
		delete(service.Annotations, key)
	}
	delete(service.Annotations, ownAnnotations)
	if wanted := kea.Spec.Service.Annotations; len(wanted) > 0 {
		service.Annotations = merged(service.Annotations, wanted)
		service.Annotations[ownAnnotations] = strings.Join(slices.Sorted(maps.Keys(wanted)), ",")
	}

	service.Spec.Type = cmp.Or(kea.Spec.Service.Type, corev1.ServiceTypeClusterIP)
	service.Spec.Selector = labelsOf(kea)
	port := entry(&service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Name == portName })
	port.Name, port.Port, port.TargetPort = portName, kea.port(), intstr.FromInt32(kea.port())
}
