// Package net counts the TCP and UDP traffic of the traced processes.
package net

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/dmbpf/dmbpf/bpf"
	"github.com/dmbpf/dmbpf/probes"
	"github.com/dmbpf/dmbpf/trace"
)

const (
	// period is the longest stretch that one row sums.
	period = 100 * time.Millisecond
	// periodsPerAudit spaces out the search for skipped programs, which takes a system call for each.
	periodsPerAudit = 20
	rowsPerRead     = 1024
)

// capacities are the rows that each tier of tables holds in one period.
type capacities [2]uint32

// A tier is a table that the programs add to, and an empty one to take its place.
type tier struct {
	filling, spare *ebpf.Map
	rowsAdded      uint64
}

type source struct {
	*attached
	tiers [len(capacities{})]tier
	// What the kernel's counters were when last read.
	lost, skips uint64

	flows  []bpf.NetFlow
	totals []bpf.NetTotals
	batch  trace.Batch
}

// Open starts to count. Processes that already run should be in shared's traced
// set by the time that Run is called, or a connection of theirs has no
// retransmits until they next use it.
func Open(shared bpf.Shared) (probes.Source, error) {
	s, err := open(shared, capacities{1 << 9, 1 << 16})
	if err != nil {
		return nil, fmt.Errorf("trace sockets: %w", err)
	}
	return s, nil
}

func open(shared bpf.Shared, rows capacities) (_ *source, err error) {
	spec, err := bpf.LoadNet()
	if err != nil {
		return nil, err
	}
	s := &source{
		flows: make([]bpf.NetFlow, rowsPerRead), totals: make([]bpf.NetTotals, rowsPerRead),
		batch: trace.Batch{Until: probes.Now()},
	}
	defer func() {
		if err != nil {
			s.closeTables()
		}
	}()
	tables := spec.Maps[bpf.NetMapTables]
	for i := range s.tiers {
		table := tables.InnerMap.Copy()
		table.MaxEntries = rows[i]
		for _, made := range []**ebpf.Map{&s.tiers[i].filling, &s.tiers[i].spare} {
			if *made, err = ebpf.NewMap(table); err != nil {
				return nil, err
			}
		}
		tables.Contents = append(tables.Contents, ebpf.MapKV{Key: uint32(i), Value: s.tiers[i].filling})
	}
	s.attached, err = attach(shared, spec)
	return s, err
}

func (s *source) closeTables() {
	for _, t := range s.tiers {
		t.filling.Close()
		t.spare.Close()
	}
}

func (s *source) Run(ctx context.Context, out trace.Sink) error {
	defer s.closeTables()
	defer s.Close()
	err := s.poll(ctx, out)
	bpf.CloseTogether(s.links)
	if err != nil {
		return err
	}
	return s.handOver(out, true)
}

func (s *source) poll(ctx context.Context, out trace.Sink) error {
	for periods := 1; probes.SleepToNext(ctx, period); periods++ {
		if periods == 1 {
			if err := s.visitOpenFiles(bpf.NetProgClaimOpenSockets); err != nil {
				return err
			}
		}
		if err := s.handOver(out, periods%periodsPerAudit == 0); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) handOver(out trace.Sink, audit bool) error {
	s.batch.Reset()
	now := probes.Now()
	if err := errors.Join(s.collect(), s.countLosses(now, audit)); err != nil {
		return fmt.Errorf("read socket totals: %w", err)
	}
	s.batch.Until = now
	return out.Add(&s.batch)
}

// collect moves the kernel's rows into the batch.
func (s *source) collect() error {
	var added [len(s.tiers)]uint64
	if err := s.Variables[bpf.NetVarRowsAdded].Get(&added); err != nil {
		return err
	}
	for i := range s.tiers {
		t := &s.tiers[i]
		if added[i] == t.rowsAdded {
			continue
		}
		// This returns only once no program can still be writing to the old table.
		if err := s.Maps[bpf.NetMapTables].Put(uint32(i), t.spare); err != nil {
			return err
		}
		*t = tier{filling: t.spare, spare: t.filling, rowsAdded: added[i]}
		if err := s.empty(t.spare); err != nil {
			return err
		}
	}
	return nil
}

func (s *source) empty(table *ebpf.Map) error {
	var cursor ebpf.MapBatchCursor
	for {
		n, err := table.BatchLookupAndDelete(&cursor, s.flows, s.totals, nil)
		for i := range n {
			s.batch.Traffic = append(s.batch.Traffic, traffic(&s.flows[i], &s.totals[i], s.batch.Until))
		}
		if errors.Is(err, ebpf.ErrKeyNotExist) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (s *source) countLosses(now int64, audit bool) error {
	report := func(cause string, before *uint64, total uint64) {
		if total > *before {
			s.batch.Losses = append(s.batch.Losses, trace.Loss{Time: now, Cause: cause, Count: int64(total - *before)})
			*before = total
		}
	}
	var lost uint64
	if err := s.Variables[bpf.NetVarLost].Get(&lost); err != nil {
		return err
	}
	report("flow table full", &s.lost, lost)
	if !audit {
		return nil
	}
	skips, err := s.skipped()
	report("socket probe skipped by the kernel", &s.skips, skips)
	return err
}

// traffic converts a row. The kernel's fast clock can trail ours by a moment, so its end is held to the last promise.
func traffic(flow *bpf.NetFlow, totals *bpf.NetTotals, promised int64) trace.Traffic {
	row := trace.Traffic{
		Start: int64(totals.FirstNs), End: max(int64(totals.LastNs), int64(totals.FirstNs), promised),
		Process: trace.ProcessID(flow.Process), Protocol: "tcp",
		Local: addrPort(flow.Local), Namespace: flow.Netns, Within: trace.OpID(flow.Within),
		SentBytes: int64(totals.SentBytes), ReceivedBytes: int64(totals.ReceivedBytes),
		Retransmits: int64(totals.Retransmits), RoundTrip: trace.Unknown,
	}
	if flow.Protocol == unix.IPPROTO_UDP {
		row.Protocol = "udp"
	}
	if flow.Remote.Port != 0 {
		row.Remote = addrPort(flow.Remote)
	}
	if totals.RoundTripUs != 0 {
		row.RoundTrip = int64(totals.RoundTripUs) * int64(time.Microsecond)
	}
	return row
}

func addrPort(endpoint bpf.NetEndpoint) netip.AddrPort {
	var address [16]byte
	for i, word := range endpoint.Address {
		binary.NativeEndian.PutUint32(address[4*i:], word)
	}
	return netip.AddrPortFrom(netip.AddrFrom16(address).Unmap(), uint16(endpoint.Port))
}
