package podlink

import (
	"errors"

	"github.com/outflow-io/outflow/pkg/host/nft"
)

// guardTable is our nftables table inside a pod.
const guardTable = "outflow"

// guard drops what the pod's conntrack finds invalid, such as the FIN of a connection that began
// on another replica. No NAT rule applies to such a packet, so a plain image would forward it with
// the client's own address.
var guard = nft.Ruleset{Chains: []nft.Chain{{
	Name: "guard", Hook: nft.Filter(nft.Forward, 0),
	Rules: []nft.Rule{{nft.InFrom(PodSide), nft.Invalid, nft.Drop}},
}}}

// configureGuard runs in the pod's namespace.
func configureGuard(wanted bool) error {
	conn, err := nft.Dial(guardTable)
	if err != nil {
		return err
	}
	if wanted {
		return errors.Join(conn.Create(guard), conn.Close())
	}
	return errors.Join(conn.Remove(), conn.Close())
}
