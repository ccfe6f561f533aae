package lab

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

const (
	// Kubeconfig is the administrator's. Its server can be reached only from inside the lab.
	Kubeconfig = Dir + "/kubeconfig/admin"

	certFile  = Dir + "/apiserver/cert.pem"
	keyFile   = Dir + "/apiserver/key.pem" // signs the tokens of service accounts too
	tokenFile = Dir + "/apiserver/tokens.csv"

	apiPort  = 6443
	validity = 365 * 24 * time.Hour
)

// KubeconfigOf returns the kubeconfig of a program, such as "node1/agent" or "controller".
func KubeconfigOf(name string) string { return filepath.Join(filepath.Dir(Kubeconfig), fileName(name)) }

// ConfigOf returns a configuration with which this process can call the API server as a program
// does, or as "admin".
func ConfigOf(name string) (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags("", KubeconfigOf(name))
	if err != nil {
		return nil, err
	}
	config.Dial = Netns(control).Dial
	config.Proxy = noProxy
	config.QPS = -1
	return config, nil
}

func (l *Lab) apiAddr() netip.Addr { return apiAddress.In(l.Families[0]).Addr() }

func (l *Lab) writeCredentials() error {
	admin, proxy := rand.Text(), rand.Text()
	tokens := fmt.Sprintf("%s,admin,admin,system:masters\n%s,system:kube-proxy,kube-proxy\n", admin, proxy)
	return errors.Join(
		l.writeCertificate(),
		writeFile(tokenFile, []byte(tokens)),
		l.writeKubeconfig("admin", admin),
		l.writeKubeconfig("kube-proxy", proxy))
}

func (l *Lab) writeCertificate() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(validity),
		IPAddresses: []net.IP{l.apiAddr().AsSlice()},
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return errors.Join(err, writeFile(keyFile, keyPEM),
		writeFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
}

func (l *Lab) writeKubeconfig(name, token string) error {
	server := "https://" + netip.AddrPortFrom(l.apiAddr(), apiPort).String()
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: server, CertificateAuthority: certFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"lab": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		CurrentContext: "lab",
	}, KubeconfigOf(name))
}

// issueToken gives a program the kubeconfig of a service account.
func (l *Lab) issueToken(ctx context.Context, name, account string, boundTo *authenticationv1.BoundObjectReference) error {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		ExpirationSeconds: new(int64(validity.Seconds())),
		BoundObjectRef:    boundTo,
	}}
	request, err := l.core.CoreV1().ServiceAccounts(SystemNamespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("issue a token for %s: %w", name, err)
	}
	return l.writeKubeconfig(name, request.Status.Token)
}

// issueAgentToken binds an agent's token to a Pod object on its node, which puts the node's name in it.
func (l *Lab) issueAgentToken(ctx context.Context, node string) error {
	const account = "outflow-agent"
	pod, err := l.core.CoreV1().Pods(SystemNamespace).Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: account + "-" + node},
		Spec: corev1.PodSpec{
			NodeName: node, HostNetwork: true, ServiceAccountName: account,
			Containers: []corev1.Container{{Name: "agent", Image: "outflow"}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	pod.Status = l.podStatus(&Pod{PodSpec: PodSpec{Node: node}, IP: NodeIP(node)})
	if _, err := l.core.CoreV1().Pods(SystemNamespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err != nil {
		return err
	}
	return l.issueToken(ctx, node+"/agent", account,
		&authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID})
}
