package main

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// tokenChecks remembers whether each Secret had a token. Only the metadata of Secrets is cached, so without this every
// pass would cost a request.
type tokenChecks struct {
	checks sync.Map // of client.ObjectKey to tokenCheck
}

type tokenCheck struct {
	version  string
	hasToken bool
}

func (t *tokenChecks) note(secret *corev1.Secret) (hasToken bool) {
	hasToken = len(secret.Data[tokenKey]) > 0
	t.checks.Store(client.ObjectKeyFromObject(secret), tokenCheck{secret.ResourceVersion, hasToken})
	return hasToken
}

func (t *tokenChecks) recall(secret client.Object) (hasToken, known bool) {
	stored, _ := t.checks.Load(client.ObjectKeyFromObject(secret))
	check, known := stored.(tokenCheck)
	return check.hasToken, known && check.version == secret.GetResourceVersion()
}

func (t *tokenChecks) forget(secret client.Object) {
	t.checks.Delete(client.ObjectKeyFromObject(secret))
}

// ensureToken creates the Secret if it is absent, and never changes one that exists. It reads a body once for each version.
func (r *Reconciler) ensureToken(ctx context.Context, kea *KeaAPI) (hasToken bool, err error) {
	key := client.ObjectKey{Namespace: kea.Namespace, Name: kea.tokenSecret()}
	cached := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
	switch err := r.Get(ctx, key, cached); {
	case err == nil:
		if hasToken, known := r.tokens.recall(cached); known {
			return hasToken, nil
		}
	case apierrors.IsNotFound(err):
		created := newTokenSecret(kea)
		if err := r.Create(ctx, created); err == nil {
			return r.tokens.note(created), nil
		} else if !apierrors.IsAlreadyExists(err) {
			return false, err
		}
	default:
		return false, err
	}
	existing := &corev1.Secret{}
	if err := r.live.Get(ctx, key, existing); err != nil {
		return false, err
	}
	return r.tokens.note(existing), nil
}
