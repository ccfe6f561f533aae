package nft

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/nftables"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

const (
	// socketBuffer must hold a whole transaction, and then the kernel's answer to each of its
	// messages. It is a limit, not an allocation.
	socketBuffer = 1 << 29
	// patience bounds a transaction, since the library waits for ever on one that fails at its commit.
	patience = 30 * time.Second
	// elementsPerMessage keeps a message's list of elements under netlink's 64 KiB.
	elementsPerMessage = 400
)

// Conn is a connection that can change one table of the inet family.
type Conn struct {
	nft    *nftables.Conn
	socket *netlink.Conn
	port   uint32
	table  *nftables.Table
	// err is the first fault in building the present transaction.
	err error
}

// Dial connects to nftables in the calling thread's network namespace.
func Dial(table string) (*Conn, error) {
	c := &Conn{table: &nftables.Table{Family: nftables.TableFamilyINet, Name: table}}
	var err error
	c.nft, err = nftables.New(nftables.AsLasting(), nftables.WithSockOptions(func(socket *netlink.Conn) error {
		c.socket = socket
		return control(socket, func(fd int) error {
			name, err := unix.Getsockname(fd)
			if name, ok := name.(*unix.SockaddrNetlink); ok {
				c.port = name.Pid
			}
			return errors.Join(err,
				unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, socketBuffer),
				unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, socketBuffer))
		})
	}))
	if err != nil {
		return nil, fmt.Errorf("connect to nftables: %w", err)
	}
	return c, nil
}

func control(socket *netlink.Conn, do func(fd int) error) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var done error
	err = raw.Control(func(fd uintptr) { done = do(int(fd)) })
	return errors.Join(err, done)
}

// Close ends the connection and leaves the table as it is.
func (c *Conn) Close() error { return c.nft.CloseLasting() }

// Exists reports whether the table does.
func (c *Conn) Exists() (bool, error) {
	tables, err := c.nft.ListTablesOfFamily(c.table.Family)
	return slices.ContainsFunc(tables, func(t *nftables.Table) bool { return t.Name == c.table.Name }), err
}

// Create makes the table with a whole ruleset, unless it exists.
func (c *Conn) Create(whole Ruleset) error {
	if exists, err := c.Exists(); exists || err != nil {
		return err
	}
	c.nft.CreateTable(c.table)
	err := c.change(Ruleset{}, whole, setsOf(whole))
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

// Remove deletes the table, if it exists.
func (c *Conn) Remove() error {
	c.clear()
	return c.commit()
}

func (c *Conn) clear() {
	c.nft.AddTable(c.table)
	c.nft.DelTable(c.table)
}

// Put makes an element the only one with its address in a set, or with remove takes it out.
func (c *Conn) Put(set Set, element Element, remove bool) error {
	c.elements(c.nft.SetDeleteElements, set, []Element{element})
	if err := c.commit(); err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	if !remove {
		c.elements(c.nft.SetAddElements, set, []Element{element})
	}
	return c.commit()
}

// Counters returns how many packets each named counter has seen.
func (c *Conn) Counters() (map[string]uint64, error) {
	objects, err := c.nft.GetObjects(c.table)
	packets := map[string]uint64{}
	for _, object := range objects {
		if counter, ok := object.(*nftables.CounterObj); ok {
			packets[counter.Name] = counter.Packets
		}
	}
	return packets, err
}

func setsOf(r Ruleset) map[string]Set {
	sets := map[string]Set{}
	for _, set := range r.Sets {
		sets[set.fullName()] = set
	}
	return sets
}

// change takes gone away and adds fresh, in one transaction. A chain of fresh gets just the rules
// that it has there. Sets has the declarations of all sets that either mentions.
func (c *Conn) change(gone, fresh Ruleset, sets map[string]Set) error {
	for _, name := range fresh.Counters {
		c.nft.AddObj(&nftables.CounterObj{Table: c.table, Name: name})
	}
	for _, set := range fresh.Sets {
		c.keep(c.nft.AddSet(set.lower(c.table), nil))
	}
	for _, chain := range fresh.Chains {
		c.nft.AddChain(c.chain(chain))
	}
	for _, chain := range slices.Concat(gone.Chains, fresh.Chains) {
		c.nft.FlushChain(c.chain(chain))
	}
	for name, elements := range bySet(gone.Elements) {
		c.elements(c.nft.SetDeleteElements, sets[name], elements)
	}
	for _, chain := range fresh.Chains {
		for _, rule := range chain.Rules {
			c.nft.AddRule(&nftables.Rule{Table: c.table, Chain: c.chain(chain), Exprs: rule.code()})
		}
	}
	freshElements := bySet(fresh.Elements)
	for _, name := range slices.Sorted(maps.Keys(freshElements)) {
		c.elements(c.nft.SetAddElements, sets[name], freshElements[name])
	}
	for _, set := range gone.Sets {
		c.nft.DelSet(set.lower(c.table))
	}
	for _, chain := range gone.Chains {
		c.nft.DelChain(c.chain(chain))
	}
	return c.commit()
}

func (c *Conn) chain(chain Chain) *nftables.Chain {
	lowered := &nftables.Chain{Table: c.table, Name: chain.Name}
	if hook := chain.Hook; hook.Type != "" {
		lowered.Type, lowered.Policy = hook.Type, new(nftables.ChainPolicyAccept)
		lowered.Hooknum, lowered.Priority = new(nftables.ChainHook(hook.At)), new(nftables.ChainPriority(hook.Priority))
	}
	return lowered
}

func (c *Conn) elements(send func(*nftables.Set, []nftables.SetElement) error, set Set, elements []Element) {
	for some := range slices.Chunk(elements, elementsPerMessage) {
		var lowered []nftables.SetElement
		for _, element := range some {
			lowered = append(lowered, element.lower(set.Of)...)
		}
		c.keep(send(set.lower(c.table), lowered))
	}
}

func (c *Conn) keep(err error) {
	if c.err == nil {
		c.err = err
	}
}

// commit runs the transaction. After an error other than a refusal, the Conn is of no more use.
func (c *Conn) commit() error {
	err := c.err
	if err == nil {
		err = errors.Join(c.socket.SetDeadline(time.Now().Add(patience)), c.nft.Flush(), c.socket.SetDeadline(time.Time{}))
	}
	if err != nil {
		return fmt.Errorf("change nftables table inet %s: %w", c.table.Name, err)
	}
	return nil
}
