package cli

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/outflow-io/outflow/flows"
	"github.com/outflow-io/outflow/pkg/apis/v1beta1"
	"github.com/outflow-io/outflow/pkg/ipset"
	"github.com/outflow-io/outflow/pkg/plan"
)

// UsageError is a fault in the command line.
type UsageError struct{ Err error }

func (e UsageError) Error() string { return e.Err.Error() }

func usage(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

func parseName(text, namespace, what string) (plan.Name, error) {
	name := plan.Name{Namespace: namespace, Name: text}
	first, second, qualified := strings.Cut(text, "/")
	if qualified {
		name = plan.Name{Namespace: first, Name: second}
	}
	if len(validation.IsDNS1123Subdomain(name.Name)) > 0 || qualified && len(validation.IsDNS1123Label(first)) > 0 {
		return name, usage("%q does not name a %s: write NAMESPACE/NAME or NAME", text, what)
	}
	return name, nil
}

// podName takes a bare name to be in the user's namespace.
func (c *Cluster) podName(text string) (plan.Name, error) { return parseName(text, c.Namespace, "pod") }

// policyName takes a bare name to be a cluster policy's, unless the command line has a namespace.
func (c *Cluster) policyName(text string) (plan.Name, error) {
	if c.Narrowed {
		return parseName(text, c.Namespace, "policy")
	}
	return parseName(text, "", "policy")
}

// CheckNodeName refuses what no node can be called.
func CheckNodeName(text string) error {
	if len(validation.IsDNS1123Subdomain(text)) > 0 {
		return usage("%q is not a node's name", text)
	}
	return nil
}

// splitEndpoint reads HOST, HOST:PORT or :PORT. An IPv6 address needs brackets only before a port.
func splitEndpoint(text string) (host string, port uint16, err error) {
	host = strings.TrimSpace(text)
	if at := strings.LastIndex(host, ":"); at >= 0 && (strings.Count(host, ":") == 1 || strings.HasSuffix(host[:at], "]")) {
		number, err := strconv.ParseUint(host[at+1:], 10, 16)
		if err != nil || number == 0 {
			return "", 0, usage("%q has no port from 1 to 65535 after its colon: write 192.0.2.1:443 or [2001:db8::1]:443", text)
		}
		host, port = host[:at], uint16(number)
	}
	if strings.HasPrefix(host, "[") && strings.HasSuffix(host, "]") {
		host = host[1 : len(host)-1]
	}
	return host, port, nil
}

// parseEndpoint reads the value of a flag that selects one end of a connection.
func parseEndpoint(flag, text string) (v1beta1.Endpoint, error) {
	host, port, err := splitEndpoint(text)
	if err != nil || host == "" {
		return v1beta1.Endpoint{Port: port}, err
	}
	addr, err := ipset.ParseAddr(host)
	if err != nil {
		return v1beta1.Endpoint{}, usage("%s: %w", flag, err)
	}
	return v1beta1.Endpoint{Address: addr.String(), Port: port}, nil
}

// parseOrZero reads an address that Outflow or the kubelet wrote, if there is one.
func parseOrZero(text string) netip.Addr {
	addr, _ := netip.ParseAddr(text)
	return addr
}

func parseTable(text string) (int32, error) {
	for table, name := range flows.TableNames {
		if strings.EqualFold(name, text) {
			return int32(table), nil
		}
	}
	number, err := strconv.ParseUint(text, 10, 8)
	if err != nil || number > 253 {
		return 0, usage("--table: %q is neither a number up to 253 nor one of %s", text, strings.Join(TableNames(), ", "))
	}
	return int32(number), nil
}

// TableNames lists the pipeline's tables in order.
func TableNames() (names []string) {
	for _, table := range slices.Sorted(maps.Keys(flows.TableNames)) {
		names = append(names, flows.TableNames[table])
	}
	return names
}
