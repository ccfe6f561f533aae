package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
)

type set[T comparable] map[T]struct{}

func (s set[T]) add(values ...T) {
	for _, value := range values {
		s[value] = struct{}{}
	}
}

func (s set[T]) has(value T) bool {
	_, ok := s[value]
	return ok
}

func (s set[T]) put(value T, in bool) {
	if in {
		s.add(value)
	} else {
		delete(s, value)
	}
}

// index maps a key to a few values, in no order.
type index[K, V comparable] map[K][]V

func (x index[K, V]) put(key K, value V, in bool) {
	switch at := slices.Index(x[key], value); {
	case in && at < 0:
		x[key] = append(x[key], value)
	case in || at < 0:
	case len(x[key]) == 1:
		delete(x, key)
	default:
		x[key] = slices.Delete(x[key], at, at+1)
	}
}

// relation maps a key to any number of values.
type relation[K, V comparable] map[K]set[V]

func (r relation[K, V]) put(key K, value V, in bool) {
	if in && r[key] == nil {
		r[key] = set[V]{}
	}
	r[key].put(value, in)
	if len(r[key]) == 0 {
		delete(r, key)
	}
}

// numbering gives names numbers from 1 to limit. A name gets its hash or, if that is taken, the
// next free number, and keeps it. So a restart finds the same numbers, and no name moves another.
type numbering struct {
	limit   uint32
	numbers map[string]uint32
	taken   set[uint32]
}

func newNumbering(limit uint32) numbering {
	return numbering{limit, map[string]uint32{}, set[uint32]{}}
}

// of returns the name's number, or zero if none is left.
func (n *numbering) of(name string) uint32 {
	if number, ok := n.numbers[name]; ok || len(n.taken) == int(n.limit) {
		return number
	}
	sum := sha256.Sum256([]byte(name))
	number := binary.BigEndian.Uint32(sum[:])%n.limit + 1
	for n.taken.has(number) {
		number = number%n.limit + 1
	}
	n.reserve(name, number)
	return number
}

func (n *numbering) reserve(name string, number uint32) {
	n.numbers[name] = number
	n.taken.add(number)
}

func (n *numbering) release(name string) {
	delete(n.taken, n.numbers[name])
	delete(n.numbers, name)
}

// keepOnly releases the numbers of all other names.
func (n *numbering) keepOnly(names set[string]) {
	for name := range n.numbers {
		if !names.has(name) {
			n.release(name)
		}
	}
}

func sorted[K cmp.Ordered, V comparable, M ~map[K]V](m M) []K { return slices.Sorted(maps.Keys(m)) }
