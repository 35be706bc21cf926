// The tests here use what deploy/ ships. Those that take too long, since they
// need every release build, are the scripts in check/.
package deploy_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

// output runs a command that must succeed.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	p := testbed.Run(t, cmd)
	if status := p.Wait(); status != 0 {
		t.Fatalf("%s: status %d", cmd, status)
	}
	return p.Log.String()
}

var (
	fixedAddress = regexp.MustCompile(`address: [\d.]+:\d+`)
	namedFile    = regexp.MustCompile(`\b(cert|key|ca|client_ca|password_file): ([\w.-]+)`)
)

func onFreePorts(yaml string) string {
	return fixedAddress.ReplaceAllString(yaml, "address: 127.0.0.1:0")
}

// withSecrets saves a configuration beside the files that its user would supply.
// One certificate, of line1 at 127.0.0.1, plays every part.
func withSecrets(t *testing.T, yaml string) (path string) {
	t.Helper()
	certificate := read(t, testbed.Authority(t).Issue("line1").File)
	path = testbed.File(t, "attesa.yaml", yaml)
	for _, match := range namedFile.FindAllStringSubmatch(yaml, -1) {
		content := certificate
		if match[1] == "password_file" {
			content = "secret\n"
		}
		check(t, os.WriteFile(filepath.Join(filepath.Dir(path), match[2]), []byte(content), 0o600))
	}
	return path
}

func TestEveryShippedConfigurationLoads(t *testing.T) {
	var loaded []string
	check(t, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(path)) ||
			entry.Name() == "compose.yaml" || entry.Name() == "nfpm.yaml" {
			return err
		}
		if _, err := config.Load(withSecrets(t, read(t, path)), config.Overrides{}); err != nil {
			t.Errorf("%s: %v", path, err)
		}
		loaded = append(loaded, filepath.ToSlash(path))
		return nil
	}))
	if !slices.Contains(loaded, "attesa.yaml") || !slices.Contains(loaded, "mosquitto/attesa.yaml") {
		t.Errorf("only %v were found", loaded)
	}
}

func TestTheStockFileIsClosedToOtherMachines(t *testing.T) {
	cfg, err := config.Load("attesa.yaml", config.Overrides{})
	check(t, err)
	if len(cfg.Listeners) != 1 || cfg.Listeners[0].Address != "127.0.0.1:1883" ||
		cfg.AllowAnonymous || cfg.HTTP != nil {
		t.Errorf("got %+v", cfg)
	}
}

func TestTheStockFilesSuggestionsLoad(t *testing.T) {
	suggestions := regexp.MustCompile(`(?m)^#(\w.*)`).FindAllStringSubmatch(read(t, "attesa.yaml"), -1)
	if len(suggestions) == 0 {
		t.Fatal("it has none")
	}
	for _, suggestion := range suggestions {
		if _, err := config.Parse("attesa.yaml", []byte(suggestion[1]), config.Overrides{}); err != nil {
			t.Error(err)
		}
	}
}

func TestTheGatewayAdmitsADeviceToItsOwnClassesOnly(t *testing.T) {
	hashes := regexp.MustCompile(`\$2a\$[^"]+`)
	path := withSecrets(t, hashes.ReplaceAllLiteralString(onFreePorts(read(t, "gateway.yaml")), testbed.Hash("secret")))
	server := testbed.Serve(t, "--config", path)
	secure := server.Log.Await(t, `url=(tls://\S+)`)[1]
	device := func(args ...string) *exec.Cmd {
		cmd := exec.Command(testbed.Binary(t), append([]string{
			args[0], "--broker", secure, "--ca", "server.pem", "--cert", "server.pem", "--key", "server.key",
		}, args[1:]...)...)
		cmd.Dir = filepath.Dir(path)
		return cmd
	}

	password := testbed.File(t, "password", "secret")
	got := output(t, device("wait", "orders.line1", "--timeout", "1m", "--",
		testbed.Binary(t), "publish", "orders.line1.start", "batch-7", "--broker", server.URL,
		"--username", "workflow", "--password-file", password))
	if !strings.Contains(got, "batch-7\n") {
		t.Errorf("the device got %q", got)
	}
	for who, cmd := range map[string]*exec.Cmd{
		"another line's orders": device("wait", "orders.line2", "--timeout", "1m"),
		"no login": exec.Command(testbed.Binary(t),
			"wait", "shift", "--timeout", "1m", "--broker", server.URL),
	} {
		if p := testbed.Run(t, cmd); p.Wait() != 2 {
			t.Errorf("%s: status %d: %s", who, p.Wait(), p.Log)
		}
	}
}
