package plan

import "fmt"

// Describe names a part in a few words, for listings.
func Describe(part Part) string {
	switch part := part.(type) {
	case *Node:
		return "node " + part.Name
	case *Peer:
		return "peer " + part.Name
	case *Exit:
		return "exit " + part.Name
	case *Link:
		return "gateway pod " + part.Pod.String()
	case *Limit:
		return "bandwidth of " + part.Policy.String()
	case *Address:
		return "address " + part.Name
	case *Policy:
		return "policy " + part.Name.String()
	case *Class:
		return fmt.Sprintf("class %#x", part.ID)
	case *Source:
		return fmt.Sprintf("pod %s at %s", part.Pod, part.Addr)
	default:
		return fmt.Sprintf("%T", part)
	}
}
