package openflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
)

// A MeterID names a meter. The first is 1.
type MeterID uint32

// A Meter drops the packets that exceed a rate.
type Meter struct {
	ID    MeterID
	Rate  uint32 // kilobits per second
	Burst uint32 // kilobits; zero means one second at Rate
}

const (
	meterAdd    = 0
	meterModify = 1
	meterDelete = 2

	meterFlagKbps  = 1
	meterFlagBurst = 4
	meterFlagStats = 8
	bandDrop       = 1

	// Higher numbers are reserved. One of them stands for every meter.
	maxMeterID = 0xffff0000
)

var errMeterID = errors.New("reserved meter number")

// String returns an argument for ovs-ofctl add-meter.
func (m Meter) String() string {
	return fmt.Sprintf("meter=%d,kbps,burst,stats,bands=type=drop,rate=%d,burst_size=%d", m.ID, m.Rate, m.burst())
}

// burst is always stated, because each datapath has its own default.
func (m Meter) burst() uint32 { return cmp.Or(m.Burst, m.Rate) }

// Entry encodes the meter.
func (m Meter) Entry() (Entry, error) { return newEntry(m) }

// A meter's entry is its number, which makes the key, then its flags and bands.
func (m Meter) encode(e *encoder) {
	if m.ID == 0 || m.ID > maxMeterID {
		e.fail(errMeterID)
	}
	e.u8(uint8(MeterKind))
	e.u32(uint32(m.ID))
	e.u16(meterFlagKbps | meterFlagBurst | meterFlagStats)
	start := e.begin(bandDrop)
	e.u32(m.Rate)
	e.u32(m.burst())
	e.endPadded(start)
}

func splitMeter(entry Entry) (id MeterID, flags uint16, bands cursor) {
	c := cursor{data: entry.wire[1:]}
	return MeterID(c.u32()), c.u16(), cursor{data: c.rest()}
}

// decodeMeter reads the first band only.
func decodeMeter(entry Entry) (Meter, error) {
	id, _, bands := splitMeter(entry)
	if !bands.more() {
		return Meter{ID: id}, nil
	}
	_, band := bands.tlv()
	return Meter{ID: id, Rate: band.u32(), Burst: band.u32()}, band.err
}

func encodeMeterMod(e *encoder, xid uint32, command uint16, entry Entry) {
	id, flags, bands := splitMeter(entry)
	start := e.beginMessage(typeMeterMod, xid)
	e.u16(command)
	e.u16(flags)
	e.u32(uint32(id))
	if command != meterDelete {
		e.raw(bands.rest())
	}
	e.endMessage(start)
}

// ChangeMeters installs and removes meters, which a bundle cannot hold. Each
// change stands alone: if the error holds [Refusals], all the others were made.
// Removing a meter removes the flows that use it.
func (c *Conn) ChangeMeters(ctx context.Context, changes []Change) error {
	refused, err := c.sendMeterMods(ctx, meterAdd, changes)
	if err != nil {
		return wrap(err, "change meters")
	}
	// There is no command that adds or modifies, whichever is needed.
	var existing []Change
	var failed Refusals
	for _, r := range refused {
		if r.Reason == errMeterExists {
			existing = append(existing, r.Change)
		} else {
			failed = append(failed, r)
		}
	}
	refused, err = c.sendMeterMods(ctx, meterModify, existing)
	return wrap(cmp.Or(err, append(failed, refused...).orNil()), "change meters")
}

func (c *Conn) sendMeterMods(ctx context.Context, install uint16, changes []Change) (Refusals, error) {
	if len(changes) == 0 {
		return nil, nil
	}
	x := c.newExchange(len(changes))
	defer x.close()
	for i, change := range changes {
		command := install
		if change.Remove {
			command = meterDelete
		}
		if change.Entry.Kind() != MeterKind {
			return nil, fmt.Errorf("%v: not a meter", change)
		}
		encodeMeterMod(&x.encoder, x.xid(i), command, change.Entry)
	}
	return x.refusals(ctx, changes)
}

// Meters returns the switch's meters.
func (c *Conn) Meters(ctx context.Context) ([]Meter, error) {
	return readDecoded(ctx, c, MeterKind, decodeMeter)
}

func decodeMeterEntry(c *cursor) Entry {
	config := cursor{data: c.record(0)}
	config.u16()
	flags, id := config.take(2), config.take(4)
	c.fail(config.err)
	return Entry{string(rune(MeterKind)) + id + flags + config.rest()}
}

// MeterStats counts what entered a meter, and the part of it that was dropped.
type MeterStats struct {
	ID                           MeterID
	Packets, Bytes               uint64
	DroppedPackets, DroppedBytes uint64
}

// MeterStats returns the counters of every meter.
func (c *Conn) MeterStats(ctx context.Context) ([]MeterStats, error) {
	stats, err := dump(ctx, c, multipartMeterStats, selecting(wildcard), decodeMeterStats)
	return stats, wrap(err, "read meter counters")
}

func decodeMeterStats(c *cursor) MeterStats {
	record := cursor{data: c.record(4)}
	stats := MeterStats{ID: MeterID(record.u32())}
	record.take(12) // length, padding, number of flows
	stats.Packets, stats.Bytes = record.u64(), record.u64()
	record.take(8) // duration
	for record.more() {
		stats.DroppedPackets += record.u64()
		stats.DroppedBytes += record.u64()
	}
	c.fail(record.err)
	return stats
}
