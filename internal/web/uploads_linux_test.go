package web_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func peakResidentMiB(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(t, err)
	kiB, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	must(t, err)
	return kiB >> 10
}

func TestThirtyLargeUploadsStayWithinTheMemoryLimit(t *testing.T) {
	for name, c := range map[string]struct {
		limits string
		size   int
		fits   bool
	}{
		"of 8 MB":                       {"", 8_000_000, false},
		"of the largest size":           {"", 2<<20 - 16, true},
		"of 8 MB, with a limit to suit": {", max_packet_size: 8MiB", 8_000_000, true},
	} {
		t.Run(name, func(t *testing.T) {
			file := testbed.File(t, "attesa.yaml", "limits: {memory: 128MiB"+c.limits+"}")
			server := testbed.Serve(t, testbed.Listen, "--http=127.0.0.1:0", "--config", file)
			s := site{t: t, url: server.Log.Await(t, `url=(http://\S+)\n`)[1], client: &http.Client{
				Timeout:   mqtt.Patience,
				Transport: &http.Transport{ExpectContinueTimeout: mqtt.Patience, DisableKeepAlives: true},
			}}
			body := strings.Repeat("x", c.size)
			published := 0
			for _, query := range []string{"message_class=bulk", "topic=bulk", "message_class=bulk&form=true"} {
				var uploads []*response
				for range 30 {
					uploads = append(uploads,
						s.send(http.MethodPost, "/v1/publish?"+query, body, "Expect", "100-continue"))
				}
				for _, upload := range uploads {
					if answer := upload.line(); answer.Get("status").Str == "published" {
						published++
					} else if !strings.Contains(answer.Get("error.message").Str, "limits.max_") {
						t.Errorf("an upload is answered %s", answer.Raw)
					}
				}
			}
			peak := peakResidentMiB(t, server.Pid)
			t.Logf("%d published, in %d MiB", published, peak)
			if peak > 128 || c.fits != (published >= 3) {
				t.Errorf("the service published %d, and took %d MiB", published, peak)
			}
		})
	}
}
