package serving

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	neturl "net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// A dataDirChoice is where serve keeps its data when the configuration does not say.
type dataDirChoice struct {
	path string // "" for nowhere
	// named says that the path ends in the service's name, beside those of other services.
	named bool
}

// chooseDataDir returns the default for a service. It touches no file.
func chooseDataDir(cfg *config.Config) (dataDirChoice, error) {
	name := serviceName(cfg)
	if name == "" {
		return dataDirChoice{}, nil
	}
	if dirs := filepath.SplitList(os.Getenv("STATE_DIRECTORY")); len(dirs) > 0 {
		return dataDirChoice{path: dirs[0]}, nil
	}
	home, err := stateHome()
	if err != nil {
		return dataDirChoice{}, noDataDir(err)
	}
	return dataDirChoice{path: filepath.Join(home, "attesa", name), named: true}, nil
}

// withDefaultDataDir fills in data_dir, unless the configuration has one or wants none.
func withDefaultDataDir(cfg *config.Config) (choice dataDirChoice, err error) {
	if cfg.DataDir != "" || cfg.InMemory {
		return choice, nil
	}
	choice, err = chooseDataDir(cfg)
	cfg.DataDir, cfg.InMemory = choice.path, choice.path == ""
	return choice, err
}

func noDataDir(cause error) error {
	return fmt.Errorf("the default data_dir cannot be made: %w\n"+
		"Name a directory with --data-dir DIR, or keep everything in memory with --data-dir none", cause)
}

func stateHome() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir() // %LocalAppData%, which does not roam
	case "darwin":
		return os.UserConfigDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

// serviceName tells the services of one machine apart. It is "" for one whose
// ports are all 0, since no client could find that one again.
func serviceName(cfg *config.Config) string {
	var addresses []string
	switch {
	case cfg.Upstream != nil:
		for _, text := range cfg.Upstream.URLs {
			if u, err := neturl.Parse(text); err == nil {
				addresses = append(addresses, u.Host)
			}
		}
		return fileName("upstream:" + lowestAddress(addresses) + ":" + string(cfg.Waiter.Prefix))
	case len(cfg.Listeners) > 0:
		for _, l := range cfg.Listeners {
			addresses = append(addresses, l.Address)
		}
	case cfg.HTTP != nil:
		addresses = append(addresses, cfg.HTTP.Address)
	case len(cfg.Bridges) > 0:
		return fileName("bridge:" + cfg.Bridges[0].Name)
	}
	return fileName(lowestAddress(addresses))
}

// lowestAddress goes by port and then by host, and leaves out port 0.
func lowestAddress(addresses []string) string {
	portOf := func(address string) int {
		_, text, _ := net.SplitHostPort(address)
		port, err := strconv.Atoi(text)
		if err != nil {
			return -1 // a URL need not name one
		}
		return port
	}
	addresses = slices.DeleteFunc(addresses, func(address string) bool { return portOf(address) == 0 })
	if len(addresses) == 0 {
		return ""
	}
	return slices.MinFunc(addresses, func(a, b string) int {
		return cmp.Or(cmp.Compare(portOf(a), portOf(b)), strings.Compare(a, b))
	})
}

// fileName spells text so that any system takes it, and no two texts are the same.
func fileName(text string) string {
	return strings.NewReplacer("_", "%5F", "%3A", "_", "%5B", "[", "%5D", "]").Replace(neturl.QueryEscape(text))
}

// create makes the directory. Beside a new one it names the others, since one of
// them may be this service's from before its address changed.
func (c dataDirChoice) create(log *slog.Logger) error {
	if _, err := os.Stat(c.path); c.path == "" || err == nil {
		return nil
	}
	others, _ := os.ReadDir(filepath.Dir(c.path)) // it may be new too
	if err := store.MakeDir(c.path); err != nil {
		return noDataDir(err)
	}
	var names []string
	for _, other := range others {
		if c.named && other.IsDir() {
			names = append(names, other.Name())
		}
	}
	if names != nil {
		log.Warn("data_dir is new and empty; to go on with one of those beside it, name that with --data-dir",
			"data_dir", c.path, "beside_it", strings.Join(names, ", "))
	}
	return nil
}
