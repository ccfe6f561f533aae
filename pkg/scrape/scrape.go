// Package scrape serves metrics to those whom the cluster allows to read them.
//
// It asks the API server as Kubernetes's own components do. Their library for that would double
// what the program holds in memory.
package scrape

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/rest"
)

const (
	path = "/metrics"
	// remembered is how long a permission holds without asking again.
	remembered = time.Minute
	// grace is how long it holds while the API server cannot be asked, when metrics matter most.
	grace = time.Hour
)

// Handler serves metrics to anyone.
func Handler(metrics prometheus.Gatherer) http.Handler {
	return promhttp.HandlerFor(metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// Serve starts to serve /metrics over HTTPS, with a certificate of its own, to bearers of a token
// that may get that path. An empty address serves nothing.
func Serve(address string, api *rest.Config, metrics prometheus.Gatherer) (stop func() error, err error) {
	if address == "" {
		return func() error { return nil }, nil
	}
	guard, err := newGuard(api, Handler(metrics))
	if err != nil {
		return nil, err
	}
	certificate, err := selfSigned()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics-address: %w", err)
	}
	mux := http.NewServeMux()
	mux.Handle("GET "+path, guard)
	server := &http.Server{
		Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug), // A port scan is no news.
	}
	go server.Serve(tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}})) //nolint:errcheck // It ends with Close.
	return server.Close, nil
}

func selfSigned() (tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return tls.Certificate{}, err
	}
	template := &x509.Certificate{DNSNames: []string{"outflow"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(10, 0, 0)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, err
}

type guard struct {
	api  *rest.RESTClient
	next http.Handler
	// allowed maps a token's hash to the time when it was last allowed.
	allowed *cache.LRUExpireCache
	// reviews keeps strangers from loading the API server through us.
	reviews *rate.Limiter
}

func newGuard(config *rest.Config, next http.Handler) (*guard, error) {
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer, config.Timeout = serializer.NewCodecFactory(runtime.NewScheme()), 3*time.Second
	api, err := rest.UnversionedRESTClientFor(config)
	return &guard{api, next, cache.NewLRUExpireCache(64), rate.NewLimiter(2, 20)}, err
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status := http.StatusUnauthorized
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok && token != "" {
		status = g.admit(r.Context(), token)
	}
	if status != http.StatusOK {
		http.Error(w, http.StatusText(status), status)
		return
	}
	g.next.ServeHTTP(w, r)
}

func (g *guard) admit(ctx context.Context, token string) (status int) {
	key := sha256.Sum256([]byte(token))
	last, known := g.allowed.Get(key)
	switch {
	case known && time.Since(last.(time.Time)) < remembered:
		return http.StatusOK
	case !known && !g.reviews.Allow():
		return http.StatusTooManyRequests
	}
	status, err := g.review(ctx, token)
	switch {
	case err != nil && known:
		return http.StatusOK
	case err != nil:
		slog.Warn("Cannot check who asks for metrics", "error", err)
		return http.StatusServiceUnavailable
	case status == http.StatusOK:
		g.allowed.Add(key, time.Now(), grace)
	default:
		g.allowed.Remove(key)
	}
	return status
}

func (g *guard) review(ctx context.Context, token string) (int, error) {
	who := authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	if err := post(ctx, g.api, "/apis/authentication.k8s.io/v1/tokenreviews", &who); err != nil || !who.Status.Authenticated {
		return http.StatusUnauthorized, err
	}
	user := who.Status.User
	may := authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: path},
	}}
	for key, values := range user.Extra {
		may.Spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	if err := post(ctx, g.api, "/apis/authorization.k8s.io/v1/subjectaccessreviews", &may); err != nil || !may.Status.Allowed {
		return http.StatusForbidden, err
	}
	return http.StatusOK, nil
}

func post[T authenticationv1.TokenReview | authorizationv1.SubjectAccessReview](ctx context.Context, api *rest.RESTClient, path string, review *T) error {
	question, err := json.Marshal(review)
	if err != nil {
		return err
	}
	answer, err := api.Post().AbsPath(path).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(question).DoRaw(ctx)
	if err != nil {
		return fmt.Errorf("post to %s: %w", path, err)
	}
	return json.Unmarshal(answer, review)
}
