package v1beta1

// ConditionReady is the condition that says whether an object works.
const ConditionReady = "Ready"

// Warnings are conditions that are present, and true, only while they apply.
const (
	ConditionNoStandby         = "NoStandby"
	ConditionOutsidePool       = "OutsidePool"
	ConditionPoolExhausted     = "PoolExhausted"
	ConditionAgentsAway        = "AgentsAway"
	ConditionHopsUnavailable   = "HopsUnavailable"
	ConditionPoolOverlap       = "PoolOverlap"
	ConditionRouteFault        = "RouteFault"
	ConditionInvalidAnnotation = "InvalidAnnotation"
	ConditionDefaultIgnored    = "DefaultIgnored"
)

// Reasons of the Ready condition. An agent's Problem brings a reason of its own.
const (
	ReasonReady                 = "Ready"
	ReasonPending               = "Pending"
	ReasonInvalidSpec           = "InvalidSpec"
	ReasonNoGateway             = "NoGateway"
	ReasonGatewayNotFound       = "GatewayNotFound"
	ReasonNamespaceNotAllowed   = "NamespaceNotAllowed"
	ReasonGatewayHasNoAddresses = "GatewayHasNoAddresses"
	ReasonAddressConflict       = "AddressConflict"
	ReasonAddressNotInPool      = "AddressNotInPool"
	ReasonPoolExhausted         = "PoolExhausted"
	ReasonTooManyAddresses      = "TooManyAddresses"
	ReasonNoGatewayNode         = "NoGatewayNode"
	ReasonNoReadyNode           = "NoReadyNode"
	ReasonNoRoom                = "NoRoom"
	ReasonRouteFault            = "RouteFault"
	ReasonNoReadyHop            = "NoReadyHop"
	ReasonHolderUnreachable     = "HolderUnreachable"
	ReasonNodeFailed            = "NodeFailed"
	ReasonAgentAway             = "AgentAway"
	ReasonClusterRangesUnknown  = "ClusterRangesUnknown"
)
