package v1beta1

// Annotations and labels that admins set.
const (
	// MaxAddressesAnnotation on a Node caps the addresses that it holds, over all gateways.
	MaxAddressesAnnotation = "egressgateway.spidernet.io/max-addresses"
	// MaxListedAnnotation on a Node caps the addresses that it holds or stands by for.
	MaxListedAnnotation = "egressgateway.spidernet.io/max-listed-addresses"
	// DrainAnnotation, set to "true" on a Node, moves its addresses away without loss.
	DrainAnnotation = "egressgateway.spidernet.io/drain"
	// DefaultGatewayLabel on a Namespace names the gateway of its policies that name none.
	DefaultGatewayLabel = "spidernet.io/egressgateway-default"
)

// Annotations that the controller puts on a policy, so that a backup carries them. Tenants can
// write them too, so they are hints: they grant nothing that the spec could not ask for.
const (
	// GatewayAnnotation records the default gateway that a policy was given.
	GatewayAnnotation = "egressgateway.spidernet.io/chosen-gateway"
	// AddressAnnotation records the addresses that a policy was given.
	AddressAnnotation = "egressgateway.spidernet.io/allocated"
)

// StartupTaint keeps pods off a node until its agent has applied the policies. An admin may have
// the kubelet set it; the controller removes it.
const StartupTaint = "egressgateway.spidernet.io/agent-not-ready"
