package term

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/dmbpf/dmbpf/analyze"
)

func flowWho(f analyze.Flow) analyze.Who           { return f.Who }
func flowBytes(f analyze.Flow) analyze.SocketBytes { return f.SocketBytes }

func socketByteColumns[Row any](bytes func(Row) analyze.SocketBytes) (sent, received column[Row]) {
	direction := func(title string, of func(analyze.SocketBytes) int64) column[Row] {
		return column[Row]{title: title, text: func(row Row) string { return mark(bytes(row).Certainty(), float64(of(bytes(row))), size) }}
	}
	sent = direction("SENT", func(b analyze.SocketBytes) int64 { return b.SentBytes })
	sent.sortKey, sent.value = "v", func(row Row) float64 { return float64(max(bytes(row).SentBytes, bytes(row).ReceivedBytes)) }
	return sent, direction("RECEIVED", func(b analyze.SocketBytes) int64 { return b.ReceivedBytes })
}

// flowNames and flowHealth stand on either side of a flow's bytes.
var (
	flowNames = []column[analyze.Flow]{
		rankColumn(flowWho),
		pidColumn(flowWho).droppedAt(2),
		{title: "PEER", style: bold, text: peerName},
		{title: "PROTO", left: true, optional: 4, text: func(f analyze.Flow) string { return f.Protocol }},
		nameColumn("LOCAL", func(f analyze.Flow) string { return cmp.Or(f.Local, "others") }).droppedAt(3),
		nameColumn("REMOTE", func(f analyze.Flow) string { return cmp.Or(f.Remote, "?") }),
	}
	flowHealth = []column[analyze.Flow]{
		{title: "RETRANS", style: warning, text: func(f analyze.Flow) string { return nonzero(f.Retransmits) }},
		{title: "RTT", optional: 1, text: func(f analyze.Flow) string { return ifKnown(f.RoundTripSeconds, duration) }},
	}
)

func peerName(f analyze.Flow) string {
	if f.Peer == nil {
		return ""
	}
	return processName(*f.Peer, "")
}

// processName is a rank after some word, or else a pid.
func processName(who analyze.Who, beforeRank string) string {
	if who.Rank == nil {
		return fmt.Sprint("pid ", who.PID)
	}
	return beforeRank + rankName(who.World, who.Rank)
}

func ifKnown(value *float64, format func(float64) string) string {
	if value == nil {
		return ""
	}
	return format(*value)
}

func enclosingName(f analyze.Function) string { return cmp.Or(f.Op, "outside any call") }

func printFlows(p *page, r *analyze.Report) {
	sent, received := socketByteColumns(flowBytes)
	printTable(p, "Socket flows, by bytes", greatestFirst(r.Flows, sent.value),
		slices.Concat(flowNames, []column[analyze.Flow]{sent, received}, flowHealth)...)
	if len(r.Calls) > 0 {
		sent, received := socketByteColumns(func(c analyze.SocketCall) analyze.SocketBytes { return c.SocketBytes })
		printTable(p, "Socket bytes, by enclosing call", r.SocketCalls,
			nameColumn("CALL", func(c analyze.SocketCall) string { return enclosingName(c.Function) }), sent, received)
	}
}

func flowsPane() pane {
	ofFlow := func(columns ...column[analyze.Flow]) (adapted []column[analyze.FlowRate]) {
		for _, c := range columns {
			adapted = append(adapted, adapt(c, func(f analyze.FlowRate) analyze.Flow { return f.Flow }))
		}
		return adapted
	}
	sent, received := socketByteColumns(flowBytes)
	rates := []column[analyze.FlowRate]{
		{
			title: "SENT/s", minWidth: figureWidth, text: func(f analyze.FlowRate) string { return mark(f.Certainty(), f.Sent, size) },
			sortKey: "b", value: func(f analyze.FlowRate) float64 { return max(f.Sent, f.Received) },
		},
		{title: "RECEIVED/s", text: func(f analyze.FlowRate) string { return mark(f.Certainty(), f.Received, size) }},
	}
	return newPane("Socket flows", "b", func(p *analyze.Pulse) []analyze.FlowRate { return p.Flows },
		slices.Concat(ofFlow(flowNames...), ofFlow(sent.droppedAt(5), received.droppedAt(6)), rates, ofFlow(flowHealth...))...)
}

func socketParts(p *analyze.Pulse) []string {
	if p.Sockets == (analyze.SocketRate{}) {
		return nil
	}
	certainty := p.Flows[0].Certainty()
	return []string{fmt.Sprintf("sockets out %s/s, in %s/s", mark(certainty, p.Sockets.Sent, size), mark(certainty, p.Sockets.Received, size))}
}
