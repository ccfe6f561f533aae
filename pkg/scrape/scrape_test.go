package scrape

import (
	"crypto/sha256"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/outflow-io/outflow/test/apitest"
	"github.com/outflow-io/outflow/test/nettest"
)

func TestMain(m *testing.M) { apitest.Main(m) }

func TestOnlyThoseWhoMayGetMetricsDo(t *testing.T) {
	config, ctx, create := apitest.Shared(t).Config, t.Context(), metav1.CreateOptions{}
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	api := kubernetes.NewForConfigOrDie(config)
	must(api.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "monitoring"}}, create))
	accounts, name := api.CoreV1().ServiceAccounts("monitoring"), metav1.ObjectMeta{Name: "prometheus"}
	must(accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: name}, create))
	issued, err := accounts.CreateToken(ctx, name.Name, &authenticationv1.TokenRequest{}, create)
	must(nil, err)
	g, err := newGuard(config, Handler(prometheus.NewRegistry()))
	must(nil, err)
	g.reviews.SetLimit(1000)
	get := func(token string) int {
		request, response := httptest.NewRequest(http.MethodGet, path, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+token)
		g.ServeHTTP(response, request)
		return response.Code
	}

	token := issued.Status.Token
	for token, want := range map[string]int{"": http.StatusUnauthorized, "wrong": http.StatusUnauthorized, token: http.StatusForbidden} {
		if got := get(token); got != want {
			t.Errorf("token %.10q: got %d, want %d", token, got, want)
		}
	}
	bindings := api.RbacV1().ClusterRoleBindings()
	must(api.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{
		ObjectMeta: name, Rules: []rbacv1.PolicyRule{{NonResourceURLs: []string{path}, Verbs: []string{"get"}}},
	}, create))
	must(bindings.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name.Name},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "monitoring", Name: name.Name}},
	}, create))
	nettest.Eventually(t, "the permission holds", func() bool { return get(token) == http.StatusOK })

	must(nil, bindings.Delete(ctx, name.Name, metav1.DeleteOptions{}))
	nettest.Eventually(t, "an old permission is checked again", func() bool {
		g.allowed.Add(sha256.Sum256([]byte(token)), time.Now().Add(-remembered), grace)
		return get(token) == http.StatusForbidden
	})
}
