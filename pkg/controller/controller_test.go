package controller_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/test/apitest"
)

const smallGateway = `
kind: EgressGateway
metadata: {name: main}
spec: {nodeSelector: {selector: {matchLabels: {egress: "true"}}}, ippools: {ipv4: [10.0.0.1-10.0.0.20]}}`

// More policies than addresses come and go while the leader changes. At no version of the API
// server's history do two records have one address.
func TestNoAddressIsEverInTwoRecords(t *testing.T) {
	c := newCluster(t)
	api, err := client.NewWithWatch(apitest.Shared(t).Config, client.Options{})
	c.must(err)
	var none v1beta1.EgressAddressList
	c.must(api.List(t.Context(), &none))
	history, err := api.Watch(t.Context(), &none, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: none.ResourceVersion}})
	c.must(err)
	defer history.Stop()

	c.must(c.apply(smallGateway))
	c.must(c.controller([]string{"start", "0", "0s"}))
	const live, total = 25, 100
	for i := range total {
		c.must(c.apply(fmt.Sprintf("kind: EgressPolicy\nmetadata: {namespace: default, name: p%d}\n"+
			"spec: {egressGatewayName: main, appliedTo: {podSelector: {}}}", i)))
		if i >= live {
			c.must(c.delete([]string{"egp", fmt.Sprint("default/p", i-live)}))
		}
		if term := i / live; i%live == live-1 {
			c.must(c.await([]string{"ega", "*", "{.items[19].spec.gateway}", "main"}))
			c.must(c.controller([]string{"stop", fmt.Sprint(term)}))
			c.must(c.controller([]string{"start", fmt.Sprint(term + 1), "0s"}))
		}
	}
	c.must(c.await([]string{"egp", "*", "{.items[*].status.conditions[0].reason}", "(Ready ?){20}(PoolExhausted ?){5}"}))
	c.must(c.delete([]string{"egp", "--all"}))

	records, reachedLast := map[string]string{}, false
	for event := range history.ResultChan() {
		record, ok := event.Object.(*v1beta1.EgressAddress)
		if !ok {
			t.Fatalf("the watch failed: %v", event.Object)
		}
		if other := records[record.Spec.IPv4]; other != "" && other != record.Name {
			t.Fatalf("%s was written while %s existed", record.Name, other)
		}
		records[record.Spec.IPv4] = record.Name
		if event.Type == watch.Deleted {
			delete(records, record.Spec.IPv4)
		} else if record.Spec.Owners[0].Name == fmt.Sprint("p", total-live) {
			reachedLast = true
		}
		if reachedLast && len(records) == 0 {
			return
		}
	}
	t.Fatal("the watch ended early")
}

func freeAddress(c *cluster) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.must(err)
	defer listener.Close()
	return listener.Addr().String()
}

func TestHealthAndMetrics(t *testing.T) {
	c := newCluster(t)
	c.must(c.apply(smallGateway + `
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: default, name: scraper}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: default, name: other}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: scraper}, rules: [{nonResourceURLs: [/metrics], verbs: [get]}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: scraper}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: scraper}
subjects: [{kind: ServiceAccount, namespace: default, name: scraper}]`))
	metrics := freeAddress(c)
	c.options.MetricsAddress = metrics
	c.must(c.controller([]string{"start", "leader"}))
	c.must(c.await([]string{"egw", "main", "{.status.readyNodes}", "2"}))
	c.options.MetricsAddress, c.options.HealthAddress = "", freeAddress(c)
	c.must(c.controller([]string{"start", "follower"}))

	// The server's certificate is self-signed.
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	expect := func(url, account string, status int, part string) {
		request, err := http.NewRequest(http.MethodGet, url, nil)
		c.must(err)
		if account != "" {
			token := &authenticationv1.TokenRequest{}
			c.must(c.api.SubResource("token").Create(t.Context(),
				&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: account}}, token))
			request.Header.Set("Authorization", "Bearer "+token.Status.Token)
		}
		c.must(eventually(func() error {
			response, err := web.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if body, _ := io.ReadAll(response.Body); response.StatusCode != status || !strings.Contains(string(body), part) {
				return fmt.Errorf("%s as %q: %s: %.200s", url, account, response.Status, body)
			}
			return nil
		}))
	}
	expect("http://"+c.options.HealthAddress+"/readyz", "", http.StatusOK, "ok")
	expect("https://"+metrics+"/metrics", "", http.StatusUnauthorized, "")
	expect("https://"+metrics+"/metrics", "other", http.StatusForbidden, "")
	expect("https://"+metrics+"/metrics", "scraper", http.StatusOK, `outflow_pool_free_addresses{family="ipv4",gateway="main"} 20`)
}
