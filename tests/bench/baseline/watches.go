package main

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

const tokenSecretIndex = "tokenSecret"

// SetupWithManager registers the controller and what wakes it.
func (r *Reconciler) SetupWithManager(ctx context.Context, manager ctrl.Manager, workers int) error {
	r.Client, r.live = manager.GetClient(), manager.GetAPIReader()
	secretOf := func(kea client.Object) []string { return []string{kea.(*KeaAPI).tokenSecret()} }
	if err := manager.GetFieldIndexer().IndexField(ctx, &KeaAPI{}, tokenSecretIndex, secretOf); err != nil {
		return err
	}

	// The pass that created an object knows of it already. A second pass would race the caches and repeat writes.
	isNotOurs := func(created event.CreateEvent) bool { return created.Object.GetLabels()[managedByLabel] != managedBy }
	notOurCreation := builder.WithPredicates(predicate.Funcs{CreateFunc: isNotOurs})
	secrets := predicate.Funcs{CreateFunc: isNotOurs, DeleteFunc: func(deleted event.DeleteEvent) bool {
		r.tokens.forget(deleted.Object)
		return true
	}}
	return ctrl.NewControllerManagedBy(manager).
		For(&KeaAPI{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&corev1.ServiceAccount{}, notOurCreation).
		Owns(&rbacv1.Role{}, notOurCreation).
		Owns(&rbacv1.RoleBinding{}, notOurCreation).
		Owns(&appsv1.Deployment{}, notOurCreation).
		Owns(&corev1.Service{}, notOurCreation).
		WatchesMetadata(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.usersOf), builder.WithPredicates(secrets)).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(r)
}

func (r *Reconciler) usersOf(ctx context.Context, secret client.Object) []ctrl.Request {
	var users KeaAPIList
	using := client.MatchingFields{tokenSecretIndex: secret.GetName()}
	if err := r.List(ctx, &users, client.InNamespace(secret.GetNamespace()), using, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "cannot find the users of a Secret", "secret", client.ObjectKeyFromObject(secret))
		return nil
	}
	requests := make([]ctrl.Request, len(users.Items))
	for i := range users.Items {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&users.Items[i])
	}
	return requests
}
