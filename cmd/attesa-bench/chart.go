package main

import (
	"bytes"
	"fmt"
	"html"
	"slices"
)

// The chart paints its own background, so it stays readable on a page whose
// theme is not the system's.
const chartHead = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" ` +
	`viewBox="0 0 %[1]d %[2]d" role="img">
<title>Attesa beside its peers: medians, with values at QoS 0</title>
<style>
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title { font-weight: 600 } .note { fill: #59636e } .page { fill: #fff } .peer { fill: #8c959f } .ours { fill: #0969da }
@media (prefers-color-scheme: dark) {
text { fill: #e6edf3 } .note { fill: #9198a1 } .page { fill: #0d1117 } .peer { fill: #6e7681 } .ours { fill: #4493f8 }
}
</style>
<rect class="page" width="%[1]d" height="%[2]d" rx="6"/>
`

// The chart's measures, in pixels.
const (
	margin     = 20
	panelWidth = 400
	heading    = 44
	barPitch   = 24
	nameWidth  = 80
	longestBar = 220
)

// chart draws a panel of bars for each headline figure, two abreast.
func (r *report) chart() []byte {
	rows := slices.DeleteFunc(slices.Clone(r.rows), func(row *row) bool { return !row.charted || row.qos > 0 })
	charted := report{servers: r.serversAt(0)}
	panelHeight := heading + barPitch*len(charted.servers) + margin
	var b bytes.Buffer
	fmt.Fprintf(&b, chartHead, margin+panelWidth*min(2, len(rows)), margin+panelHeight*((len(rows)+1)/2))
	for i, row := range rows {
		fmt.Fprintf(&b, "<g transform=\"translate(%d %d)\">\n", margin+i%2*panelWidth, margin+i/2*panelHeight)
		charted.drawPanel(&b, row)
		b.WriteString("</g>\n")
	}
	b.WriteString("</svg>\n")
	return b.Bytes()
}

func (r *report) drawPanel(b *bytes.Buffer, row *row) {
	better := "less"
	if row.unit.moreIsBetter {
		better = "more"
	}
	fmt.Fprintf(b, "<text class=\"title\" y=\"13\">%s</text>\n", html.EscapeString(row.title))
	fmt.Fprintf(b, "<text class=\"note\" y=\"31\">%s; %s is better</text>\n", row.unit.name, better)
	amounts := make([]float64, len(r.servers))
	for i, s := range r.servers {
		amounts[i], _ = row.median(s.name)
	}
	for i, s := range r.servers {
		y, width, style := heading+i*barPitch, 1.0, "peer"
		if amounts[i] > 0 {
			width = max(width, longestBar*amounts[i]/slices.Max(amounts))
		}
		if s.name == attesa {
			style = "ours"
		}
		fmt.Fprintf(b, "<text y=\"%d\">%s</text>", y+13, s.title)
		fmt.Fprintf(b, "<rect class=\"%s\" x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"17\" rx=\"2\"/>",
			style, nameWidth, y, width)
		fmt.Fprintf(b, "<text x=\"%.1f\" y=\"%d\">%s</text>\n", nameWidth+width+6, y+13, row.unit.format(amounts[i]))
	}
}
