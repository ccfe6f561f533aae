package forward

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// iptables-legacy sends no notifications. To notice a change without starting a process, we read
// the kernel's copy of the filter table and compare checksums.

const pollInterval = time.Second

type fingerprints [len(legacyBackends)]uint32

func pollLegacy(ctx context.Context, seen fingerprints, changed func()) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if now := legacyFingerprints(); now != seen {
				seen = now
				changed()
			}
		}
	}
}

func legacyFingerprints() (all fingerprints) {
	for i, backend := range legacyBackends {
		if backend.inUse() {
			all[i] = backend.fingerprint()
		}
	}
	return all
}

// From linux/netfilter_ipv4/ip_tables.h; IPv6 has the same.
const (
	getInfo, getEntries = 64, 65
	infoLen, infoSize   = 84, 80 // struct ipt_getinfo, and its field "size"
	entriesLen          = 40     // struct ipt_get_entries, up to the entries
	entriesSize         = 32     // its field "size"
	countersLen         = 16
)

// fingerprint is a checksum of the table without its counters, or 0 if it cannot be read just now.
func (b legacyBackend) fingerprint() uint32 {
	fd, err := unix.Socket(b.domain, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	info := make([]byte, infoLen)
	if !b.get(fd, getInfo, info) {
		return 0
	}
	table := make([]byte, entriesLen+binary.NativeEndian.Uint32(info[infoSize:]))
	copy(table[entriesSize:], info[infoSize:])
	if !b.get(fd, getEntries, table) {
		return 0
	}
	for entry := table[entriesLen:]; len(entry) > 0; entry = entry[binary.NativeEndian.Uint16(entry[b.nextOffset:]):] {
		clear(entry[b.counters:][:countersLen])
	}
	return crc32.ChecksumIEEE(table)
}

// get fills buf from a socket option that takes the table's name at its start.
func (b legacyBackend) get(fd, option int, buf []byte) bool {
	copy(buf, "filter")
	size := uint32(len(buf))
	_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), uintptr(b.level), uintptr(option),
		uintptr(unsafe.Pointer(&buf[0])), uintptr(unsafe.Pointer(&size)), 0)
	return errno == 0
}
