package main

import (
	"fmt"
	"slices"
	"strings"
)

// A report holds every reading of every round.
type report struct {
	servers []*server
	rows    []*row
}

// allSynced takes the place of a QoS for the workloads that wait for the disk.
const allSynced byte = 2

// A row is one figure at one QoS.
type row struct {
	*figure
	qos     byte
	amounts map[string][]float64 // by server, one for each round
}

func (r *report) add(server string, qos byte, readings []reading) {
	for _, reading := range readings {
		i := slices.IndexFunc(r.rows, func(row *row) bool { return row.figure == reading.figure && row.qos == qos })
		if i < 0 {
			i, r.rows = len(r.rows), append(r.rows, &row{reading.figure, qos, map[string][]float64{}})
		}
		r.rows[i].amounts[server] = append(r.rows[i].amounts[server], reading.amount)
	}
}

// median is a server's, or that of the better among the peers that ran.
func (r *row) median(server string) (amount float64, measured bool) {
	if server == betterPeer {
		for _, peer := range []string{mosquitto, nats, etcd} {
			if theirs, ran := r.median(peer); ran && (!measured || r.unit.atLeastAsGood(theirs, amount)) {
				amount, measured = theirs, true
			}
		}
		return amount, measured
	}
	if len(r.amounts[server]) == 0 {
		return 0, false
	}
	return median(r.amounts[server]), true
}

// markdown returns a table for each QoS.
func (r *report) markdown() string {
	var b strings.Builder
	for qos := range allSynced + 1 {
		rows := slices.DeleteFunc(slices.Clone(r.rows), func(row *row) bool { return row.qos != qos })
		if len(rows) == 0 {
			continue
		}
		columns := r.serversAt(qos)
		head := []string{fmt.Sprintf("Values at QoS %d", qos), "Unit"}
		if qos == allSynced {
			head[0] = "All synced"
		}
		for _, s := range columns {
			head = append(head, s.title)
		}
		head = append(head, "Attesa ÷ better peer")
		rule := "|---|---|" + strings.Repeat("--:|", len(columns)+1)
		fmt.Fprintf(&b, "\n| %s |\n%s\n", strings.Join(head, " | "), rule)
		for _, row := range rows {
			fmt.Fprintf(&b, "| %s |\n", strings.Join(row.cells(columns), " | "))
		}
	}
	return b.String()
}

func (r *report) serversAt(qos byte) []*server {
	return slices.DeleteFunc(slices.Clone(r.servers), func(s *server) bool { return !s.inTable(qos) })
}

func (s *server) inTable(qos byte) bool {
	if qos == allSynced {
		return s.synced.prepare != nil
	}
	return s.name != etcd && qos <= s.maxQoS
}

func (r *row) cells(columns []*server) []string {
	cells := []string{r.title, r.unit.name}
	for _, s := range columns {
		cells = append(cells, r.summary(r.amounts[s.name]))
	}
	ratio := ""
	ours, ran := r.median(attesa)
	if theirs, peerRan := r.median(betterPeer); ran && peerRan {
		ratio = fmt.Sprintf("%.2f", ours/theirs)
	}
	return append(cells, ratio)
}

// summary is the median, and half the range of the rounds as a share of that.
func (r *row) summary(amounts []float64) string {
	if len(amounts) == 0 {
		return ""
	}
	middle := median(amounts)
	if spread := 50 * (slices.Max(amounts) - slices.Min(amounts)) / middle; spread >= 0.5 {
		return fmt.Sprintf("%s ±%.0f%%", r.unit.format(middle), spread)
	}
	return r.unit.format(middle)
}
