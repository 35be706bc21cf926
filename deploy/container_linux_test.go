package deploy_test

import (
	"debug/buildinfo"
	"debug/elf"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

// An image is what the Dockerfile's instructions give when a directory stands
// in for each stage's file system, and this machine for the base image.
type image struct {
	root     string
	settings map[string]string // by instruction, of the last stage
}

func buildImage(t *testing.T, version string) image {
	t.Helper()
	context, built, workdir := buildContext(t), "", ""
	args := map[string]string{"TARGETARCH": runtime.GOARCH, "VERSION": version}
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "VERSION=") })
	var im image
	for line := range strings.Lines(read(t, "Dockerfile")) {
		instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch instruction {
		case "", "#":
		case "FROM":
			built, im = im.root, image{t.TempDir(), map[string]string{}}
		case "WORKDIR":
			workdir = filepath.Join(im.root, rest)
			check(t, os.MkdirAll(workdir, 0o755))
		case "ARG":
			env = append(env, rest+"="+args[rest])
		case "RUN":
			cmd := exec.Command("sh", "-c", rest)
			cmd.Dir, cmd.Env = workdir, env
			output(t, cmd)
		case "COPY":
			paths := slices.DeleteFunc(strings.Fields(rest), func(word string) bool {
				return strings.HasPrefix(word, "--")
			})
			from, to := context, filepath.Join(workdir, paths[len(paths)-1])
			if strings.HasPrefix(rest, "--from=") {
				from, to = built, filepath.Join(im.root, paths[1])
			}
			if !filepath.IsAbs(paths[0]) || strings.HasPrefix(paths[0], "/src/") { // the rest is the base image's
				copyInto(t, to, from, paths[:len(paths)-1])
			}
		default:
			im.settings[instruction] = rest
		}
	}
	return im
}

// buildContext copies what .dockerignore lets through.
func buildContext(t *testing.T) string {
	t.Helper()
	admitted, isList := strings.CutPrefix(read(t, "../.dockerignore"), "*\n")
	if !isList {
		t.Fatal(".dockerignore must start by leaving out everything")
	}
	dir := t.TempDir()
	for path := range strings.FieldsSeq(strings.ReplaceAll(admitted, "!", "")) {
		copyInto(t, filepath.Join(dir, path), "..", []string{path})
	}
	return dir
}

func copyInto(t *testing.T, to, from string, paths []string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(to), 0o755))
	for _, path := range paths {
		output(t, exec.Command("cp", "-R", from+"/"+path, to))
	}
}

// words reads the JSON array that ends an instruction.
func (im image) words(t *testing.T, instruction string) (words []string) {
	t.Helper()
	_, array, _ := strings.Cut(im.settings[instruction], "[")
	check(t, json.Unmarshal([]byte("["+array), &words))
	return words
}

// command is one in the container, with nothing of this machine's environment.
func (im image) command(words []string, env ...string) *exec.Cmd {
	cmd := exec.Command(im.root+words[0], words[1:]...)
	cmd.Env = append([]string{strings.ReplaceAll(im.settings["ENV"], "=/", "="+im.root+"/")}, env...)
	return cmd
}

// expectNotices requires a licence for Go, and for each module that the binary says it has.
func expectNotices(t *testing.T, binary, notices string) {
	t.Helper()
	info, err := buildinfo.ReadFile(binary)
	check(t, err)
	titles := []string{"Go " + info.GoVersion}
	for _, module := range info.Deps {
		titles = append(titles, module.Path+" "+module.Version)
	}
	for _, title := range titles {
		if !regexp.MustCompile(`(?i)\n==== ` + regexp.QuoteMeta(title) +
			`: (licen|copying)\S* ====\s+[^=\s]`).MatchString(notices) {
			t.Errorf("the notices have no licence of %s", title)
		}
	}
}

// No container engine takes part, so this says nothing of users, volumes or ports.
func TestTheDockerfilesCommandsBuildAndServe(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles attesa with a release's flags")
	}
	im := buildImage(t, "v1.2.3")
	attesa, serve := im.words(t, "ENTRYPOINT"), im.words(t, "CMD")
	if got := output(t, im.command(append(attesa, "--version"))); got != "attesa v1.2.3\n" {
		t.Errorf("the version is %q", got)
	}
	binary, err := elf.Open(im.root + attesa[0])
	check(t, err)
	defer binary.Close()
	if binary.Section(".interp") != nil {
		t.Error("the binary needs a dynamic loader, and the image has none")
	}
	expectNotices(t, im.root+attesa[0], read(t, im.root+"/usr/share/doc/attesa/copyright"))
	if uid, _, _ := strings.Cut(im.settings["USER"], ":"); uid == "" || uid == "0" || uid == "root" {
		t.Errorf("the user is %q", uid)
	}

	address := &serve[slices.Index(serve, "--listen")+1]
	if _, err := config.Load("", config.Overrides{Listen: []string{*address}}); err == nil ||
		!strings.Contains(err.Error(), "anonymous") {
		t.Errorf("unasked, the container must not be open; got %v", err)
	}
	var compose struct {
		Services map[string]struct {
			Environment    map[string]string
			Ports, Volumes []string
		}
	}
	check(t, yaml.Unmarshal([]byte(read(t, "compose.yaml")), &compose))
	service, port := compose.Services["attesa"], im.settings["EXPOSE"]
	if *address != "0.0.0.0:"+port || !slices.Equal(service.Ports, []string{"127.0.0.1:" + port + ":" + port}) ||
		!slices.Equal(service.Volumes, []string{"data:" + im.settings["VOLUME"]}) ||
		service.Environment["ATTESA_ALLOW_ANONYMOUS"] != "true" {
		t.Errorf("compose.yaml has %+v, and the image %v", service, im.settings)
	}

	*address = "127.0.0.1:0"
	server := testbed.Run(t, im.command(slices.Concat(attesa, serve), "ATTESA_ALLOW_ANONYMOUS=true"))
	broker := "ATTESA_BROKER=" + server.Log.Await(t, `url=(tcp://\S+)`)[1]
	output(t, im.command(im.words(t, "HEALTHCHECK"), broker))
	job := []string{
		attesa[0],
		"wait",
		"wkf",
		"--durable",
		"--id",
		"job-7",
		"--timeout",
		"1m",
		"--",
		im.root + attesa[0],
		"publish",
		"wkf.order",
		"42",
		"ok",
	}
	if got := output(t, im.command(job, broker)); !strings.Contains(got, "42\nok\n") {
		t.Errorf("the wait printed %q", got)
	}
	if kept, err := os.ReadDir(im.root + im.settings["VOLUME"]); len(kept) == 0 {
		t.Errorf("the volume is empty (%v)", err)
	}
	if status := server.Stop(); status != 0 {
		t.Errorf("it stopped with status %d", status)
	}
}
