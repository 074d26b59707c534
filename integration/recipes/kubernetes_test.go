package recipes_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/retryhttp/retryhttp"
	"github.com/retryhttp/retryhttp/integration/recipes"
)

const (
	clientGoAttempts = 11
	configMap        = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"settings","resourceVersion":"7"}}`
)

func configMaps(t *testing.T, s *server, setUp func(*rest.Config)) dynamic.ResourceInterface {
	config := &rest.Config{Host: s.URL, BearerToken: "fake", QPS: -1}
	if s.TLS != nil {
		config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	}
	setUp(config)
	client, err := dynamic.NewForConfig(config)
	require.NoError(t, err)
	return client.Resource(schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}).Namespace("default")
}

func settings(t *testing.T) *unstructured.Unstructured {
	var object unstructured.Unstructured
	require.NoError(t, object.UnmarshalJSON([]byte(configMap)))
	return &object
}

func failure(code int, reason metav1.StatusReason, headers ...string) http.HandlerFunc {
	return reply(code, fmt.Sprintf(`{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"reason":%q}`, code, reason), headers...)
}

func TestKubernetesReadGetsThroughWithTheClustersTLSAndToken(t *testing.T) {
	whole := reply(200, configMap)
	s := serveHTTP2(t, failure(500, metav1.StatusReasonInternalError), drop, cut(20, whole),
		failure(429, metav1.StatusReasonTooManyRequests, "Retry-After: 0"), whole)

	actual, err := configMaps(t, s, recipes.Kubernetes).Get(newFastContext(t), "settings", metav1.GetOptions{})

	require.NoError(t, err)
	assert.Equal(t, settings(t), actual)
	assert.Equal(t, times(5, "Bearer fake"), s.headers("Authorization"))
}

func TestKubernetesAttemptsDoNotMultiply(t *testing.T) {
	plainly := func(config *rest.Config) {
		config.Wrap(func(base http.RoundTripper) http.RoundTripper { return retryhttp.New(base, retryhttp.Budget(false)) })
	}
	limited := failure(429, metav1.StatusReasonTooManyRequests, "Retry-After: 0")
	for name, tc := range map[string]struct {
		setUp    func(*rest.Config)
		reply    http.HandlerFunc
		reason   metav1.StatusReason
		requests int
	}{
		"500":                    {recipes.Kubernetes, failure(500, metav1.StatusReasonInternalError), metav1.StatusReasonInternalError, defaultAttempts},
		"a lost reply":           {recipes.Kubernetes, drop, metav1.StatusReasonUnknown, defaultAttempts},
		"404":                    {recipes.Kubernetes, failure(404, metav1.StatusReasonNotFound), metav1.StatusReasonNotFound, 1},
		"429":                    {recipes.Kubernetes, limited, metav1.StatusReasonTooManyRequests, clientGoAttempts},
		"429 without the recipe": {plainly, limited, metav1.StatusReasonTooManyRequests, clientGoAttempts * defaultAttempts},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, tc.reply)

			_, err := configMaps(t, s, tc.setUp).Get(newFastContext(t), "settings", metav1.GetOptions{})

			require.Error(t, err)
			assert.Equal(t, tc.reason, apierrors.ReasonForError(err))
			assert.Equal(t, tc.requests, s.count())
		})
	}
}

func TestKubernetesResetIsLeftToClientGo(t *testing.T) {
	t.Parallel() // client-go waits a second
	s := serve(t, reset, reply(200, configMap))
	var log events

	_, err := configMaps(t, s, recipes.Kubernetes).Get(newFastContext(t, log.option()), "settings", metav1.GetOptions{})

	require.NoError(t, err)
	assert.Equal(t, retryhttp.ReasonNotTransient, log.only(t).Reason)
	assert.Equal(t, 2, s.count())
}

func TestKubernetesCreateIsNotRepeatedAfterALostReply(t *testing.T) {
	s := serve(t, drop, reply(201, configMap))

	_, err := configMaps(t, s, recipes.Kubernetes).Create(newFastContext(t), settings(t), metav1.CreateOptions{})

	require.Error(t, err)
	assert.Equal(t, 1, s.count())
}

// A conflict would make the caller's loop read the object and apply its change again.
func TestKubernetesUpdateThatMayHaveWorkedIsNoConflict(t *testing.T) {
	conflict := failure(409, metav1.StatusReasonConflict)
	update := func(first http.HandlerFunc) error {
		_, err := configMaps(t, serve(t, first, conflict), recipes.Kubernetes).Update(newFastContext(t), settings(t), metav1.UpdateOptions{})
		return err
	}

	err := update(drop)

	var gaveUp *retryhttp.Error
	require.ErrorAs(t, err, &gaveUp)
	assert.Equal(t, retryhttp.ReasonOutcomeUnknown, gaveUp.Reason)
	assert.False(t, apierrors.IsConflict(err))
	assert.True(t, apierrors.IsConflict(update(failure(429, metav1.StatusReasonTooManyRequests))), "after a refusal")
}

func TestKubernetesWatchThatBreaksEndsAndIsNotFetchedAgain(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		flush(w, `{"type":"ADDED","object":`+configMap+"}\n")
		panic(http.ErrAbortHandler)
	})

	watcher, err := configMaps(t, s, recipes.Kubernetes).Watch(newFastContext(t), metav1.ListOptions{})

	require.NoError(t, err)
	defer watcher.Stop()
	var seen []watch.EventType
	for event := range watcher.ResultChan() {
		seen = append(seen, event.Type)
	}
	assert.Equal(t, []watch.EventType{watch.Added}, seen)
	assert.Equal(t, 1, s.count())
}

func TestKubernetesWatchIsOpenedAgainByClientGoAlone(t *testing.T) {
	t.Parallel() // client-go waits a second
	s := serve(t, drop, reply(200, ""))
	var log events

	watcher, err := configMaps(t, s, recipes.Kubernetes).Watch(newFastContext(t, log.option()), metav1.ListOptions{})

	require.NoError(t, err)
	watcher.Stop()
	assert.Equal(t, retryhttp.ReasonNotTransient, log.list()[0].Reason)
	assert.GreaterOrEqual(t, s.times()[1].Sub(s.times()[0]), time.Second)
}
