package main

import (
	"math"
	"slices"
	"strconv"
)

// A figure is one thing that is measured.
type figure struct {
	title   string
	unit    unit
	charted bool
}

const betterPeer = "the better peer"

var (
	gatewayRate   = &figure{title: "Gateway: 4 pairs, 256 waits in flight each", unit: cycles, charted: true}
	gatewayCPU    = &figure{title: "Gateway: server CPU a wait", unit: microseconds}
	gatewayMemory = &figure{title: "Gateway: resident memory", unit: megabytes}

	devicesRate   = &figure{title: "Devices: 64 pairs, one wait each", unit: cycles, charted: true}
	devicesCPU    = &figure{title: "Devices: server CPU a wait", unit: microseconds}
	devicesMemory = &figure{title: "Devices: resident memory", unit: megabytes}

	pairMedian = &figure{title: "One pair: median cycle", unit: microseconds, charted: true}
	pairTail   = &figure{title: "One pair: 99th percentile", unit: microseconds}
	pairCPU    = &figure{title: "One pair: server CPU a wait", unit: microseconds}

	releaseTime = &figure{title: "One message releases 5,000 connections", unit: milliseconds, charted: true}
	releaseCPU  = &figure{title: "Release: server CPU a wait, arming included", unit: microseconds}

	pendingBytes = &figure{title: "Memory a wait on a class tree, at 100,000", unit: plainBytes, charted: true}
	exactBytes   = &figure{title: "The same, but with exact topics on Mosquitto", unit: plainBytes}

	crowdRate   = &figure{title: "Gateway with 1,000,000 other waits pending", unit: cycles}
	crowdCPU    = &figure{title: "Crowd: server CPU a wait", unit: microseconds}
	crowdShare  = &figure{title: "Crowd: the rate ÷ the rate with none pending", unit: share}
	crowdMemory = &figure{title: "Crowd: resident memory", unit: megabytes}
	crowdBytes  = &figure{title: "Crowd: memory a pending wait, with exact topics on Mosquitto", unit: plainBytes}
	crowdGrowth = &figure{title: "Crowd: that ÷ the same at 100,000", unit: growth}

	pubsubRate   = &figure{title: "Plain publish/subscribe: 4 pairs, 256 in flight each", unit: messages}
	pubsubCPU    = &figure{title: "Publish/subscribe: server CPU a message", unit: microseconds}
	pubsubMemory = &figure{title: "Publish/subscribe: resident memory", unit: megabytes}

	neighbourMedian = &figure{title: "One pair beside a flood: median cycle", unit: microseconds}
	neighbourTail   = &figure{title: "One pair beside a flood: 99th percentile", unit: microseconds}

	handoverRate = &figure{title: "Lock: 8 contenders", unit: handoversEachSecond}
	jobRate      = &figure{title: "Queue: 8 workers, and a publisher with 64 jobs in flight", unit: jobsEachSecond}
	backlogRate  = &figure{title: "Queue: 8 workers, on jobs that are there already", unit: jobsEachSecond}

	connectionBytes = &figure{
		title:   "Memory a connection, at 5,000 that have had a wait",
		unit:    plainBytes,
		charted: true,
	}
	secureBytes = &figure{title: "Memory a connection over TLS", unit: plainBytes}
	idleMemory  = &figure{title: "Idle memory", unit: megabytes}
	programSize = &figure{title: "Program file, without shared libraries", unit: megabytes}
)

// A unit is how an amount is shown. Amounts themselves are in seconds and bytes.
type unit struct {
	name         string
	worth        float64
	moreIsBetter bool
}

var (
	cycles              = unit{"cycles/s", 1, true}
	messages            = unit{"messages/s", 1, true}
	handoversEachSecond = unit{"handovers/s", 1, true}
	jobsEachSecond      = unit{"jobs/s", 1, true}
	microseconds        = unit{"µs", 1e-6, false}
	milliseconds        = unit{"ms", 1e-3, false}
	plainBytes          = unit{"bytes", 1, false}
	megabytes           = unit{"MB", 1e6, false}
	share               = unit{"ratio", 1, true}
	growth              = unit{"ratio", 1, false}
)

func (u unit) atLeastAsGood(a, b float64) bool {
	if u.moreIsBetter {
		return a >= b
	}
	return a <= b
}

// format keeps three digits, which is more than the noise leaves.
func (u unit) format(amount float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(amount/u.worth, 'e', 2, 64), 64) // it reads what it writes
	text := strconv.FormatFloat(rounded, 'f', -1, 64)
	for i := len(text) - 3; rounded >= 1000 && !math.IsInf(rounded, 0) && i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func median(amounts []float64) float64 { return quantile(amounts, 0.5) }

// quantile interpolates between the two nearest amounts. There must be one.
func quantile(amounts []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(amounts))
	below, part := math.Modf(q * float64(len(sorted)-1))
	if part == 0 {
		return sorted[int(below)]
	}
	return sorted[int(below)]*(1-part) + sorted[int(below)+1]*part
}
